// Package notebook shows a Jupyter notebook as text, cell by cell, and carries changes of that text back into its JSON.
package notebook

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/outline"
)

// maxOutputLines shows a table or a traceback, and keeps a long log from burying the code.
const maxOutputLines = 30

const outputMarker = "[output]\n"

var (
	// marker matches the line that begins a cell or its output. One that is part of a cell's own text gets a backslash before it.
	marker     = text.Regexp(`(?m)^(\\*)(\[(?:(?:new )?cell ?(\d*): (code|markdown|raw)|output)\])$`)
	base64Data = text.Regexp(`;base64,[A-Za-z0-9+/=]{64,}`)
	base64Run  = text.Regexp(`[A-Za-z0-9+/=]{400,}`)
)

// Notebook is a notebook of format 4.
type Notebook struct {
	json  string
	list  gjson.Result // its cells
	cells []cell
	// elided has the base64 in sources, by the mark that stands for it.
	elided map[string]string
}

type cell struct {
	json gjson.Result
	kind string
	// source and output are as they are shown, each with a final newline. output may be empty.
	source, output string
}

// Parse returns the notebook in data, or says why Jupyter would not open it.
func Parse(data []byte) (*Notebook, error) {
	var header struct{ Nbformat int }
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("it is not a notebook's JSON (%w)", err)
	}
	n := &Notebook{json: string(data), elided: map[string]string{}}
	n.list = gjson.Get(n.json, "cells")
	if header.Nbformat != 4 || !n.list.IsArray() {
		return nil, errors.New(`it needs "nbformat": 4 and a list of "cells"`)
	}
	for _, c := range n.list.ForEach {
		kind := c.Get("cell_type").Str
		source := c.Get("source")
		isKnown := kind == "code" || kind == "markdown" || kind == "raw"
		if !c.IsObject() || !isKnown || !source.IsArray() && source.Type != gjson.String {
			return nil, fmt.Errorf(`cell %d needs a "cell_type" of code, markdown or raw, and a "source"`, len(n.cells)+1)
		}
		shown := escape(base64Data().ReplaceAllStringFunc(joined(source), n.elide)) + "\n"
		n.cells = append(n.cells, cell{json: c, kind: kind, source: shown, output: showOutputs(c.Get("outputs"))})
	}
	return n, nil
}

func (n *Notebook) elide(data string) string {
	mark := fmt.Sprintf(";base64,[%d bytes, %.8s]", len(data), text.Digest(data))
	n.elided[mark] = data
	return mark
}

// joined returns text that is stored as a string or as a list of lines.
func joined(value gjson.Result) string {
	var b strings.Builder
	for _, line := range value.Array() {
		b.WriteString(line.Str)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ToValidUTF8(b.String(), "\uFFFD"))
}

func escape(s string) string { return marker().ReplaceAllString(s, `\$0`) }

func showOutputs(outputs gjson.Result) string {
	var parts []string
	for _, output := range outputs.Array() {
		var part strings.Builder
		part.WriteString(joined(output.Get("text")))
		if output.Get("output_type").Str == "error" {
			for _, line := range output.Get("traceback").Array() {
				part.WriteString(line.Str + "\n")
			}
			part.WriteString(output.Get("ename").Str + ": " + output.Get("evalue").Str)
		}
		for mediaType, value := range output.Get("data").ForEach {
			switch mediaType.Str {
			case "text/plain", "text/markdown":
				part.WriteString(strings.TrimRight(joined(value), "\n") + "\n")
			default:
				part.WriteString("[" + mediaType.Str + ", not shown]\n")
			}
		}
		parts = append(parts, strings.TrimRight(part.String(), "\n"))
	}
	if len(parts) == 0 {
		return ""
	}
	all := text.Printable(strings.Join(parts, "\n"))
	all = base64Run().ReplaceAllString(all, "[base64, not shown]")
	// Only whole lines go, since half of a secret could not be recognized.
	lines := strings.Split(all, "\n")
	if extra := len(lines) - maxOutputLines; extra > 1 {
		lines = slices.Replace(lines, maxOutputLines/2, maxOutputLines/2+extra, fmt.Sprintf("[%d lines left out]", extra))
	}
	return escape(strings.Join(lines, "\n")) + "\n"
}

// JSON returns the notebook's file.
func (n *Notebook) JSON() []byte { return []byte(n.json) }

// Text returns the notebook as it is shown and edited: each cell's marker, its source, and any output.
func (n *Notebook) Text() string {
	var b strings.Builder
	for i, c := range n.cells {
		fmt.Fprintf(&b, "[cell %d: %s]\n%s", i+1, c.kind, c.source)
		if c.output != "" {
			b.WriteString(outputMarker + c.output)
		}
	}
	return b.String()
}

// Outline returns an entry for each cell in a notebook's [Notebook.Text], with its first line.
func Outline(shown string) (entries []outline.Entry) {
	lines := strings.Split(strings.TrimSuffix(shown, "\n"), "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "[cell ") && marker().MatchString(line) {
			head := strings.Join(lines[i:min(i+2, len(lines))], " ")
			entries = append(entries, outline.Entry{First: i + 1, Text: head})
		}
		if len(entries) > 0 {
			entries[len(entries)-1].Last = i + 1
		}
	}
	return entries
}
