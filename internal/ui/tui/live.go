package tui

import (
	"bytes"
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
	// From figuresWidth a row has room for its time and tokens, and from titleWidth for its title too.
	figuresWidth = 50
	titleWidth   = 120
	// todoFrame counts the lines around the todos: a heading and a blank line.
	todoFrame = 2
	// nearLimit is the share of the budget from which it is shown as a warning.
	nearLimit = 0.8
)

// view draws the work under way, in at most height lines.
func (b *board) view(now time.Time, width, height int) []string {
	if !b.running || height <= 0 {
		return nil
	}
	working, landing := b.visibleRows()
	head := b.progress(width) // the bar is on top, where it stays still
	foot := landingLine(landing, now)
	if len(head)+len(foot) > height {
		foot = nil
	}
	todos := b.ofThisTurn(b.todos())
	stream := b.stream(width)
	answering := len(stream) > 0 || b.reply.answered
	if answering && len(working)+len(landing) == 0 {
		todos = nil // the answer gets the room
	}

	const (
		workersPart = iota
		streamPart
		todosPart
	)
	wanted := []int{
		workersPart: len(working),
		streamPart:  len(stream),
		todosPart:   todoHeight(len(todos), len(working), height),
	}
	heights := share(height-len(head)-len(foot), wanted)
	return slices.Concat(
		head,
		lastLines(stream, heights[streamPart]),
		todoWindow(todos, heights[todosPart]),
		b.workers(working, now, width, heights[workersPart]),
		foot,
	)
}

// visibleRows divides the rows into agents that work and agents whose changes wait to land.
// It leaves out the top agent while its reply is on show, or has been given.
func (b *board) visibleRows() (working, landing []*row) {
	replying := len(b.reply.text) > 0 || b.reply.answered
	for _, r := range b.rows {
		switch {
		case r.landing:
			landing = append(landing, r)
		case r.id != orchestrator.TopAgent || !replying:
			working = append(working, r)
		}
	}
	return working, landing
}

// todoHeight is how many lines the todos ask for. If they and the workers do not both fit,
// the todos give way, down to a quarter of the height.
func todoHeight(todos, workers, height int) int {
	if todos == 0 {
		return 0
	}
	return min(todos+todoFrame, max(height-workers, height/4))
}

// share deals out rows in turn, so that each section gets what it wants or an even part.
func share(rows int, wants []int) []int {
	got := make([]int, len(wants))
	for rows > 0 && !slices.Equal(got, wants) {
		for i := range got {
			if rows > 0 && got[i] < wants[i] {
				got[i]++
				rows--
			}
		}
	}
	return got
}

