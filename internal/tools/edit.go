package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
)

const (
	// maxEdits bounds the memory of one replace_all.
	maxEdits = 200_000
	// maxReplacements bounds the time of one call, since each takes a pass over the file.
	maxReplacements = 200
	// maxListedMatches is enough for the model to see where its matches are.
	maxListedMatches = 10
)

// editArgs is one replacement.
type editArgs struct {
	Old, New   string
	ReplaceAll bool
}

// editsArgs are the arguments of edit. The strings are pointers, since a missing new_string must not delete.
type editsArgs struct {
	Path       string        `json:"path" jsonschema:"relative to the project root"`
	Old        *string       `json:"old_string,omitempty" jsonschema:"exact text from the file, without line numbers"`
	New        *string       `json:"new_string,omitempty"`
	ReplaceAll bool          `json:"replace_all,omitempty"`
	Edits      []replacement `json:"edits,omitempty"`
	// Instruction is where Gemini's models explain an edit.
	Instruction string `json:"instruction,omitempty" jsonschema:"-"`
}

type replacement struct {
	Old        *string `json:"old_string"`
	New        *string `json:"new_string"`
	ReplaceAll bool    `json:"replace_all,omitempty"`
}

// isFiller reports whether r is what a model sends that fills in every optional argument.
func (r replacement) isFiller() bool {
	return (r.Old == nil || *r.Old == "") && (r.New == nil || *r.New == "")
}

// list returns the replacements that a call asks for, in order.
func (in editsArgs) list() ([]editArgs, error) {
	given := slices.DeleteFunc(slices.Clone(in.Edits), replacement.isFiller)
	single := replacement{Old: in.Old, New: in.New}
	switch {
	case len(given) == 0:
		given = []replacement{single}
	case len(given) > maxReplacements:
		return nil, faultf(faultTooLarge, "edits has more than %d entries. Send them in several calls.", maxReplacements)
	case !single.isFiller():
		return nil, faultf(faultArguments, "give either old_string and new_string, or edits. Put every change in edits.")
	}
	var list []editArgs
	for i, r := range given {
		e, err := r.checked()
		if err != nil {
			return nil, inEdit(i, len(given), err)
		}
		e.ReplaceAll = r.ReplaceAll || in.ReplaceAll
		list = append(list, e)
	}
	return list, nil
}

func (r replacement) checked() (editArgs, error) {
	if r.Old == nil || r.New == nil {
		missing := "new_string"
		if r.Old == nil {
			missing = "old_string"
		}
		return editArgs{}, faultf(faultArguments, "%s is missing. Give old_string and new_string, or edits: a list of such pairs.", missing)
	}
	e := editArgs{Old: toLF(*r.Old), New: toLF(*r.New)}
	switch {
	case *r.Old != *r.New && e.Old == e.New:
		return e, faultf(faultNoChange, "old_string and new_string differ only in line ends. %s", keepsLineEnds)
	case e.Old == "":
		return e, faultf(faultArguments,
			"old_string is empty. To insert text, put a neighbouring line in both strings. To create a file, use write.")
	case e.Old == e.New:
		return e, faultf(faultNoChange, "old_string and new_string are the same. Put the changed text in new_string.")
	}
	return e, nil
}

// inEdit says which of a call's n replacements has failed.
func inEdit(i, n int, err error) error {
	if n == 1 {
		return err
	}
	return within(fmt.Sprintf("none of the edits was made, so send them all again. Edit %d of %d", i+1, n), err)
}

// within puts where before the text of a fault.
func within(where string, err error) error {
	if f, ok := errors.AsType[*fault](err); ok {
		return faultf(f.kind, "%s: %s", where, f.text)
	}
	return err
}

func (v *view) edit(ctx context.Context, in editsArgs) (string, error) {
	list, err := in.list()
	if err != nil {
		return "", err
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
	data := f.data
	summaries := make([]string, len(list))
	for i, e := range list {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		data, summaries[i], err = f.replaced(data, e)
		if err != nil {
			return "", inEdit(i, len(list), err)
		}
	}
	if bytes.Equal(data, f.data) {
		return "", faultf(faultNoChange, "together, the edits change nothing. Each applies to the result of the one before.")
	}
	remarks, err := v.save(f, data)
	if err != nil {
		return "", err
	}
	summary := summaries[0]
	if len(list) > 1 {
		summary = fmt.Sprintf("with %d edits:\n%s", len(list), text.Clip(strings.Join(summaries, "\n"), 2*maxExcerptBytes))
	}
	first, rest, _ := strings.Cut(summary, "\n")
	answer := fmt.Sprintf("Edited %s %s%s\n%s", f.shown, first, remarks, rest)
	return strings.TrimSuffix(answer, "\n") + v.syntaxNote(ctx, f.rel, f.data, data), nil
}

// replaced returns data, which is a version of f, after one replacement. The summary is that of [planEdit].
func (f file) replaced(data []byte, in editArgs) (after []byte, summary string, err error) {
	after, err = f.edited(data, func(doc string) (edits []text.Edit, err error) {
		edits, summary, err = planEdit(doc, in)
		if err != nil && strings.Contains(in.Old, secret.Mark) {
			return nil, faultf(faultRefused, "%s stands for a key, and is not in the file. Leave it out of old_string.", secret.Mark)
		}
		return edits, err
	})
	return after, summary, err
}

// edited returns data, which is a version of f, with the edits that plan makes to its text. Every other byte is kept.
func (f file) edited(data []byte, plan func(doc string) ([]text.Edit, error)) ([]byte, error) {
	if book := f.notebook(data); book != nil {
		return f.editCells(book, plan)
	}
	f.data = data
	format, err := text.FormatOf(data)
	if err != nil {
		return nil, faultf(faultBinary, "%s is a binary file, and cannot be edited. Choose a text file.", f.shown)
	}
	if f.large {
		return nil, tooLargeToEdit(f)
	}
	doc := format.Decode(data)
	edits, err := plan(doc)
	if err != nil {
		return nil, err
	}
	if err := checkEdits(f, format, doc, edits); err != nil {
		return nil, err
	}
	return format.Splice(data, edits), nil
}

func tooLargeToEdit(f file) error {
	return faultf(faultTooLarge, "%s is over %d MB, too large to edit. Use a command such as sed.", f.shown, maxEditBytes>>20)
}

// planEdit returns the changes to doc that in asks for. The summary says where they are,
// and goes after "Edited FILE" in the answer.
func planEdit(doc string, in editArgs) (edits []text.Edit, summary string, err error) {
	found := occurrences(doc, in.Old, maxListedMatches+1)
	switch {
	case len(found) == 0:
		edits, summary, err = planLoose(doc, in)
		if !isFault(err, faultNoMatch) {
			return edits, summary, err
		}
		if edits, summary, ok := planLookalike(doc, in); ok {
			return edits, summary, nil
		}
		return nil, "", err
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
