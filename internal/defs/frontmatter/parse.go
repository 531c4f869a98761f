package frontmatter

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/text"
)

const (
	// MaxSize bounds the front matter, in bytes. The longest public description has under 6,000.
	MaxSize = 64 << 10
	// maxComplex bounds the bytes of one file that go to the YAML library, whose cost grows
	// faster than its input. Only anchors, tags and values in braces need it.
	maxComplex = 8 << 10
)

// ErrNone reports a file without front matter.
var ErrNone = errors.New("no front matter; start the file with a block between two --- lines")

// Parse reads source, which is clean text with LF line ends. known lists the keys that the
// caller's formats define: they are recognised in any case, and only they end a description
// that runs on without indentation. Of two equal keys the later wins.
//
// Without front matter the error is [ErrNone], and Body is the whole text. Front matter that is
// unclosed or larger than [MaxSize] is an error too. A value past the limits of
// [yamltree.MaxDepth] or [yamltree.MaxValues] is [Doc.Broken], with a warning.
func Parse(source string, known []string) (Doc, error) {
	lines, body, err := cutBlock(source)
	if err != nil {
		return Doc{Body: body}, err
	}
	p := parser{doc: Doc{Body: body, fields: map[string]field{}}, known: known, budget: maxComplex}
	if first := content(lines); len(first) > 0 && strings.HasPrefix(first[0].text, "{") {
		// A JSON-like block cannot be cut into keys, so all of it must parse.
		if p.whole, err = p.library(lines); err != nil {
			return Doc{Body: body}, fmt.Errorf("line %d: cannot read the front matter: %w", first[0].number, err)
		}
	} else {
		p.readPieces(lines)
	}
	if p.whole != nil {
		// These are the keys of a JSON-like block, and those that a merge key brings in.
		for _, f := range p.whole.Fields {
			if key, _ := p.canonical(f.Key); !p.doc.Has(key) {
				p.set(key, field{node: f.Value, line: f.Line})
			}
		}
	}
	return p.doc, nil
}

// line is one line of front matter. text has no indentation; a tab counted as two spaces.
type line struct {
	text           string
	indent, number int
}

func (l line) filler() bool { return l.text == "" || l.text[0] == '#' }

// content drops the blank lines and comments at the start of lines.
func content(lines []line) []line {
	for len(lines) > 0 && lines[0].filler() {
		lines = lines[1:]
	}
	return lines
}

// unopened matches a file that starts with the fields of a front matter but no opening line.
var unopened = regexp.MustCompile(`\A(?:name|description): (?s:.*?)\n--- *(?:\n|\z)`)

func cutBlock(source string) (lines []line, body string, err error) {
	top := strings.TrimLeft(source, " \t\n\ufeff")
	for strings.HasPrefix(top, "<!--") { // a licence, or a linter's switch
		_, top, _ = strings.Cut(top, "-->")
		top = strings.TrimLeft(top, " \t\n")
	}
	first, rest, _ := strings.Cut(top, "\n")
	if strings.TrimSpace(first) != "---" {
		if unopened.MatchString(top[:min(len(top), MaxSize)]) {
			return nil, "", errors.New("the front matter must open with a --- line at the top of the file")
		}
		return nil, strings.TrimLeft(source, "\n"), ErrNone
	}
	opening := 1 + strings.Count(source[:len(source)-len(top)], "\n")
	for size := len(rest); rest != ""; {
		var s string
		s, rest, _ = strings.Cut(rest, "\n")
		if s = strings.TrimRight(s, " \t\r"); s == "---" {
			return lines, strings.TrimLeft(rest, "\n"), nil
		}
		if size-len(rest) > MaxSize {
			return nil, "", fmt.Errorf("the front matter is not closed within the limit of %d KiB; shorten it, and end it with a --- line", MaxSize>>10)
		}
		bare := strings.TrimLeft(s, " \t")
		margin := s[:len(s)-len(bare)]
		lines = append(lines, line{bare, len(margin) + strings.Count(margin, "\t"), opening + 1 + len(lines)})
	}
	return nil, "", fmt.Errorf("the front matter that opens on line %d is not closed; end it with a --- line", opening)
}

type parser struct {
	doc    Doc
	known  []string
	budget int
	// aliased says that values refer to each other; whole is then the block read at once, if it can be.
	aliased  bool
	whole    *yamltree.Node
	wholeErr error
}

