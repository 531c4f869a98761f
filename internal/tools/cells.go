package tools

import (
	"bytes"
	"path"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools/notebook"
)

// This file holds what the tools do with a Jupyter notebook. One that is not valid is plain text to them, so that it can be mended.

const cellsNotice = "[A notebook, shown by cell. Use edit on the text as it is here. A line [cell: code] or [cell: markdown] begins a new cell.]"

func (f file) isNotebook() bool { return strings.EqualFold(path.Ext(f.rel), ".ipynb") }

// notebook returns the notebook in data, which is a version of f, or nil if that is no valid notebook.
func (f file) notebook(data []byte) *notebook.Notebook {
	if !f.isNotebook() {
		return nil
	}
	if bytes.Equal(data, f.data) {
		data, _ = f.whole() // the caller then meets the same trouble with the text
	}
	book, _ := notebook.Parse(data) // nil if it is not valid
	return book
}

// editCells returns the file of book, with the edits that plan makes to the text that read shows.
// Text that is not there is looked for in the JSON, where grep finds it, and where the metadata is.
func (f file) editCells(book *notebook.Notebook, plan func(doc string) ([]text.Edit, error)) ([]byte, error) {
	doc := book.Text()
	edits, err := plan(doc)
	if isFault(err, faultNoMatch) {
		format, _ := text.FormatOf(book.JSON()) // JSON is never binary
		if edits, jsonErr := plan(format.Decode(book.JSON())); jsonErr == nil {
			return format.Splice(book.JSON(), edits), nil
		}
	}
	if err != nil {
		return nil, err
	}
	data, err := book.Apply(string(text.Format{}.Splice([]byte(doc), edits)))
	if err != nil {
		return nil, faultf(faultRefused, "%s was not changed: %v.", f.shown, err)
	}
	if bytes.Equal(data, book.JSON()) {
		return nil, faultf(faultNoChange, "the edit changes no cell of %s. Cells are numbered by their order.", f.shown)
	}
	return data, nil
}

// checkNotebook refuses new content for a notebook that Jupyter could not open, unless the file is already so.
func (f file) checkNotebook(data []byte) error {
	if !f.isNotebook() {
		return nil
	}
	_, err := notebook.Parse(data)
	if err == nil || len(f.data) > 0 && f.notebook(f.data) == nil {
		return nil
	}
	return faultf(faultRefused, "%s was not written, since it would not be a valid notebook: %v. "+
		"Give write a whole notebook as JSON, or use edit on the text that read shows.", f.shown, err)
}
