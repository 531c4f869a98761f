package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

const (
	// maxMarkdown is in bytes, and leaves room below GitHub's 65,536 characters for a job's own words.
	maxMarkdown = 60000
	// maxList is the room of a folded list. Failures and answers have what the four lists leave.
	maxList   = 5000
	maxQuoted = 2000
	// maxOutputs is how many failures show their output. The others have a line each.
	maxOutputs = 10
)

// Markdown writes a summary that fits in the body of a pull request, however large the batch.
// All foreign text is in code spans and blocks, where no forge links, mentions or renders.
func Markdown(w io.Writer, prompt string, r orchestrator.Result) error {
	var b strings.Builder
	overview(&b, prompt, r)
	var answers, done []orchestrator.ItemResult
	for _, item := range With(r.Items, orchestrator.ItemDone) {
		if Answer(item) != "" {
			answers = append(answers, item)
		} else {
			done = append(done, item)
		}
	}
	lists := fold("Notes", len(r.Notices), func(i int) string { return span(r.Notices[i], maxMessage) }) +
		foldItems("Pending", With(r.Items, orchestrator.ItemPending)) +
		foldItems("Done", done) +
		foldItems("Unchanged", With(r.Items, orchestrator.ItemUnchanged))
	room := func() int { return maxMarkdown - b.Len() - len(lists) }

	if failed := With(r.Items, orchestrator.ItemFailed); len(failed) > 0 {
		fmt.Fprintf(&b, "### Failed (%d)\n\n", len(failed))
		share := room()
		if len(answers) > 0 {
			share /= 2
		}
		b.WriteString(fill(share, len(failed), func(i int) string { return failure(failed[i], i < maxOutputs) }))
	}
	if len(answers) > 0 {
		fmt.Fprintf(&b, "### Answers (%d)\n\n", len(answers))
		each := max(maxMessage, room()/len(answers)/2)
		b.WriteString(fill(room(), len(answers), func(i int) string {
			return span(answers[i].Item, maxName) + "\n\n" + block(Answer(answers[i]), each)
		}))
	}
	_, err := io.WriteString(w, b.String()+lists)
	return err
}

var outcomes = map[orchestrator.Status]string{
	orchestrator.StatusDone:        "is done",
	orchestrator.StatusIncomplete:  "is incomplete",
	orchestrator.StatusInvalid:     "did not start",
	orchestrator.StatusBudget:      "stopped at its budget",
	orchestrator.StatusFailed:      "stopped on a fault",
	orchestrator.StatusInterrupted: "was interrupted",
}

func overview(b *strings.Builder, prompt string, r orchestrator.Result) {
	fmt.Fprintf(b, "## muster batch %s", outcomes[r.Status])
	if len(r.Items) > 0 {
		fmt.Fprintf(b, ": %s", Count(r.Items))
	}
	b.WriteString("\n\n")
	if why := problem(r); why != "" {
		b.WriteString(block(why, maxQuoted))
	}
	if r.Run != "" {
		facts(b, r)
	}
	if prompt != "" {
		b.WriteString("The prompt:\n\n" + block(prompt, maxQuoted))
	}
}

func facts(b *strings.Builder, r orchestrator.Result) {
	added, removed := 0, 0
	for _, f := range r.Changes {
		added, removed = added+f.Added, removed+f.Removed
	}
	fmt.Fprintf(b, "- **Items:** %d\n- **Changes:** %s (+%d -%d)", len(r.Items), text.Count(len(r.Changes), "file"), added, removed)
	switch {
	case r.Target.Branch != "":
		b.WriteString(" in the branch " + span(r.Target.Branch, maxName))
	case r.Target.Patch != "":
		b.WriteString(" in the patch " + span(r.Target.Patch, maxName))
	case r.Delivery != "":
		b.WriteString(" in the " + span(r.Delivery, maxName))
	}
	verdict := "not run"
	if r.Verify == changeset.VerifyPassed || r.Verify == changeset.VerifyFailed {
		verdict = string(r.Verify)
	}
	fmt.Fprintf(b, "\n- **Verification:** %s\n- **Cost:** %s\n- **Run:** %s", verdict, cost(r.Usage), span(r.Run, maxName))
	if r.Status.Resumable() {
		b.WriteString(", which `--resume` continues")
	}
	b.WriteString(escalations(r.Agents))
	b.WriteString("\n\n")
}

// escalations returns a line for each rung that escalated items reached, with what they cost on it.
func escalations(agents []orchestrator.AgentResult) string {
	var rungs []orchestrator.RungResult
	var counts []int
	for _, agent := range agents {
		for _, rung := range agent.Rungs {
			for len(rungs) <= rung.Rung {
				rungs = append(rungs, orchestrator.RungResult{})
				counts = append(counts, 0)
			}
			rung.Usage = rung.Usage.Add(rungs[rung.Rung].Usage)
			rungs[rung.Rung] = rung
			counts[rung.Rung]++
		}
	}
	var b strings.Builder
	for i, rung := range rungs {
		fmt.Fprintf(&b, "\n- **Escalated, rung %d:** %s with %s, %s", i, text.Count(counts[i], "worker"), span(rung.Model, maxName), cost(rung.Usage))
	}
	return b.String()
}

func cost(u workers.Usage) string {
	price := "unknown"
	if u.CostUSD != nil {
		price = fmt.Sprintf("$%.4f", *u.CostUSD)
	}
	if u.Estimated {
		price += ", partly estimated"
	}
	return fmt.Sprintf("%s (%s, %d tokens in, %d out)", price, text.Count(u.Requests, "request"), u.InputTokens, u.OutputTokens)
}

func failure(item orchestrator.ItemResult, withOutput bool) string {
	headline, output := Why(item)
	s := "- " + span(item.Item, maxName) + ": " + span(headline, maxName) + "\n"
	if withOutput && output != "" {
		s += "\n" + details("Output", block(output, maxQuoted/2))
	}
	return s
}

func foldItems(title string, items []orchestrator.ItemResult) string {
	return fold(title, len(items), func(i int) string { return span(items[i].Item, maxName) })
}

func fold(title string, n int, entry func(int) string) string {
	if n == 0 {
		return ""
	}
	return details(fmt.Sprintf("%s (%d)", title, n), fill(maxList, n, func(i int) string { return "- " + entry(i) + "\n" }))
}

func details(title, body string) string {
	return "<details><summary>" + title + "</summary>\n\n" + body + "</details>\n\n"
}

// fill joins as many whole entries as fit in room bytes, and counts the rest.
func fill(room, n int, entry func(int) string) string {
	const closing = 100
	var b strings.Builder
	for i := range n {
		s := entry(i)
		if b.Len()+len(s) > room-closing {
			fmt.Fprintf(&b, "\nAnd %d more; `--output json` has all.\n", n-i)
			break
		}
		b.WriteString(s)
	}
	return b.String() + "\n"
}

// span quotes s as inline code. Backticks in it become apostrophes, and so it needs
// no long delimiter, which some parsers give up on and others take for a fence.
func span(s string, limit int) string {
	if s = Line(strings.ReplaceAll(s, "`", "'"), limit); s == "" {
		return "(blank)"
	}
	return "`" + s + "`"
}

// block quotes s as a code block. Nothing in it can close the fence. Its lines are indented
// because GitLab finds quick actions and >>> quotes at the start of a line, before it parses.
func block(s string, limit int) string {
	s = strings.ReplaceAll(strings.Trim(Excerpt(s, limit), "\n"), "```", "'''")
	return "```text\n " + strings.ReplaceAll(s, "\n", "\n ") + "\n```\n\n"
}
