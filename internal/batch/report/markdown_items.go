package report

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// failures lists the causes within room bytes, each with its count and an example.
// What room is left names the other items of each.
func failures(groups []Group, room int) string {
	examples := make([]string, len(groups))
	spare := room
	for i, g := range groups {
		examples[i] = causeWithExample(g, i < maxOutputs)
		spare -= len(examples[i])
	}
	share := min(maxList, spare/len(groups)-maxMessage)
	return fill(room, len(groups), func(i int) string {
		others := groups[i].Items[1:]
		if len(others) == 0 || share < maxMessage {
			return examples[i]
		}
		list := fill(share, len(others), func(j int) string { return "- " + CodeSpan(others[j].Item, maxName) + "\n" })
		return examples[i] + details(text.Count(len(others), "more item"), list)
	})
}

func causeWithExample(g Group, withOutput bool) string {
	example := g.Items[0]
	headline, output := Why(example)
	s := fmt.Sprintf("**%s:** %s\n\n", text.Count(len(g.Items), "item"), CodeSpan(g.Cause, maxName))
	s += "- " + CodeSpan(example.Item, maxName) + ": " + CodeSpan(headline, maxMessage) + "\n\n"
	if withOutput && output != "" {
		s += details("Output", CodeBlock(output, maxQuoted/2))
	}
	return s
}

// Remarks returns the Markdown sections that a reviewer of the items' changes must not miss: the files that
// they changed beyond their own, their workers' warnings, and those that still match. It is "" if there is none.
func Remarks(items []orchestrator.ItemResult) string {
	files := OtherFiles(items)
	warnings := Warnings(items)
	matching := StillMatching(items)
	file := func(i int) string { return CodeSpan(files[i].Text, maxName) + ", by " + files[i].Who(CodeSpan) }
	warning := func(i int) string { return warnings[i].Who(CodeSpan) + ": " + CodeSpan(warnings[i].Text, maxQuoted) }
	match := func(i int) string { return CodeSpan(matching[i], maxName) }
	return section("Changed beyond the items' own files", len(files), file) +
		section("Warnings", len(warnings), warning) +
		section("Changed, but still matching `--grep`", len(matching), match)
}

// section is [fold] for a list that is always open.
func section(title string, n int, entry func(int) string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("### %s (%d)\n\n", title, n) + fill(maxList, n, func(i int) string { return "- " + entry(i) + "\n" })
}

// foldUnchanged lists the items that needed no change, each with its worker's reason.
func foldUnchanged(items []orchestrator.ItemResult) string {
	return fold("Unchanged", len(items), func(i int) string {
		item := items[i]
		name := CodeSpan(item.Item, maxName)
		switch {
		case item.By == orchestrator.ByExec:
			return name + ": the codemod found nothing to change"
		case strings.TrimSpace(item.Summary) == "":
			return name
		case item.Unexplained:
			return name + " gave no reason, and said " + CodeSpan(item.Summary, maxName)
		}
		return name + ": " + CodeSpan(item.Summary, maxMessage)
	})
}
