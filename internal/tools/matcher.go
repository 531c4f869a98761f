package tools

import (
	"bytes"
	"encoding/binary"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxNeedles bounds the passes over the text. Even that many beat the regexp engine.
const maxNeedles = 32

// A matcher is a regular expression with a prefilter. Go's engine is slow, so it sees only
// the lines that hold a needle: one of the strings that any match must contain. If there are
// no needles, an [automaton] picks the lines.
type matcher struct {
	re      *regexp.Regexp
	program *syntax.Prog // set if there are no needles
	needles []needle     // none if the expression promises no such strings
	fold    bool         // the needles are for text in lower case
}

func newMatcher(pattern string) (*matcher, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	m := &matcher{re: re}
	words := m.required(tree)
	if words == nil {
		m.program, err = syntax.Compile(tree.Simplify())
		return m, err
	}
	if m.fold {
		// The Kelvin sign and the long s are the only other runes that fold to ASCII.
		words = append(words, "\u212A", "\u017F")
	}
	for _, word := range words {
		if m.fold {
			word = string(lower(nil, []byte(word)))
		}
		m.needles = append(m.needles, newNeedle(word))
	}
	return m, nil
}

// required returns strings of which every match of re holds at least one, or nil.
func (m *matcher) required(re *syntax.Regexp) (words []string) {
	switch re.Op {
	case syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		m.fold = m.fold || fold
		// U+FFFD also matches invalid bytes, and only ASCII is put in lower case.
		unsure := func(r rune) bool { return r == utf8.RuneError || fold && r >= utf8.RuneSelf }
		for run := range strings.FieldsFuncSeq(string(re.Rune), unsure) {
			words = better(words, []string{run})
		}
	case syntax.OpCapture, syntax.OpPlus:
		return m.required(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return m.required(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			words = better(words, m.required(sub))
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			some := m.required(sub)
			words = append(words, some...)
			if some == nil || len(words) > maxNeedles {
				return nil
			}
		}
	}
	return words
}

// better returns the set whose shortest word is longer, and so rarer.
func better(a, b []string) []string {
	shortest := func(words []string) int {
		if words == nil {
			return 0
		}
		return len(slices.MinFunc(words, func(a, b string) int { return len(a) - len(b) }))
	}
	if shortest(b) > shortest(a) {
		return b
	}
	return a
}

// A needle is searched from its rarest byte on, because bytes.Index
// is fastest when the first byte of what it seeks seldom occurs.
type needle struct{ before, from []byte }

// commonBytes ranks the bytes of source code roughly, the most common last.
const commonBytes = "jqzwkyEATSR{}\"=:/_bvgh.,()xmpfudl0csoianr\tte "

func newNeedle(word string) needle {
	rarest := 0
	for i := range len(word) {
		if strings.IndexByte(commonBytes, word[i]) < strings.IndexByte(commonBytes, word[rarest]) {
			rarest = i
		}
	}
	return needle{before: []byte(word[:rarest]), from: []byte(word[rarest:])}
}

// index returns an offset inside the first occurrence that starts at or after at, or len(b).
func (n needle) index(b []byte, at int) int {
	at += len(n.before)
	for at < len(b) {
		i := bytes.Index(b[at:], n.from)
		if i < 0 {
			break
		}
		at += i
		if bytes.HasSuffix(b[:at], n.before) {
			return at
		}
		at++
	}
	return len(b)
}

// A cursor is a matcher with the scratch space of one goroutine.
type cursor struct {
	*matcher
	lowered   []byte
	next      []int // where each needle occurs next
	automaton *automaton
}

func newCursor(m *matcher) *cursor {
	if m.program == nil {
		return &cursor{matcher: m}
	}
	return &cursor{matcher: m, automaton: newAutomaton(m.program)}
}

// lines yields the offset and text of each line of chunk that matches.
func (c *cursor) lines(chunk []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		haystack := c.haystack(chunk)
		c.next = c.next[:0]
		for _, n := range c.needles {
			c.next = append(c.next, n.index(haystack, 0))
		}
		for at := 0; at < len(chunk); {
			hit := c.candidate(haystack, at)
			if hit == len(chunk) {
				return
			}
			start := at + bytes.LastIndexByte(chunk[at:hit], '\n') + 1
			line, _, _ := bytes.Cut(chunk[start:], newline)
			at = start + len(line) + 1
			line = bytes.TrimSuffix(line, []byte("\r"))
			if c.re.Match(line) && !yield(start, line) {
				return
			}
		}
	}
}

// haystack returns chunk in the form in which the needles are to be found in it.
func (c *cursor) haystack(chunk []byte) []byte {
	if !c.fold || c.needles == nil {
		return chunk
	}
	c.lowered = lower(c.lowered, chunk)
	return c.lowered
}

// mayMatch reports whether content has a needle, or whether there are none to go by.
func (c *cursor) mayMatch(content []byte) bool {
	haystack := c.haystack(content)
	return c.needles == nil || slices.ContainsFunc(c.needles, func(n needle) bool { return n.index(haystack, 0) < len(haystack) })
}

// candidate returns an offset in the first line from at on that may match, or len(haystack).
func (c *cursor) candidate(haystack []byte, at int) int {
	if c.automaton != nil {
		return c.automaton.index(haystack, at)
	}
	if c.needles == nil {
		return at
	}
	for i, n := range c.needles {
		if c.next[i] < at {
			c.next[i] = n.index(haystack, at)
		}
	}
	return slices.Min(c.next)
}

// lower copies src into dst with the bit for lower case set in every byte, eight at a time.
// That also makes some other bytes alike, which a prefilter may.
func lower(dst, src []byte) []byte {
	const caseBits = 0x2020202020202020
	dst = slices.Grow(dst[:0], len(src))[:len(src)]
	rest := dst
	for ; len(src) >= 8 && len(rest) >= 8; src, rest = src[8:], rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(src)|caseBits)
	}
	for i, c := range src {
		rest[i] = c | 0x20
	}
	return dst
}