func (p *parser) warn(line int, format string, args ...any) {
	p.doc.Warnings = append(p.doc.Warnings, fmt.Sprintf("line %d: ", line)+fmt.Sprintf(format, args...))
}

func (p *parser) set(key string, f field) {
	if !p.doc.Has(key) {
		p.doc.keys = append(p.doc.keys, key)
	}
	p.doc.fields[key] = f
}

func (p *parser) readPieces(lines []line) {
	if p.aliased = usesAliases(lines); p.aliased {
		p.whole, p.wholeErr = p.library(lines)
	}
	for _, c := range p.cut(lines) {
		if p.doc.Has(c.key) {
			if c.guessed {
				p.warn(c.line(), "%s is already set; ignored this one", c.key)
				continue
			}
			p.warn(c.line(), "%s is set twice; used this one", c.key)
		}
		if c.key != "<<" || p.whole == nil {
			p.set(c.key, p.read(c))
		}
	}
}

func (p *parser) read(c piece) field {
	f := field{line: c.line()}
	var err error
	if isProse(c.key) && (!p.aliased || !startsWith(c.lines[0].text, "&*")) {
		f.node = p.prose(c)
	} else if f.node, err = p.value(c.lines, 0); errors.Is(err, errComplex) {
		f.node, err = p.complex(c)
	}
	if err != nil {
		p.warn(f.line, "cannot read %s: %v", c.key, err)
		f.node, f.broken = scalar(strings.TrimSpace(join(c.lines)), f.line), true
	}
	if f.node.Kind == yamltree.List || f.node.Kind == yamltree.Map {
		f.raw = strings.TrimSpace(join(c.lines))
	}
	return f
}

// complex reads a value that needs the YAML library.
func (p *parser) complex(c piece) (*yamltree.Node, error) {
	if p.whole != nil {
		for _, f := range p.whole.Fields {
			if f.Line == c.line() {
				return f.Value, nil
			}
		}
	}
	lines := append([]line{{text: "k: " + c.lines[0].text, number: c.line()}}, c.lines[1:]...)
	node, err := p.library(lines)
	switch {
	case err != nil && p.wholeErr != nil:
		return nil, p.wholeErr
	case err != nil:
		return nil, err
	case len(node.Fields) != 1:
		return nil, errors.New("check its indentation")
	}
	return node.Fields[0].Value, nil
}

// library reads lines with the YAML library, and charges them to the file's budget.
func (p *parser) library(lines []line) (*yamltree.Node, error) {
	source := join(lines)
	if len(source) > p.budget {
		return nil, fmt.Errorf("values with braces, anchors or tags are over the limit of %d KiB; use indented lists and maps", maxComplex>>10)
	}
	p.budget -= len(source)
	node, err := yamltree.Parse("", source)
	if fault, ok := errors.AsType[*yamltree.Error](err); ok {
		return nil, errors.New(text.OneLine(fault.Message))
	} else if err != nil {
		return nil, err
	}
	return shifted(node, lines[0].number-1), nil
}

// shifted copies a tree with its lines moved down; nodes may be shared, so it cannot edit them.
func shifted(n *yamltree.Node, by int) *yamltree.Node {
	out := &yamltree.Node{Kind: n.Kind, Text: n.Text, Line: n.Line + by}
	for _, item := range n.Items {
		out.Items = append(out.Items, shifted(item, by))
	}
	for _, f := range n.Fields {
		out.Fields = append(out.Fields, yamltree.Field{Key: f.Key, Line: f.Line + by, Value: shifted(f.Value, by)})
	}
	return out
}

var anchorOrAlias = regexp.MustCompile(`(?:^|[\s\[,])([&*])([\w-]+)`)

// usesAliases reports whether some *name follows an &name. Any other star is text.
func usesAliases(lines []line) bool {
	anchors := map[string]bool{}
	for _, l := range lines {
		if len(anchors) == 0 && !strings.Contains(l.text, "&") {
			continue
		}
		for _, m := range anchorOrAlias.FindAllStringSubmatch(l.text, -1) {
			if m[1] == "&" {
				anchors[m[2]] = true
			} else if anchors[m[2]] {
				return true
			}
		}
	}
	return false
}

// join writes lines back as text.
func join(lines []line) string {
	var b strings.Builder
	for _, l := range lines {
		b.WriteString(strings.Repeat(" ", l.indent))
		b.WriteString(l.text)
		b.WriteByte('\n')
	}
	return b.String()
}

func startsWith(s, chars string) bool { return s != "" && strings.IndexByte(chars, s[0]) >= 0 }
