package notebook

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	errOutput = errors.New("a cell's [output] cannot be edited, since running the notebook makes it. Change only sources, or remove the whole cell")
	errNoCell = errors.New("all text must be in a cell. Begin one with a line such as [cell: code] or [cell: markdown]")
)

// A draft is a cell of the edited text.
type draft struct {
	number       int // as its marker says, or 0
	kind, source string
	was          *cell // nil for a new cell
}

// Apply returns the notebook's file, given its [Notebook.Text] after an edit. The edit may change sources, and add,
// move or remove cells. All else keeps its bytes, and an output stays with its cell.
func (n *Notebook) Apply(edited string) ([]byte, error) {
	drafts, outputs, err := split(edited)
	if err != nil {
		return nil, err
	}
	n.match(drafts)
	if err := n.checkOutputs(drafts, outputs); err != nil {
		return nil, err
	}
	cells := make([]string, len(drafts))
	for i, d := range drafts {
		cells[i] = n.encode(d)
	}
	return []byte(n.json[:n.list.Index] + n.relist(n.list, cells, 1) + n.json[n.list.Index+len(n.list.Raw):]), nil
}

// split cuts edited text at its markers, into cells and outputs.
func split(edited string) (drafts []*draft, outputs []string, err error) {
	var parts [][]string // the lines after each marker
	var markers [][]string
	for line := range strings.Lines(edited) {
		line = strings.TrimSuffix(line, "\n")
		m := marker().FindStringSubmatch(line)
		switch {
		case m != nil && m[1] == "":
			markers = append(markers, m)
			parts = append(parts, nil)
		case len(parts) > 0:
			parts[len(parts)-1] = append(parts[len(parts)-1], line)
		case strings.TrimSpace(line) != "":
			return nil, nil, errNoCell
		}
	}
	for i, m := range markers {
		body := strings.Join(parts[i], "\n") + "\n"
		number, _ := strconv.Atoi(m[3]) // 0 if there is none
		if kind := m[4]; kind != "" {
			drafts = append(drafts, &draft{number: number, kind: kind, source: body})
		} else {
			outputs = append(outputs, body)
		}
	}
	return drafts, outputs, nil
}

// match finds the cell that each draft was. A model may give a new cell a number, or renumber
// the next, so the same source counts for more than the same number.
func (n *Notebook) match(drafts []*draft) {
	taken := map[*cell]bool{}
	for _, same := range []func(d *draft, i int) bool{
		func(d *draft, i int) bool { return d.number == i+1 && d.source == n.cells[i].source },
		func(d *draft, i int) bool { return d.source == n.cells[i].source },
		func(d *draft, i int) bool { return d.number == i+1 },
	} {
		for _, d := range drafts {
			for i := 0; d.was == nil && i < len(n.cells); i++ {
				if c := &n.cells[i]; same(d, i) && !taken[c] && c.kind == d.kind {
					d.was = c
					taken[c] = true
				}
			}
		}
	}
}

// checkOutputs refuses an edit that has changed, added or removed the output of a cell that stays.
func (n *Notebook) checkOutputs(drafts []*draft, outputs []string) error {
	had := map[string]int{}
	for _, c := range n.cells {
		had[strings.TrimSpace(c.output)]++
	}
	has := map[string]int{}
	for _, output := range outputs {
		output = strings.TrimSpace(output)
		has[output]++
		if has[output] > had[output] {
			return errOutput
		}
	}
	for _, d := range drafts {
		if d.was == nil || d.was.output == "" {
			continue
		}
		output := strings.TrimSpace(d.was.output)
		if has[output] == 0 {
			return errOutput
		}
		has[output]--
	}
	return nil
}

// encode returns the JSON of a draft's cell.
func (n *Notebook) encode(d *draft) string {
	if d.was != nil && d.was.source == d.source {
		return d.was.json.Raw
	}
	source := marker().ReplaceAllStringFunc(strings.TrimSuffix(d.source, "\n"), func(line string) string { return line[1:] })
	for mark, data := range n.elided {
		source = strings.ReplaceAll(source, mark, data)
	}
	var raw string
	if d.was == nil {
		raw = n.emptyCell(d.kind)
	} else {
		raw = d.was.json.Raw
	}
	old := gjson.Get(raw, "source")
	value := quote(source)
	if old.IsArray() {
		spelling := map[string]string{} // so that a line which stays keeps its escapes
		for _, line := range old.Array() {
			spelling[quote(line.Str)] = line.Raw
		}
		var lines []string
		for line := range strings.Lines(source) {
			line = quote(line)
			if raw, ok := spelling[line]; ok {
				line = raw
			}
			lines = append(lines, line)
		}
		value = n.relist(old, lines, 3)
	}
	return raw[:old.Index] + value + raw[old.Index+len(old.Raw):]
}

// emptyCell returns a cell with the fields that the notebook's version demands.
func (n *Notebook) emptyCell(kind string) string {
	fields := map[string]any{"cell_type": kind, "metadata": struct{}{}, "source": []string{}}
	if kind == "code" {
		fields["execution_count"] = nil
		fields["outputs"] = []string{}
	}
	if gjson.Get(n.json, "nbformat_minor").Int() >= 5 {
		fields["id"] = strings.ToLower(rand.Text()[:8])
	}
	data, _ := json.Marshal(fields) // it holds nothing that could fail
	lineEnd, step := n.layout()
	if lineEnd == "" {
		return string(data)
	}
	var out bytes.Buffer
	_ = json.Indent(&out, data, step+step, step) // it was just encoded
	return strings.ReplaceAll(out.String(), "\n", lineEnd)
}

// layout returns the file's line end and its step of indentation. Both are empty if it is on one line.
func (n *Notebook) layout() (lineEnd, step string) {
	space := leadingSpace(strings.TrimSpace(n.json)[1:])
	end := strings.LastIndexByte(space, '\n') + 1
	if end == 0 {
		return "", ""
	}
	return space[:end], space[end:]
}

// relist returns a JSON array of items, spaced as old is. An empty old is spaced by its depth in the file.
func (n *Notebook) relist(old gjson.Result, items []string, depth int) string {
	was := old.Array()
	if slices.EqualFunc(was, items, func(r gjson.Result, item string) bool { return r.Raw == item }) {
		return old.Raw
	}
	if len(items) == 0 {
		return "[]"
	}
	lineEnd, step := n.layout()
	last := lineEnd + strings.Repeat(step, depth)
	first := last + step
	if len(was) > 0 {
		inside := old.Raw[1 : len(old.Raw)-1]
		first = leadingSpace(inside)
		last = inside[len(strings.TrimRight(inside, jsonSpace)):]
	}
	between := "," + first
	if len(was) > 1 {
		rest := old.Raw[1+len(first)+len(was[0].Raw):]
		between = rest[:len(rest)-len(strings.TrimLeft(rest, jsonSpace+","))]
	}
	return "[" + first + strings.Join(items, between) + last + "]"
}

const jsonSpace = " \t\r\n"

func leadingSpace(s string) string { return s[:len(s)-len(strings.TrimLeft(s, jsonSpace))] }

// quote returns s as Jupyter writes it, without the escapes for HTML.
func quote(s string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return strings.TrimSuffix(b.String(), "\n")
}
