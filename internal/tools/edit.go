package tools

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
)

const (
	// maxEdits bounds the memory of one replace_all.
	maxEdits = 200_000
	// maxListedMatches is enough for the model to see where its matches are.
	maxListedMatches = 10
)

type editArgs struct {
	Path       string `json:"path" jsonschema:"relative to the project root"`
	Old        string `json:"old_string" jsonschema:"exact text from the file, without line numbers"`
	New        string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
}

func (v *view) edit(ctx context.Context, in editArgs) (string, error) {
	if in.Old != in.New && toLF(in.Old) == toLF(in.New) {
		return "", faultf(faultNoChange, "old_string and new_string differ only in line ends. %s", keepsLineEnds)
	}
	in.Old = toLF(in.Old)
	in.New = toLF(in.New)
	if in.Old == "" {
		return "", faultf(faultArguments,
			"old_string is empty. To insert text, put a neighbouring line in both strings. To create a file, use write.")
	}
	if in.Old == in.New {
		return "", faultf(faultNoChange, "old_string and new_string are the same. Put the changed text in new_string.")
	}
	p, err := v.writable(in.Path)
	if err != nil {
		return "", err
	}
	if p.info == nil {
		return "", v.notFound(ctx, p)
	}
	f, err := load(p)
	if err != nil {
		return "", err
	}
	if book := f.notebook(f.data); book != nil {
		var summary string
		data, err := f.editCells(book, func(doc string) (edits []text.Edit, err error) {
			edits, summary, err = planEdit(doc, in)
			return edits, err
		})
		if err != nil {
			return "", err
		}
		remarks, err := v.save(f, data)
		return "Edited " + f.shown + " " + summary + remarks, err
	}
	format, err := text.FormatOf(f.data)
	if err != nil {
		return "", faultf(faultBinary, "%s is a binary file, and cannot be edited. Choose a text file.", f.shown)
	}
	if f.large {
		return "", faultf(faultTooLarge,
			"%s is over %d MB, too large to edit. Use a command such as sed.", f.shown, maxEditBytes>>20)
	}

	doc := format.Decode(f.data)
	edits, summary, err := planEdit(doc, in)
	if err != nil && strings.Contains(in.Old, secret.Mark) {
		return "", faultf(faultRefused, "%s stands for a key, and is not in the file. Leave it out of old_string.", secret.Mark)
	}
	if err != nil {
		return "", err
	}
	if err := checkEdits(f, format, doc, edits); err != nil {
		return "", err
	}
	remarks, err := v.save(f, format.Splice(f.data, edits))
	if err != nil {
		return "", err
	}
	first, rest, _ := strings.Cut(summary, "\n")
	answer := fmt.Sprintf("Edited %s %s%s\n%s", f.shown, first, remarks, rest)
	return strings.TrimSuffix(answer, "\n"), nil
}

// planEdit returns the changes to doc that in asks for. The summary says where they are,
// and goes after "Edited FILE" in the answer.
func planEdit(doc string, in editArgs) (edits []text.Edit, summary string, err error) {
	found := occurrences(doc, in.Old, maxListedMatches+1)
	switch {
	case len(found) == 0:
		return planLoose(doc, in)
	case len(found) > 1 && !in.ReplaceAll:
		return nil, "", faultf(faultAmbiguous, "old_string occurs more than once, at lines %s. "+
			"Add neighbouring lines to it until it is unique, or set replace_all to true.", listLines(doc, found, 1))
	}
	n := strings.Count(doc, in.Old)
	each := differences(in.Old, in.New)
	newSize := len(doc) + n*(len(in.New)-len(in.Old))
	if n*len(each) > maxEdits || newSize > 2*maxEditBytes {
		return nil, "", faultf(faultTooLarge, "replacing %s is too large a change. Use a command such as sed.", text.Count(n, "occurrence"))
	}
	at := 0
	for range n {
		at += strings.Index(doc[at:], in.Old)
		edits = append(edits, shifted(each, at)...)
		at += len(in.Old)
	}
	if n > 1 {
		return edits, fmt.Sprintf("in %d places.", n), nil
	}
	return edits, fmt.Sprintf("at line %d.", 1+strings.Count(doc[:edits[0].Start], "\n")), nil
}

// occurrences returns the first offsets of sub in s, overlapping ones too.
func occurrences(s, sub string, limit int) []int {
	var found []int
	for at := 0; len(found) < limit; at++ {
		i := strings.Index(s[at:], sub)
		if i < 0 {
			break
		}
		at += i
		found = append(found, at)
	}
	return found
}

// listLines names the lines of s that hold the offsets, given the number of its first line.
func listLines(s string, offsets []int, first int) string {
	var names []string
	for i, at := range offsets {
		if i == maxListedMatches {
			return strings.Join(names, ", ") + " and more"
		}
		names = append(names, strconv.Itoa(first+strings.Count(s[:at], "\n")))
	}
	return strings.Join(names, ", ")
}

func shifted(edits []text.Edit, by int) []text.Edit {
	moved := make([]text.Edit, len(edits))
	for i, e := range edits {
		moved[i] = text.Edit{Start: e.Start + by, End: e.End + by, New: e.New}
	}
	return moved
}
