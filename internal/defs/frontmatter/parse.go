package frontmatter

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/defs/yamltree"
)

// maxSize bounds the front matter, in bytes. The longest public description has under 6,000.
const maxSize = 64 << 10

// ErrNone reports a file without front matter.
var ErrNone = errors.New("no front matter; start the file with a block between two --- lines")

// Parse reads source, which is clean text with LF line ends. known lists the keys that the
// caller's formats define: they are recognised in any case, and only they end a description
// that runs on without indentation. Of two equal keys the later wins.
//
// Without front matter the error is [ErrNone], and Body is the whole text. Front matter that is
// unclosed or larger than 64 KiB is an error too. A value that the YAML library cannot read, or
// that is past the limits of [yamltree.Parse], is [Doc.Broken], with a warning.
func Parse(source string, known []string) (Doc, error) { return ParseOnly(source, known, nil) }

// ParseOnly is [Parse] for a caller that uses only the values of the wanted keys; nil is all of them.
// Other keys are present but may be empty, which saves the time that the library takes to read them.
func ParseOnly(source string, known, wanted []string) (Doc, error) {
	lines, body, err := cutBlock(source)
	if err != nil {
		return Doc{Body: body}, err
	}
	r := reader{doc: Doc{Body: body, fields: map[string]field{}}, known: known, wanted: wanted}
	lines = trimFiller(lines)
	if len(lines) == 0 {
		return r.doc, nil
	}

	// Keys in braces cannot be cut apart, and keys that refer to each other must be read together.
	inBraces := strings.HasPrefix(lines[0].text, "{")
	r.hasAliases = usesAliases(lines)
	if inBraces || r.hasAliases {
		r.whole, r.wholeErr = parseYAML(r.maskText(join(lines)), lines[0].number)
	}
	if !inBraces {
		r.readEntries(lines)
	} else if r.wholeErr != nil {
		return Doc{Body: body}, fmt.Errorf("line %d: cannot read the front matter: %w", lines[0].number, r.wholeErr)
	}
	// This adds the keys in braces, and those that a merge key (<<) brings in.
	for _, f := range r.whole {
		if key, _ := r.canonical(f.Key); !r.doc.Has(key) {
			r.set(key, field{node: f.Value, line: f.Line})
		}
	}
	return r.doc, nil
}

// A reader fills in one Doc.
type reader struct {
	doc        Doc
	known      []string
	wanted     []string
	hasAliases bool
	// whole is the front matter read as one document, where that is needed, and wholeErr why it failed.
	whole    []yamltree.Field
	wholeErr error
}

func (r *reader) warn(line int, format string, args ...any) {
	r.doc.Warnings = append(r.doc.Warnings, fmt.Sprintf("line %d: %s", line, fmt.Sprintf(format, args...)))
}

func (r *reader) set(key string, f field) {
	if !r.doc.Has(key) {
		r.doc.keys = append(r.doc.keys, key)
	}
	r.doc.fields[key] = f
}

// readEntries reads the front matter key by key.
func (r *reader) readEntries(lines []line) {
	for _, e := range r.splitEntries(lines) {
		if r.doc.Has(e.key) && e.guessed {
			r.warn(e.line(), "%s is already set; ignored this one", e.key)
			continue
		}
		if r.doc.Has(e.key) {
			r.warn(e.line(), "%s is set twice; used this one", e.key)
		}
		if e.key != mergeKey || r.whole == nil {
			r.set(e.key, r.readField(e))
		}
	}
}

// A line is one line of front matter. Its text has no indentation, in which a tab counts as two spaces.
type line struct {
	text           string
	indent, number int
}

// isFiller reports whether l is blank or a comment.
func (l line) isFiller() bool { return l.text == "" || l.text[0] == '#' }

// trimFiller drops the blank lines and comments at the start of lines.
func trimFiller(lines []line) []line {
	for len(lines) > 0 && lines[0].isFiller() {
		lines = lines[1:]
	}
	return lines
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

// unopened matches a file that starts with the fields of a front matter but no opening line.
var unopened = regexp.MustCompile(`\A(?:name|description): (?s:.*?)\n--- *(?:\n|\z)`)

// cutBlock divides source into the lines between the two --- lines, and the body.
func cutBlock(source string) (lines []line, body string, err error) {
	top := strings.TrimLeft(source, " \t\n\ufeff")
	for strings.HasPrefix(top, "<!--") { // a licence, or a linter's switch
		_, top, _ = strings.Cut(top, "-->")
		top = strings.TrimLeft(top, " \t\n")
	}
	first, rest, _ := strings.Cut(top, "\n")
	if strings.TrimSpace(first) != "---" {
		if unopened.MatchString(top[:min(len(top), maxSize)]) {
			return nil, "", errors.New("the front matter must open with a --- line at the top of the file")
		}
		return nil, strings.TrimLeft(source, "\n"), ErrNone
	}
	opening := 1 + strings.Count(source[:len(source)-len(top)], "\n")
	size := 0
	for written := range strings.Lines(rest) {
		size += len(written)
		written = strings.TrimRight(written, " \t\r\n")
		if written == "---" {
			return lines, strings.TrimLeft(rest[size:], "\n"), nil
		}
		if size > maxSize {
			return nil, "", fmt.Errorf("the front matter is not closed within the limit of %d KiB; shorten it, and end it with a --- line", maxSize>>10)
		}
		text := strings.TrimLeft(written, " \t")
		margin := written[:len(written)-len(text)]
		lines = append(lines, line{text: text, indent: len(margin) + strings.Count(margin, "\t"), number: opening + 1 + len(lines)})
	}
	return nil, "", fmt.Errorf("the front matter that opens on line %d is not closed; end it with a --- line", opening)
}