// stream renders the end of the reply that the top agent is writing.
func (b *board) stream(width int) []string {
	reply := b.reply.text
	if len(reply) == 0 {
		return nil
	}
	from := max(0, len(reply)-maxStream)
	tail := string(reply[from:])
	cutInCodeBlock := bytes.Count(reply[:from], []byte("\n```"))%2 == 1
	if cutInCodeBlock {
		tail = "```\n" + tail
	}
	return append(markdown(tail, width, b.noColour), "")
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
	cancelled := count[orchestrator.TodoCancelled]
	heading := bold.on("Todos") + faint.on(fmt.Sprintf(" %d of %d done", count[orchestrator.TodoDone], len(todos)-cancelled))
	if cancelled > 0 {
		heading += faint.on(fmt.Sprintf(", %d cancelled", cancelled))
	}
	if n := count[orchestrator.TodoFailed]; n > 0 {
		heading += faint.on(", ") + red.on(fmt.Sprint(n, " failed"))
	}

	byPriority := []orchestrator.TodoStatus{
		orchestrator.TodoInProgress, orchestrator.TodoFailed, orchestrator.TodoPending,
		orchestrator.TodoDone, orchestrator.TodoCancelled,
	}
	room := max(0, height-todoFrame)
	quota := map[orchestrator.TodoStatus]int{}
	for _, status := range byPriority {
		quota[status] = min(count[status], room)
		room -= quota[status]
	}
	lines := []string{heading}
	for _, t := range todos {
		if quota[t.Status] == 0 {
			continue
		}
		quota[t.Status]--
		content := oneLine(t.Content)
		if isClosed(t) {
			content = faint.on(content)
		}
		lines = append(lines, "  "+todoMark(t)+content)
	}
	lines = append(lines, "")
	return lines[:min(height, len(lines))]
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

// workers draws a line for each row, in height lines. If they do not fit, the last line counts the rest.
func (b *board) workers(rows []*row, now time.Time, width, height int) (lines []string) {
	shown := rows[:height]
	if height < len(rows) && height > 1 {
		shown = rows[:height-1]
	}
	withTitles := width >= titleWidth && !b.isBatch()
	nameColumn, titleColumn := 0, 0
	for _, r := range shown {
		nameColumn = max(nameColumn, ansi.StringWidth(b.name(r)))
		if withTitles && r.id != orchestrator.TopAgent {
			titleColumn = max(titleColumn, ansi.StringWidth(oneLine(r.task.Title)))
		}
	}
	nameColumn = min(nameColumn, width*2/5)
	titleColumn = min(titleColumn, width/4)
	for _, r := range shown {
		line := cyan.on("● ") + pad(elide(b.name(r), nameColumn), nameColumn) + "  "
		if width >= figuresWidth {
			used := shortTokens(b.state.Agent(r.id).Usage)
			line += faint.on(fmt.Sprintf("%5s  %5s  ", ui.Clock(now.Sub(r.began)), used))
		}
		if titleColumn > 0 && r.id != orchestrator.TopAgent {
			line += pad(oneLine(r.task.Title), titleColumn) + "  "
		}
		lines = append(lines, line+b.doing(r))
	}
	if len(shown) < height {
		lines = append(lines, andMore(len(rows)-len(shown), "worker")...)
	}
	return lines
}

// name is a row's name, which always includes the agent's type. In a batch, the item tells workers apart.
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

// landingLine lists the changes that wait to be merged and verified, oldest first.
func landingLine(rows []*row, now time.Time) []string {
	if len(rows) == 0 {
		return nil
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return a.submittedAt.Compare(b.submittedAt) })
	var names []string
	for _, r := range rows {
		names = append(names, r.id)
	}
	longestWait := ui.Clock(now.Sub(rows[0].submittedAt))
	details := faint.on(dot + longestWait + dot + oneLine(text.List(names)))
	return []string{yellow.on("◆ ") + "landing " + text.Count(len(rows), "change") + details}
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
	return []string{addWhatFits(width, line, left, rate, unchanged)}
}

// addWhatFits adds to line as many of the parts as fit.
func addWhatFits(width int, line string, parts ...string) string {
	for _, part := range parts {
		longer := line + faint.on(dot) + faint.on(part)
		if part != "" && ansi.StringWidth(longer) <= width {
			line = longer
		}
	}
	return line
}

// spend gives the time, tokens and cost, each against its limit if it has one, and a gauge of the nearest limit.
func (b *board) spend(now time.Time) []string {
	run := b.state.Run
	used := b.state.Usage
	elapsed := now.Sub(b.turnBegan)
	nearest := -1.0 // the largest share of a limit that is used; negative if there is no limit
	against := func(figure, limitFigure string, amount, limit float64) string {
		if limit <= 0 {
			return figure
		}
		nearest = max(nearest, amount/limit)
		return figure + "/" + limitFigure
	}
	maxTime := time.Duration(run.MaxSeconds * float64(time.Second))
	parts := []string{
		against(ui.Clock(elapsed), ui.Clock(maxTime), elapsed.Seconds(), run.MaxSeconds),
		against(shortTokens(used), shortCount(run.MaxTokens), float64(tokens(used)), float64(run.MaxTokens)) + " tokens",
	}
	if cost := used.CostUSD; cost != nil {
		parts = append(parts, against(dollars(*cost), dollars(run.MaxCost), *cost, run.MaxCost))
	}
	if used.Unreported {
		parts = append(parts, "cost unknown")
	}
	if nearest >= 0 {
		parts = append(parts, budgetGauge(nearest))
	}
	return parts
}

func budgetGauge(used float64) string {
	colour := green
	if used >= nearLimit {
		colour = yellow
	}
	percent := faint.on(fmt.Sprintf(" %.0f%%", 100*min(used, 1)))
	return ansi.ResetStyle + gauge(used, 8, colour) + percent // the reset undoes the status line's faint style
}
