package frontmatter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/text"
)

// Parse reads source, which is clean text with LF line ends. known lists the keys that the
// caller's formats define: they are recognised in any case, and only they end a description
// that runs on without indentation. Of two equal keys the later wins.
//
// Without front matter the error is [ErrNone], and Body is the whole text. Front matter that is
// unclosed or larger than 64 KiB is an error too. A list or map that the YAML library cannot read, or
// that is past the limits of [yamltree.Parse], is [Doc.Broken], with a warning.
func Parse(source string, known []string) (Doc, error) { return ParseOnly(source, known, nil) }

// ParseOnly is [Parse] for a caller that uses only the values of the wanted keys; nil is all of them.
// Other keys are present but empty, which saves the time that the library takes to read them.
func ParseOnly(source string, known, wanted []string) (Doc, error) {
	b, body, err := cutBlock(source)
	doc := Doc{Body: body, fields: map[string]field{}}
	if err != nil {
		return doc, err
	}
	if strings.HasPrefix(skipComments(b.text), "{") { // keys in braces cannot be cut apart
		fields, err := b.parse()
		if err != nil {
			return doc, fmt.Errorf("line %d: cannot read the front matter: %w", b.line, err)
		}
		for _, f := range fields {
			doc.set(canonical(f.Key, known), field{node: f.Value, line: f.Line})
		}
		return doc, nil
	}

	r := reader{doc: &doc, whole: b, parseWhole: sync.OnceValues(b.parse)}
	for _, e := range r.splitAtKeys(known) {
		switch {
		case e.key == mergeKey:
			r.merge(e, known)
		case wanted == nil || slices.Contains(wanted, e.key):
			doc.set(e.key, r.read(e))
		default:
			doc.set(e.key, field{node: &yamltree.Node{Line: e.line}, line: e.line})
		}
	}
	return doc, nil
}

// mergeKey is YAML's way to take over the keys of another map.
const mergeKey = "<<"

// proseKeys hold sentences, in which # and brackets are only text.
var proseKeys = []string{"description", "when_to_use", "prompt"}

// An entry is a top-level key with the lines that belong to it. The first of them is what follows the colon.
type entry struct {
	key   string
	lines []string
	line  int
}

// A reader fills in one Doc.
type reader struct {
	doc   *Doc
	whole block
	// parseWhole reads the front matter as one document, once.
	parseWhole func() ([]yamltree.Field, error)
}

func (r *reader) splitAtKeys(known []string) []entry {
	var entries []entry
	lines := strings.Split(r.whole.text, "\n")
	for i := 0; i < len(lines); i++ {
		number := r.whole.line + i
		key, value, isKey := cutKey(lines[i])
		switch {
		case isKey:
			e := entry{key: canonical(key, known), lines: []string{value}, line: number}
			if slices.Contains(proseKeys, e.key) {
				more := runOnText(lines[i+1:], known)
				if len(more) > 0 {
					r.doc.warn(number, "%s runs on without indentation; read it up to the next known key", e.key)
				}
				e.lines = append(e.lines, more...)
				i += len(more)
			}
			entries = append(entries, e)
		case len(entries) > 0:
			last := &entries[len(entries)-1]
			last.lines = append(last.lines, lines[i])
		case skipComments(lines[i]+"\n") != "":
			r.doc.warn(number, "this belongs to no key; ignored it")
		}
	}
	return entries
}

// cutKey reads the top-level key that a line starts with. It is one word, which may be quoted.
func cutKey(line string) (key, value string, ok bool) {
	key, value, ok = strings.Cut(line, ":")
	key = strings.TrimRight(key, " ")
	if len(key) > 2 && (key[0] == '"' || key[0] == '\'') && key[len(key)-1] == key[0] {
		key = key[1 : len(key)-1]
	}
	isOdd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.$/", r)
	}
	return key, value, ok && (key == mergeKey || key != "" && key[0] != '-' && !strings.ContainsFunc(key, isOdd))
}

