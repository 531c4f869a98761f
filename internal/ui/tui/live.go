package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

const (
	// maxStream is how much of a reply's end is rendered for each frame: more than a screen holds.
	maxStream = 16 << 10
	// These are the least widths at which a row has room for its figures, and for its title as well.
	figuresWidth, titleWidth = 50, 120
	// nearLimit is the share of the budget from which it is shown as a warning.
	nearLimit = 0.8
)

// view draws the work under way, in at most height lines.
func (b *board) view(now time.Time, width, height int) []string {
	if !b.running || height <= 0 {
		return nil
	}
	var working, landing []*row
	for _, r := range b.rows {
		if r.landing {
			landing = append(landing, r)
		} else if r.id != orchestrator.TopAgent || len(b.reply) == 0 && !b.answered {
			working = append(working, r)
		}
	}
	head, foot := b.progress(width), queue(landing, now) // the bar is on top, where it stays still
	if len(head)+len(foot) > height {
		foot = nil
	}
	todos, reply := b.current(b.todos()), b.stream(width)
	if (len(reply) > 0 || b.answered) && len(working)+len(landing) == 0 {
		todos = nil // the answer gets the room
	}
	wants := []int{len(working), len(reply), 0}
	if len(todos) > 0 {
		if wants[2] = len(todos) + 2; wants[2]+wants[0] > height { // then the workers say more
			wants[2] = min(wants[2], max(height-wants[0], height/4))
		}
	}
	got := share(height-len(head)-len(foot), wants)
	return slices.Concat(head, reply[len(reply)-got[1]:], todoWindow(todos, got[2]), b.workers(working, now, width, got[0]), foot)
}

// share deals out rows in turn, so that each section gets what it wants or an even part.
func share(rows int, wants []int) []int {
	got := make([]int, len(wants))
	for rows > 0 && !slices.Equal(got, wants) {
		for i := range got {
			if rows > 0 && got[i] < wants[i] {
				got[i], rows = got[i]+1, rows-1
			}
		}
	}
	return got
}

func (b *board) stream(width int) []string {
	if len(b.reply) == 0 {
		return nil
	}
	from := max(0, len(b.reply)-maxStream)
	tail := string(b.reply[from:])
	if from > 0 && strings.Count(string(b.reply[:from]), "\n```")%2 == 1 {
		tail = "```\n" + tail
	}
	return append(markdown(tail, width, b.mono), "")
}

// todoWindow shows the todos that matter most now, in their own order.
func todoWindow(todos []orchestrator.Todo, height int) []string {
	if height == 0 {
		return nil
	}
	count := map[orchestrator.TodoStatus]int{}
	for _, t := range todos {
		count[t.Status]++
	}
	heading := bold.on("Todos") + faint.on(fmt.Sprintf(" %d of %d done", count[orchestrator.TodoDone]+count[orchestrator.TodoCancelled], len(todos)))
	if n := count[orchestrator.TodoFailed]; n > 0 {
		heading += faint.on(", ") + red.on(fmt.Sprint(n, " failed"))
	}
	room := height - 2
	for _, status := range []orchestrator.TodoStatus{orchestrator.TodoInProgress, orchestrator.TodoFailed, orchestrator.TodoPending, orchestrator.TodoDone, orchestrator.TodoCancelled} {
		count[status] = max(0, min(count[status], room))
		room -= count[status]
	}
	lines := []string{heading}
	for _, t := range todos {
		if count[t.Status] > 0 {
			count[t.Status]--
			lines = append(lines, "  "+todoMark(t)+todoText(t))
		}
	}
	return append(lines, "")[:min(height, len(lines)+1)]
}

func todoMark(t orchestrator.Todo) string {
	switch t.Status {
	case orchestrator.TodoDone:
		return green.on("✓ ")
	case orchestrator.TodoInProgress:
		return cyan.on("▸ ")
	case orchestrator.TodoFailed:
		return red.on("✗ ")
	case orchestrator.TodoCancelled:
		return faint.on("– ")
	}
	return faint.on("○ ")
}

func todoText(t orchestrator.Todo) string {
	if t.Status == orchestrator.TodoDone || t.Status == orchestrator.TodoCancelled {
		return faint.on(oneLine(t.Content))
	}
	return oneLine(t.Content)
}

