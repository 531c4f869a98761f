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
	// maxList bounds each of the eight lists. Failures and answers get the rest of maxMarkdown.
	maxList = 4500
	// maxQuoted keeps a quoted prompt or error to about one screen.
	maxQuoted = 2000
	// maxOutputs is how many causes show the output of their example.
	maxOutputs = 10
)

// Markdown writes a summary that fits in the body of a pull request, however large the batch.
// All foreign text is in code spans and blocks, where no forge links, mentions or renders.
func Markdown(w io.Writer, prompt string, r orchestrator.Result) error {
	var b strings.Builder
	writeOverview(&b, prompt, r)
	b.WriteString(partsSection(r.Parts))
	b.WriteString(Remarks(r.Items))
	var answers, done []orchestrator.ItemResult
	for _, item := range With(r.Items, orchestrator.ItemDone) {
		if Answer(item) != "" {
			answers = append(answers, item)
		} else {
			done = append(done, item)
		}
	}
	notice := func(i int) string { return CodeSpan(r.Notices[i], maxMessage) }
	assumption := func(i int) string { return CodeSpan(Assumption(r.Assumptions[i]), maxQuoted) }
	lists := fold("Assumptions", len(r.Assumptions), assumption) +
		fold("Notes", len(r.Notices), notice) +
		foldItems("Pending", With(r.Items, orchestrator.ItemPending)) +
		foldItems("Dropped", With(r.Items, orchestrator.ItemDropped)) +
		foldItems("Done", done) +
		foldUnchanged(With(r.Items, orchestrator.ItemUnchanged))
	room := func() int { return maxMarkdown - b.Len() - len(lists) }

	if failed := With(r.Items, orchestrator.ItemFailed); len(failed) > 0 {
		fmt.Fprintf(&b, "### Failed (%d)\n\n", len(failed))
		share := room()
		if len(answers) > 0 {
			share /= 2
		}
		b.WriteString(failures(Groups(failed), share))
	}
	if len(answers) > 0 {
		fmt.Fprintf(&b, "### Answers (%d)\n\n", len(answers))
		perAnswer := max(maxMessage, room()/len(answers)/2)
		b.WriteString(fill(room(), len(answers), func(i int) string {
			return CodeSpan(answers[i].Item, maxName) + "\n\n" + CodeBlock(Answer(answers[i]), perAnswer)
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

func writeOverview(b *strings.Builder, prompt string, r orchestrator.Result) {
	fmt.Fprintf(b, "## muster batch %s", outcomes[r.Status])
	if len(r.Items) > 0 {
		fmt.Fprintf(b, ": %s%s", Count(r.Items), Untried(r))
	}
	b.WriteString("\n\n")
	if why := problem(r); why != "" {
		b.WriteString(CodeBlock(why, maxQuoted))
	}
	if r.Run != "" {
		writeFacts(b, r)
	}
	if prompt != "" {
		b.WriteString("The prompt:\n\n" + CodeBlock(prompt, maxQuoted))
	}
}

// maxManifests keeps the facts to a screen.
const maxManifests = 10

func writeFacts(b *strings.Builder, r orchestrator.Result) {
	verdict := "not run"
	if r.Verify == changeset.VerifyPassed || r.Verify == changeset.VerifyFailed {
		verdict = string(r.Verify)
	}
	fmt.Fprintf(b, "- **Items:** %d%s\n", len(r.Items), Untried(r))
	if authors := Authors(r.Items); authors != "" {
		fmt.Fprintf(b, "  - Of those that are done, %s.\n", authors)
	}
	fmt.Fprintf(b, "- **Changes:** %s %s%s\n", text.Count(len(r.Changes), "file"), LineCounts(r.Changes), destination(r))
	for _, d := range r.Dependencies[:min(len(r.Dependencies), maxManifests)] {
		fmt.Fprintf(b, "- **New in %s:** %s", CodeSpan(d.Manifest, maxName), CodeSpan(strings.Join(d.Added, ", "), maxName))
		if d.Install != "" {
			b.WriteString("; install with " + CodeSpan(d.Install, maxName))
		}
		b.WriteString("\n")
	}
	if rest := len(r.Dependencies) - maxManifests; rest > 0 {
		fmt.Fprintf(b, "- New dependencies are in %s.\n", text.Count(rest, "more manifest"))
	}
	fmt.Fprintf(b, "- **Verification:** %s\n", verdict)
	for _, line := range r.Evidence.Lines() {
		fmt.Fprintf(b, "  - %s\n", CodeSpan(line, maxQuoted))
	}
	fmt.Fprintf(b, "- **Cost:** %s\n", cost(r.Usage))
	fmt.Fprintf(b, "- **Run:** %s", CodeSpan(r.Run, maxName))
	if r.Status.Resumable() {
		b.WriteString(", which `--resume` continues")
	}
	b.WriteString(escalations(r.Agents))
	b.WriteString("\n\n")
}

// destination says where the changes went, with a space in front, or is "".
func destination(r orchestrator.Result) string {
	switch {
	case len(r.Parts) > 0:
		return ""
	case r.Target.Branch != "":
		return " in the branch " + CodeSpan(r.Target.Branch, maxName)
	case r.Target.Patch != "":
		return " in the patch " + CodeSpan(r.Target.Patch, maxName)
	case r.Delivery != "":
		return " in the " + CodeSpan(r.Delivery, maxName)
	}
	return ""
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
		fmt.Fprintf(&b, "\n- **Escalated, rung %d:** %s with %s, %s",
			i, text.Count(counts[i], "worker"), CodeSpan(rung.Model, maxName), cost(rung.Usage))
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
	counts := fmt.Sprintf("%s, %d tokens in, %d out", text.Count(u.Requests, "request"), u.InputTokens, u.OutputTokens)
	if u.Incomplete {
		counts = "at least " + counts + "; " + workers.IncompleteNote
	}
	return fmt.Sprintf("%s (%s)", price, counts)
}

func foldItems(title string, items []orchestrator.ItemResult) string {
	return fold(title, len(items), func(i int) string { return CodeSpan(items[i].Item, maxName) })
}

// fold returns a list of n entries that stays closed until the reader opens it, or "" if n is 0.
func fold(title string, n int, entry func(int) string) string {
	if n == 0 {
		return ""
	}
	list := fill(maxList, n, func(i int) string { return "- " + entry(i) + "\n" })
	return details(fmt.Sprintf("%s (%d)", title, n), list)
}

func details(title, body string) string {
	return "<details><summary>" + title + "</summary>\n\n" + body + "</details>\n\n"
}

// fill joins as many whole entries as fit in room bytes, and counts the rest.
func fill(room, n int, entry func(int) string) string {
	const closing = 100 // room for the line that counts the rest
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

// CodeSpan quotes s as inline code. Backticks in it become apostrophes, and so it needs
// no long delimiter, which some parsers give up on and others take for a fence.
func CodeSpan(s string, limit int) string {
	s = Line(strings.ReplaceAll(s, "`", "'"), limit)
	if s == "" {
		return "(blank)"
	}
	return "`" + s + "`"
}

// CodeBlock quotes s as a code block. Nothing in it can close the fence. Its lines are indented
// because GitLab finds quick actions and >>> quotes at the start of a line, before it parses.
func CodeBlock(s string, limit int) string {
	s = strings.ReplaceAll(strings.Trim(Excerpt(s, limit), "\n"), "```", "'''")
	return "```text\n " + strings.ReplaceAll(s, "\n", "\n ") + "\n```\n\n"
}
