package tools

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

type contentArgs struct {
	Path    string `json:"path" jsonschema:"relative to the project root"`
	Content string `json:"content"`
}

// writeArgs adds what the schema leaves out.
type writeArgs struct {
	contentArgs
	// Create is for muster's own calls: it refuses to replace a file.
	Create bool `json:"create,omitempty"`
	// Remove is for muster's own calls too: it deletes the file, if that is as the agent last saw it.
	Remove bool `json:"remove,omitempty"`
}

const keepsLineEnds = "A file keeps its line ends; to convert them, use a command such as sed."

func (v *view) write(_ context.Context, in writeArgs) (workers.Result, error) {
	p, err := v.writable(in.Path)
	if err != nil {
		return workers.Result{}, err
	}
	f, err := load(p)
	if err != nil {
		return workers.Result{}, err
	}
	if in.Remove {
		return v.remove(f)
	}
	data, err := f.encode(in.Content)
	verb := "Created"
	switch {
	case f.info == nil:
	case in.Create:
		return workers.Result{}, faultf(faultStale, "%s exists already, and writing would lose what it holds.", f.shown)
	case err == nil && !f.large && bytes.Equal(data, f.data):
		v.seen.record(f.rel, f.stamp)
		if !strings.Contains(in.Content, "\r") && bytes.Contains(data, []byte("\r")) {
			return workers.Result{Text: f.shown + " already has this text. Nothing changed. " + keepsLineEnds}, nil
		}
		return workers.Result{Text: f.shown + " already has this content. Nothing changed."}, nil
	case v.seen.stale(f.rel, f.stamp):
		return workers.Result{}, faultf(faultStale,
			"%s has changed since you last read it, and writing would lose that change. Read it again, then retry.", f.shown)
	case err != nil:
		return workers.Result{}, encodingFault(f, err)
	default:
		verb = "Replaced"
	}
	remarks, err := v.save(f, data)
	if err != nil {
		return workers.Result{}, err
	}
	lines := text.Count(len(splitLines(in.Content)), "line")
	return workers.Result{Text: fmt.Sprintf("%s %s (%s).%s", verb, f.shown, lines, remarks), Changed: true}, nil
}

func (v *view) remove(f file) (workers.Result, error) {
	if f.info == nil || v.seen.last(f.rel) != f.stamp {
		return workers.Result{}, faultf(faultStale, "%s is not as you last saw it, and was not removed.", f.shown)
	}
	if err := v.beforeWrite(f); err != nil {
		return workers.Result{}, err
	}
	if err := f.area.root.Remove(f.rel); err != nil {
		return workers.Result{}, ioFault("remove", f.shown, err)
	}
	v.seen.forget(f.rel)
	return workers.Result{Text: "Removed " + f.shown + ".", Changed: true}, nil
}

// encode returns content in the format of the file that it replaces.
func (f file) encode(content string) ([]byte, error) {
	format, err := text.Detect(f.data)
	if err != nil || len(f.data) == 0 {
		return []byte(content), nil
	}
	if format.BOM {
		content = strings.TrimPrefix(content, "\uFEFF")
	}
	if format.LineEnd == "" {
		return format.Encode(content)
	}
	if content = toLF(content); f.large {
		return format.Encode(content)
	}
	// Unchanged lines keep their bytes, which matters where line ends or encodings are mixed.
	return format.Splice(f.data, differences(format.Decode(f.data), content))
}

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

func encodingFault(f file, err error) error {
	return faultf(faultEncoding, "%s keeps its encoding, and %v. Use another character or an escape sequence.", f.shown, err)
}
