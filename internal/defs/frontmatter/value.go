package frontmatter

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/defs/yamltree"
)

var (
	// blockHeader matches the | or > that introduces indented text.
	blockHeader = regexp.MustCompile(`^[|>][-+1-9]*(?:\s+#.*)?$`)
	comment     = regexp.MustCompile(`(?:^|[ \t])#.*`)
)

// readField reads the value of e. One that cannot be read is kept as raw text, and marked broken.
func (r *reader) readField(e entry) field {
	if r.wanted != nil && !slices.Contains(r.wanted, e.key) {
		return field{node: &yamltree.Node{Kind: yamltree.Null, Line: e.line()}, line: e.line()}
	}
	first := e.lines[0].text
	isAlias := r.hasAliases && startsWith(first, "&*") && first != "*"
	if e.isProse() && !isAlias {
		return field{node: r.readProse(e), line: e.line()}
	}
	isPlain := first != "" && !startsWith(first, `"'[{&#`) && !strings.HasPrefix(first, "!!") && !isBlockHeader(first)
	if isPlain && !isAlias {
		// The library would refuse text that holds a colon.
		return field{node: plainText(withoutComments(e.lines), e.line()), line: e.line()}
	}
	raw := strings.TrimSpace(join(e.lines))
	node, err := r.readYAML(e.lines, e.line())
	if err != nil {
		r.warn(e.line(), "cannot read %s: %v", e.key, err)
		return field{node: scalar(raw, e.line()), line: e.line(), broken: true}
	}
	return field{node: node, raw: raw, line: e.line()}
}

// readProse reads a value as text, whatever it holds. Only quotes and block headers count as YAML.
func (r *reader) readProse(e entry) *yamltree.Node {
	lines := e.lines
	for len(lines) > 1 && lines[len(lines)-1].isFiller() && lines[len(lines)-1].indent == 0 {
		lines = lines[:len(lines)-1]
	}
	for len(lines) > 1 && lines[0].text == "" {
		lines = lines[1:]
	}
	first := lines[0].text
	if startsWith(first, quotes) || isBlockHeader(first) {
		if node, err := r.readYAML(lines, e.line()); err == nil && node.Kind == yamltree.Scalar {
			return node
		}
	}
	switch {
	case isBlockHeader(first):
		return scalar(join(lines[1:]), e.line())
	case startsWith(first, quotes):
		r.warn(e.line(), "the quotes of %s do not enclose it; read them as text", e.key)
	case strings.Contains(first, ": "):
		r.warn(e.line(), "%s holds a colon, so stricter readers need quotes around it", e.key)
	}
	return plainText(lines, e.line())
}

// readYAML has the library read the value of the key on keyLine.
func (r *reader) readYAML(value []line, keyLine int) (*yamltree.Node, error) {
	if s, ok := cutSimpleQuotes(value); ok {
		return scalar(s, keyLine), nil
	}
	// The key as it was written may not be valid YAML, so another stands in for it.
	source := "key: " + join(value)
	if !isBlockHeader(value[0].text) {
		source = r.maskText(source)
	}
	fields, err := parseYAML(source, value[0].number)
	if err == nil && len(fields) == 1 {
		return fields[0].Value, nil
	}
	// Alone, a value lacks the anchors that it refers to.
	for _, f := range r.whole {
		if f.Line == keyLine {
			return f.Value, nil
		}
	}
	switch {
	case r.wholeErr != nil:
		return nil, r.wholeErr
	case err != nil:
		return nil, err
	default:
		return nil, errors.New("check its indentation")
	}
}

// cutSimpleQuotes returns the text of one quoted line that has nothing to unescape. Many descriptions
// are written so, and the library is slow on long text.
func cutSimpleQuotes(value []line) (string, bool) {
	written := value[0].text
	if len(value) > 1 || !isQuoted(written) {
		return "", false
	}
	inside := written[1 : len(written)-1]
	return inside, !strings.ContainsAny(inside, written[:1]+`\`)
}

func isBlockHeader(s string) bool { return startsWith(s, "|>") && blockHeader.MatchString(s) }

func withoutComments(lines []line) []line {
	var kept []line
	for _, l := range lines {
		if strings.HasPrefix(l.text, "#") {
			continue
		}
		if strings.Contains(l.text, "#") {
			l.text = strings.TrimSpace(comment.ReplaceAllString(l.text, ""))
		}
		kept = append(kept, l)
	}
	return kept
}

// plainText joins lines with spaces, and takes an empty line for a line break, as YAML does.
func plainText(lines []line, number int) *yamltree.Node {
	var b strings.Builder
	for i, l := range lines {
		if l.text == "" {
			b.WriteByte('\n')
		} else if i > 0 && lines[i-1].text != "" {
			b.WriteByte(' ')
		}
		b.WriteString(l.text)
	}
	s := strings.TrimSpace(b.String())
	if s == "" || s == "~" || strings.EqualFold(s, "null") {
		return &yamltree.Node{Kind: yamltree.Null, Line: number}
	}
	return scalar(s, number)
}

func scalar(s string, number int) *yamltree.Node {
	return &yamltree.Node{Kind: yamltree.Scalar, Text: s, Line: number}
}