func (b *board) workers(rows []*row, now time.Time, width, height int) (lines []string) {
	shown := rows[:height]
	if height < len(rows) && height > 1 {
		shown = rows[:height-1]
	}
	names, titles := 0, 0
	for _, r := range shown {
		names = max(names, ansi.StringWidth(b.name(r)))
		if r.id != orchestrator.TopAgent && width >= titleWidth && !b.isBatch() {
			titles = max(titles, ansi.StringWidth(oneLine(r.task.Title)))
		}
	}
	names = min(names, width*2/5)
	for _, r := range shown {
		line := cyan.on("● ") + pad(elide(b.name(r), names), names) + "  "
		if width >= figuresWidth {
			line += faint.on(fmt.Sprintf("%5s  %5s  ", ui.Clock(now.Sub(r.began)), brief(tokens(b.state.Agent(r.id).Usage))))
		}
		if title := oneLine(r.task.Title); titles > 0 && r.id != orchestrator.TopAgent {
			line += pad(title, min(titles, width/4)) + "  "
		}
		lines = append(lines, line+r.doing)
	}
	if len(shown) < height {
		lines = append(lines, faint.on("  and "+text.Count(len(rows)-len(shown), "more worker")))
	}
	return lines
}

// name always tells the agent's type. In a batch, the item tells workers apart.
func (b *board) name(r *row) string {
	switch {
	case r.id == orchestrator.TopAgent:
		return oneLine(r.task.Type)
	case b.isBatch():
		return oneLine(r.task.Type + " " + r.task.Title)
	case strings.Contains(r.id, r.task.Type):
		return oneLine(r.id)
	}
	return oneLine(r.task.Type + " " + r.id)
}

// queue is the line of the changes that wait to be merged and verified, oldest first.
func queue(rows []*row, now time.Time) []string {
	if len(rows) == 0 {
		return nil
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return a.since.Compare(b.since) })
	var names []string
	for _, r := range rows {
		names = append(names, r.id)
	}
	return []string{yellow.on("◆ ") + "landing " + text.Count(len(rows), "change") + faint.on(dot+ui.Clock(now.Sub(rows[0].since))+dot+oneLine(text.List(names)))}
}

// progress is a batch's bar.
func (b *board) progress(width int) []string {
	counts, total := b.tally.Counts()
	if total == 0 {
		return nil
	}
	ended := min(counts.Ended(), total)
	line := fmt.Sprintf("%d/%d", ended, total)
	if width >= figuresWidth {
		line = gauge(float64(ended)/float64(total), min(width/5, 30), green) + " " + line
	}
	if counts.Failed > 0 {
		line += faint.on(dot) + red.on(fmt.Sprint(counts.Failed, " failed"))
	}
	rate, left := b.tally.Pace()
	unchanged := ""
	if counts.Unchanged > 0 {
		unchanged = fmt.Sprint(counts.Unchanged, " unchanged")
	}
	return []string{within(width, line, left, rate, unchanged)}
}

// within adds to line as many of the parts as fit.
func within(width int, line string, parts ...string) string {
	for _, part := range parts {
		if longer := line + faint.on(dot) + faint.on(part); part != "" && ansi.StringWidth(longer) <= width {
			line = longer
		}
	}
	return line
}

// spend gives the time, tokens and cost, each against its limit if it has one, and a gauge of the nearest limit.
func (b *board) spend(now time.Time) (parts []string) {
	run, used, elapsed, nearest := b.state.Run, b.state.Usage, now.Sub(b.began), -1.0
	against := func(figure, limit string, n, most float64) string {
		if most <= 0 {
			return figure
		}
		nearest = max(nearest, n/most)
		return figure + "/" + limit
	}
	parts = append(parts,
		against(ui.Clock(elapsed), ui.Clock(time.Duration(run.MaxSeconds*float64(time.Second))), elapsed.Seconds(), run.MaxSeconds),
		against(brief(tokens(used)), brief(run.MaxTokens), float64(tokens(used)), float64(run.MaxTokens))+" tokens")
	if cost := used.CostUSD; cost != nil {
		parts = append(parts, against(dollars(*cost), dollars(run.MaxCost), *cost, run.MaxCost))
	}
	if colour := green; nearest >= 0 {
		if nearest >= nearLimit {
			colour = yellow
		}
		parts = append(parts, ansi.ResetStyle+gauge(nearest, 8, colour)+faint.on(fmt.Sprintf(" %.0f%%", 100*min(nearest, 1))))
	}
	return parts
}
