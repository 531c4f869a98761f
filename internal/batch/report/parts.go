package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// maxPartLines is how many parts the closing lines list.
const maxPartLines = 50

// Parts returns a line for each branch of a batch. Those with a problem come first, and say what it is.
func Parts(parts []orchestrator.Part) string {
	var b strings.Builder
	for _, part := range problemsFirst(parts)[:min(len(parts), maxPartLines)] {
		fmt.Fprintf(&b, "%s: %s\n", Line(part.Branch, maxName), PartFacts(part, Line))
		if part.Problem != "" {
			fmt.Fprintf(&b, "  %s\n", Line(part.Problem, maxQuoted))
		}
	}
	if rest := len(parts) - maxPartLines; rest > 0 {
		fmt.Fprintf(&b, "and %s; --output json has all\n", text.Count(rest, "more part"))
	}
	return b.String()
}

func problemsFirst(parts []orchestrator.Part) []orchestrator.Part {
	isFine := func(p orchestrator.Part) bool { return p.Problem == "" }
	hasProblem := func(p orchestrator.Part) bool { return p.Problem != "" }
	return append(slices.DeleteFunc(slices.Clone(parts), isFine), slices.DeleteFunc(slices.Clone(parts), hasProblem)...)
}

// PartFacts says what a part has, and what has become of it. quote makes foreign text inert.
func PartFacts(part orchestrator.Part, quote func(s string, limit int) string) string {
	facts := []string{text.Count(len(part.Items), "item")}
	if len(part.Owners) > 0 {
		facts[0] += " of " + quote(strings.Join(part.Owners, " "), maxName)
	}
	switch {
	case part.Planned && part.Action != "":
		facts = append(facts, "would be "+string(part.Action))
	case part.Action != "":
		facts = append(facts, string(part.Action))
	case part.State == orchestrator.PullMerged || part.State == orchestrator.PullClosed:
		facts = append(facts, string(part.State))
	case part.Problem == "" && len(part.Items) > 0:
		facts = append(facts, "up to date")
	}
	if part.URL != "" {
		facts = append(facts, quote(part.URL, maxName))
	}
	return strings.Join(facts, ", ")
}

// partsSection is [Parts] in Markdown.
func partsSection(parts []orchestrator.Part) string {
	if len(parts) == 0 {
		return ""
	}
	parts = problemsFirst(parts)
	return fmt.Sprintf("### Branches (%d)\n\n", len(parts)) + fill(2*maxList, len(parts), func(i int) string {
		part := parts[i]
		link := ""
		if webAddress().MatchString(part.URL) {
			link = fmt.Sprintf(", [pull request %d](%s)", part.Number, part.URL)
			part.URL = ""
		}
		line := "- " + CodeSpan(part.Branch, maxName) + ": " + PartFacts(part, CodeSpan) + link + "\n"
		if part.Problem != "" {
			line += "  - " + CodeSpan(part.Problem, maxMessage) + "\n"
		}
		return line
	})
}

// webAddress matches an address that cannot end a link early.
var webAddress = text.Regexp(`^https?://[\w.:/~%-]+$`)

// Pull is what the body of one part's pull request tells.
type Pull struct {
	Prompt string
	// Items are those that this batch has done, and Kept the names of those that another run did.
	Items  []orchestrator.ItemResult
	Kept   []string
	Owners []string
	// Check names what gave the verdict on the part by itself.
	Check    string
	Verify   changeset.Verdict
	Evidence changeset.Evidence
}

// PullBody describes a part in at most room bytes. As in [Markdown], all foreign text is in code spans and blocks.
func PullBody(p Pull, room int) string {
	var b strings.Builder
	b.WriteString("muster made this change from the prompt:\n\n" + CodeBlock(p.Prompt, 4*maxQuoted))
	writePullFacts(&b, p)
	b.WriteString(Remarks(p.Items))
	count := len(p.Items) + len(p.Kept)
	fmt.Fprintf(&b, "### Items (%d)\n\n", count)
	// With many items, their names matter more than what their workers said.
	withSummaries := count*(maxName+maxMessage)/2 < room-b.Len()
	b.WriteString(fill(room-b.Len(), count, func(i int) string {
		if i >= len(p.Items) {
			return "- " + CodeSpan(p.Kept[i-len(p.Items)], maxName) + ", from another run\n"
		}
		item := p.Items[i]
		line := "- " + CodeSpan(item.Item, maxName)
		switch {
		case item.By == orchestrator.ByExec:
			line += ", by the codemod"
		case withSummaries && item.Summary != "":
			line += ": " + CodeSpan(item.Summary, maxMessage)
		}
		return line + "\n"
	}))
	if b.Len() > room { // a cut could leave foreign text outside its quotes
		return "There is no room here for muster's description.\n\n"
	}
	return b.String()
}

func writePullFacts(b *strings.Builder, p Pull) {
	if p.Verify == changeset.VerifyPassed {
		fmt.Fprintf(b, "- **Verification:** passed on this branch by itself, with %s\n", CodeSpan(p.Check, maxMessage))
	} else {
		b.WriteString("- **Verification:** not run\n")
	}
	for _, line := range p.Evidence.Lines() {
		fmt.Fprintf(b, "  - %s\n", CodeSpan(line, maxQuoted))
	}
	if len(p.Owners) > 0 {
		fmt.Fprintf(b, "- **Owners:** %s\n", CodeSpan(strings.Join(p.Owners, " "), maxMessage))
	}
	var used workers.Usage
	for _, item := range p.Items {
		used = used.Add(item.Usage)
	}
	if used.Requests == 0 {
		used.CostUSD = new(0.0)
	}
	fmt.Fprintf(b, "- **Cost:** %s", cost(used))
	if len(p.Kept) > 0 {
		fmt.Fprintf(b, ", without the %s from another run", text.Count(len(p.Kept), "item"))
	}
	b.WriteString("\n\n")
}
