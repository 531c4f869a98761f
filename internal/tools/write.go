package tools

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/text"
)

type writeArgs struct {
	Path    string `json:"path" jsonschema:"relative to the project root"`
	Content string `json:"content"`

	// Create is for muster's own calls: it refuses to replace a file.
	Create bool `json:"create,omitempty" jsonschema:"-"`
	// Remove is for muster's own calls too: it deletes the file, if that is as the agent last saw it.
	Remove bool `json:"remove,omitempty" jsonschema:"-"`
}

const keepsLineEnds = "A file keeps its line ends; to convert them, use a command such as sed."

func (v *view) write(ctx context.Context, in writeArgs) (string, error) {
	p, err := v.writable(in.Path)
	if err != nil {
		return "", err
	}
	f, err := load(p)
	if err != nil {
		return "", err
	}
	switch {
	case in.Remove:
		return v.remove(f)
	case f.info == nil:
		return v.saveContent(ctx, f, "Created", in.Content, []byte(in.Content))
	case in.Create:
		return "", faultf(faultStale, "%s exists already, and writing would lose what it holds.", f.shown)
	}

	data, err := f.encode(ctx, in.Content)
	if err != nil {
		return "", err
	}
	if !f.large && bytes.Equal(data, f.data) {
		v.seen.record(f.rel, f.stamp)
		v.noteOwn(file{place: f.place}, data) // as after a kill, when the call is repeated
		if !strings.Contains(in.Content, "\r") && bytes.Contains(data, []byte("\r")) {
			return f.shown + " already has this text. Nothing changed. " + keepsLineEnds, nil
		}
		return f.shown + " already has this content. Nothing changed.", nil
	}
	if err := f.checkMarks(data); err != nil { // first, since to read the file would not mend that
		return "", err
	}
	if err := v.mayReplace(f); err != nil {
		return "", err
	}
	return v.saveContent(ctx, f, "Replaced", in.Content, data)
}

// saveContent saves data, which is content in the file's format, and reports that with verb.
func (v *view) saveContent(ctx context.Context, f file, verb, content string, data []byte) (string, error) {
	remarks, err := v.save(f, data)
	if err != nil {
		return "", err
	}
	lines := text.Count(len(splitLines(content)), "line")
	return fmt.Sprintf("%s %s (%s).%s", verb, f.shown, lines, remarks) + v.syntaxNote(ctx, f.rel, f.data, data), nil
}

func (v *view) remove(f file) (string, error) {
	if f.info == nil || v.seen.last(f.rel) != f.stamp {
		return "", faultf(faultStale, "%s is not as you last saw it, and was not removed.", f.shown)
	}
	if err := v.mayReplace(f); err != nil {
		return "", err
	}
	if err := v.beforeWrite(f); err != nil {
		return "", err
	}
	if err := f.area.root.Remove(f.rel); err != nil {
		return "", ioFault("remove", f.shown, err)
	}
	v.changed = true
	v.seen.forget(f.rel)
	return "Removed " + f.shown + ".", nil
}

// encode returns content in the format of the file that it replaces.
// It refuses to replace a text file that is not valid in its encoding.
func (f file) encode(ctx context.Context, content string) ([]byte, error) {
	format, err := text.FormatOf(f.data)
	if err != nil {
		return []byte(content), nil // a binary file has no format to keep
	}
	valid, err := f.validIn(ctx, format)
	if err != nil {
		return nil, err
	}
	if !valid {
		return nil, invalidWrite(f, format)
	}
	if format.BOM != "" {
		content = strings.TrimPrefix(content, "\uFEFF")
	}
	if format.LineEnd == "" {
		return format.Encode(content), nil
	}
	content = toLF(content)
	if f.large {
		return format.Encode(content), nil
	}
	// Unchanged lines keep their bytes, which matters where line ends are mixed.
	return format.Splice(f.data, differences(format.Decode(f.data), content)), nil
}

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }
