package frontmatter

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const mergeKey = "<<"

var (
	// proseKeys hold sentences, in which # and brackets are only text.
	proseKeys = []string{"description", "when_to_use", "prompt"}
	// dialogueKeys look like keys, and are how the examples in a description start their lines.
	dialogueKeys = []string{"Context", "Example", "Examples", "user", "User", "assistant", "Assistant"}
	// closedQuote matches text that starts with a whole quoted string.
	closedQuote = regexp.MustCompile(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'(?:[^']|$))`)
)

// An entry is a top-level key with its lines. The first of them is what follows the colon.
type entry struct {
	key   string
	lines []line
	known bool
	// guessed says that the key was in the wrong case or place, so it overrides no other.
	guessed bool
}

func (e entry) line() int { return e.lines[0].number }

func (e entry) isProse() bool { return slices.Contains(proseKeys, e.key) }

// splitEntries divides lines, of which the first is not filler, at the top-level keys.
func (r *reader) splitEntries(lines []line) []entry {
	margin := lines[0].indent
	for i := range lines {
		lines[i].indent = max(0, lines[i].indent-margin)
	}
	var entries []entry
	runningOn := false
	for i, l := range lines {
		e, isKey := r.startEntry(l)
		if isKey && l.indent > 0 {
			// Lost in the text above it, a key such as tools would silently restrict nothing.
			isKey = e.known && !e.guessed && (len(entries) == 0 || entries[len(entries)-1].cannotNest())
			if isKey {
				e.guessed = true
				r.warn(l.number, "%s is indented; read it as a key of its own", e.key)
			}
		}
		switch {
		case isKey && (e.known || !runningOn):
			entries = append(entries, e)
			runningOn = e.isProse() && r.runsOn(e, lines[i+1:])
			if runningOn {
				r.warn(l.number, "%s runs on without indentation; read it up to the next known key", e.key)
			}
		case len(entries) > 0:
			last := &entries[len(entries)-1]
			last.lines = append(last.lines, l)
		case !l.isFiller():
			r.warn(l.number, "this belongs to no key; ignored it")
		}
	}
	return entries
}

// startEntry reads the key that a line starts with, whatever its indentation.
func (r *reader) startEntry(l line) (entry, bool) {
	written, value, found := strings.Cut(l.text, ":")
	isItem := strings.HasPrefix(written, "- ") || strings.HasPrefix(written, "-\t")
	// A known key needs no space after its colon.
	endsKey := value == "" || startsWith(value, " \t") || slices.Contains(r.known, written)
	written = strings.TrimSpace(written)
	if isQuoted(written) {
		written = written[1 : len(written)-1]
	}
	if !found || isItem || !endsKey || !looksLikeKey(written) {
		return entry{}, false
	}
	key, known := r.canonical(written)
	first := line{text: strings.TrimSpace(value), number: l.number}
	return entry{key: key, lines: []line{first}, known: known, guessed: key != written}, true
}

// looksLikeKey tells a key of up to three words from the start of a sentence.
func looksLikeKey(s string) bool {
	if s == "" || strings.Count(s, " ") > 2 {
		return false
	}
	return s == mergeKey || !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.$/ ", r)
	})
}

// canonical returns the known spelling of key, if there is one.
func (r *reader) canonical(key string) (spelling string, known bool) {
	if key == "description" || slices.Contains(r.known, key) {
		return key, true
	}
	i := slices.IndexFunc(r.known, func(k string) bool { return strings.EqualFold(k, key) })
	if i < 0 || slices.Contains(dialogueKeys, key) {
		return key, false
	}
	return r.known[i], true
}

// cannotNest reports whether e has a value on its first line that no key can be nested in.
func (e entry) cannotNest() bool {
	first := e.lines[0].text
	if startsWith(first, quotes) {
		return len(e.lines) == 1 && isQuoted(first)
	}
	return first != "" && !startsWith(first, "|>[{&!#")
}

// runsOn reports whether the lines up to the next known key are more text of e, and not keys
// that the caller has no use for.
func (r *reader) runsOn(e entry, below []line) bool {
	afterKey := false
	for i, l := range below {
		if l.isFiller() || l.indent > 0 {
			continue
		}
		next, isKey := r.startEntry(l)
		// The list or map of an unknown key need not be indented.
		inOtherValue := afterKey && startsWith(l.text, "-]}")
		switch {
		case next.known, next.isProse():
			return false
		case slices.Contains(dialogueKeys, next.key), !isKey && !inOtherValue:
			return true
		case !afterKey && startsWith(e.lines[0].text, quotes):
			if !closedQuote.MatchString(join(e.lines) + join(below[:i])) {
				return true
			}
		}
		afterKey = true
	}
	return false
}

const quotes = `"'`

func isQuoted(s string) bool { return len(s) > 1 && startsWith(s, quotes) && s[len(s)-1] == s[0] }

// startsWith reports whether the first byte of s is one of chars.
func startsWith(s, chars string) bool { return s != "" && strings.IndexByte(chars, s[0]) >= 0 }