// runOnText returns the lines before the next known key if they are prose, as the examples in a description are.
// They are prose if one of them is neither indented, nor a key, nor part of a list.
func runOnText(lines, known []string) []string {
	isProse := false
	end := 0
	for ; end < len(lines); end++ {
		line := lines[end]
		key, _, isKey := cutKey(line)
		if isKey && (slices.Contains(known, key) || slices.Contains(proseKeys, key)) {
			break
		}
		isProse = isProse || !isKey && line != "" && !strings.ContainsAny(line[:1], " #-]}")
	}
	if !isProse {
		return nil
	}
	return lines[:end]
}

// canonical returns the known spelling of key, or else key.
func canonical(key string, known []string) string {
	i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, key) })
	if i < 0 || slices.Contains(known, key) {
		return key
	}
	return known[i]
}

// read returns the value of one key.
func (r *reader) read(e entry) field {
	isProse := slices.Contains(proseKeys, e.key)
	firstLine := e.lines[0]
	below := slices.DeleteFunc(slices.Clone(e.lines[1:]), func(line string) bool { return strings.HasPrefix(line, "#") })
	raw := strings.TrimSpace(firstLine + "\n" + strings.Join(below, "\n"))
	asWritten := field{node: &yamltree.Node{Kind: yamltree.Scalar, Text: raw, Line: e.line}, line: e.line}

	// Plain text needs no library, which would refuse a colon in it, and cut prose off at a #.
	first, _ := utf8.DecodeRuneInString(raw)
	isOneLine := raw == strings.TrimSpace(firstLine)
	isPlain := isOneLine && unicode.IsLetter(first) && !strings.Contains(raw, "#") && !strings.EqualFold(raw, "null")
	if isPlain || isProse && raw != "" && !strings.ContainsRune(`"'|>&*`, first) {
		if isProse && strings.Contains(firstLine, ": ") {
			r.doc.warn(e.line, "%s holds a colon, so stricter readers need quotes around it", e.key)
		}
		return asWritten
	}

	node, err := r.parseValue(e)
	if err == nil {
		return field{node: node, raw: raw, line: e.line}
	}
	// One line that is no list, map or quotation is text that YAML would want in quotes, such as a bare *.
	asWritten.broken = !isProse && (!isOneLine || strings.ContainsRune(`[{"'`, first) || first == '*' && raw != "*")
	switch {
	case asWritten.broken:
		r.doc.warn(e.line, "cannot read %s: %v", e.key, err)
	case isProse:
		r.doc.warn(e.line, "%s is not valid YAML; read it as it is written", e.key)
	default:
		asWritten.node.Text, _, _ = strings.Cut(raw, " #") // a comment must not pass for more items
	}
	return asWritten
}

// parseValue has the library read e alone. If that fails it tries the whole front matter, in which e may refer to an anchor.
func (r *reader) parseValue(e entry) (*yamltree.Node, error) {
	fields, err := block{text: "key: " + strings.Join(e.lines, "\n"), line: e.line}.parse()
	if err == nil && len(fields) == 1 {
		return fields[0].Value, nil
	}
	all, wholeErr := r.parseWhole()
	for _, f := range all {
		if f.Line == e.line {
			return f.Value, nil
		}
	}
	if wholeErr != nil && strings.Contains(e.lines[0], "*") {
		return nil, wholeErr
	}
	if err == nil {
		err = errors.New("check its indentation")
	}
	return nil, err
}

// merge adds the keys that a merge key brings in.
func (r *reader) merge(e entry, known []string) {
	all, err := r.parseWhole()
	for _, f := range all {
		key := canonical(f.Key, known)
		if f.Line < e.line+len(e.lines) && !r.doc.Has(key) {
			r.doc.set(key, field{node: f.Value, line: f.Line})
		}
	}
	if err != nil {
		r.doc.set(e.key, r.read(e))
	}
}

// parse has the library read b as a map.
func (b block) parse() ([]yamltree.Field, error) {
	// With the lines above it left blank, the library counts lines as the file does.
	node, err := yamltree.Parse("", strings.Repeat("\n", b.line-1)+b.text+"\n")
	if fault, ok := errors.AsType[*yamltree.Error](err); ok {
		return nil, errors.New(text.OneLine(fault.Message))
	}
	if err != nil {
		return nil, err
	}
	return node.Fields, nil
}
