// Package text decodes text files as people save them, edits them without disturbing
// their other bytes, and tidies strings for display. It does no I/O of its own.
package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
)

const ellipsis = "…"

// Clip returns s if it fits in maxBytes. Otherwise it cuts s between runes and adds
// "…", all within maxBytes.
func Clip(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return s
	}
	if maxBytes < len(ellipsis) {
		return ""
	}
	return s[:RuneStart(s, maxBytes-len(ellipsis))] + ellipsis
}

// RuneStart returns the offset at which the rune that holds s[i] starts.
// For len(s), and within invalid UTF-8, it returns i.
func RuneStart(s string, i int) int {
	for j := i; j < len(s) && j >= 0 && j > i-utf8.UTFMax; j-- {
		if utf8.RuneStart(s[j]) {
			return j
		}
	}
	return i
}

// OneLine trims s and collapses each run of white space in it to one space.
func OneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// Printable makes s safe to show on a terminal. It removes escape sequences, control
// characters other than newline and tab, and bidirectional overrides, and replaces
// invalid UTF-8 with U+FFFD.
func Printable(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		s = s[size:]
		switch {
		case r == '\x1b':
			s = skipEscape(s)
		case r == '\u009b': // the short form of ESC [
			s = skipFinal(s, '?')
		case startsControlString(r):
			s = skipString(s)
		case r == '\n', r == '\t':
			b.WriteRune(r)
		case !unicode.IsControl(r) && !overridesDirection(r):
			b.WriteRune(r)
		}
	}
	return b.String()
}

// startsControlString reports whether r is DCS, SOS, OSC, PM or APC in ECMA-48.
func startsControlString(r rune) bool {
	return r == '\u0090' || r == '\u0098' || r >= '\u009d' && r <= '\u009f'
}

// overridesDirection reports whether r embeds, overrides or isolates a direction of writing.
func overridesDirection(r rune) bool {
	return r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// skipEscape drops what follows ESC in an ECMA-48 sequence.
func skipEscape(s string) string {
	switch {
	case s == "":
		return s
	case s[0] == '[':
		return skipFinal(s[1:], '?')
	case strings.IndexByte("]PX^_", s[0]) >= 0:
		return skipString(s[1:])
	}
	return skipFinal(s, '/')
}

// skipFinal drops parameter bytes, which run from space to last, and the final byte after them.
func skipFinal(s string, last byte) string {
	for s != "" && s[0] >= ' ' && s[0] <= last {
		s = s[1:]
	}
	if s != "" && s[0] > last && s[0] <= '~' {
		s = s[1:]
	}
	return s
}

// skipString drops a control string up to its terminator. A newline ends it too,
// so that an unterminated one cannot hide the rest of the text.
func skipString(s string) string {
	if i := strings.IndexAny(s, "\a\x1b\u009c\n"); i >= 0 {
		return s[i:]
	}
	return ""
}

// Closest returns the option that word is most likely a typo for, or "" if none is near.
// It ignores case, and of equally near options returns the first.
func Closest(word string, options []string) string {
	word = strings.ToLower(word)
	length := utf8.RuneCountInString(word)
	best := ""
	// One typo in three letters still leaves a word recognisable.
	bound := max(1, length/3) + 1
	for _, option := range options {
		optionLength := utf8.RuneCountInString(option)
		if max(length-optionLength, optionLength-length) >= bound {
			continue
		}
		// This counts insertions, deletions, substitutions and swaps.
		d := edlib.OSADamerauLevenshteinDistance(word, strings.ToLower(option))
		sharesALetter := d < max(length, optionLength)
		if d < bound && sharesALetter {
			best = option
			bound = d
		}
	}
	return best
}

// Fence puts s in a Markdown code block that nothing in s can close.
func Fence(s string) string {
	fence := "```"
	for strings.Contains(s, fence) {
		fence += fence
	}
	if s != "" && !strings.HasSuffix(s, "\n") {
		s += "\n"
	}
	return fence + "\n" + s + fence
}
