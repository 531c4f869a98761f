package shellrule

import (
	"slices"
	"strings"
)

// Words are strings without their quotes, in which bytes that valid input never holds have a meaning.
const (
	// separator stands between the words of a command.
	separator = "\x00"
	// anyText is a rule's wildcard, or a part of a line's word that is known only when it runs.
	anyText = "\xff"
	// anyName is a glob in a line's word: any text without a slash.
	anyName = "\xfe"
)

func join(words []string) string { return strings.Join(words, separator) }

// known returns the start of s that is the same however the line runs.
func known(s string) string {
	s, _, _ = strings.Cut(s, anyText)
	s, _, _ = strings.Cut(s, anyName)
	return s
}

func literal(s string) bool { return known(s) == s }

// matchWords applies match to a command. A last word of only * also stands for no arguments.
func matchWords(match func(pattern, s string) bool, pattern, words []string) bool {
	s := join(words)
	if match(join(pattern), s) {
		return true
	}
	last := len(pattern) - 1
	return last > 0 && pattern[last] == anyText && match(join(pattern[:last]), s)
}

// covers reports whether pattern matches s whatever its unknown parts turn out to be.
func covers(pattern, s string) bool {
	if !literal(s) && !strings.HasSuffix(pattern, anyText) {
		return false
	}
	s = known(s)
	pieces := strings.Split(pattern, anyText)
	s, ok := strings.CutPrefix(s, pieces[0])
	if !ok {
		return false
	}
	if len(pieces) == 1 {
		return s == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		_, s, ok = strings.Cut(s, piece)
		if !ok {
			return false
		}
	}
	return strings.HasSuffix(s, pieces[len(pieces)-1])
}

// overlap reports whether pattern matches s for some value of its unknown parts. A quoted space
// counts as a word boundary, so that *DROP TABLE* finds an argument that holds those words.
func overlap(pattern, s string) bool {
	pattern = strings.ReplaceAll(pattern, separator, " ")
	// An unknown word may expand to no word at all, and take its separator with it.
	if strings.Contains(s, separator+anyText) {
		words := strings.Split(s, separator)
		present := slices.DeleteFunc(words, func(w string) bool { return w != "" && strings.Count(w, anyText) == len(w) })
		if overlap(pattern, strings.Join(present, " ")) {
			return true
		}
	}
	return wordsOverlap(pattern, strings.ReplaceAll(s, separator, " "))
}

// wordsOverlap is overlap for texts whose words are joined by spaces. It reads s byte by byte, and
// keeps track of every place in pattern that it may have reached.
func wordsOverlap(pattern, s string) bool {
	// at[p] says that what has been read of s can match pattern[:p].
	at := make([]bool, len(pattern)+1)
	next := make([]bool, len(pattern)+1)
	at[0] = true
	for i := 0; ; i++ {
		c := s[i:min(i+1, len(s))] // empty at the end
		// A wildcard in pattern may match nothing, and an unknown part of s may match many bytes.
		for p := range len(pattern) {
			if !at[p] {
				continue
			}
			unknownMatches := c == anyText || (c == anyName && pattern[p] != '/')
			if pattern[p] == anyText[0] || unknownMatches {
				at[p+1] = true
			}
		}
		if c == "" || !slices.Contains(at, true) {
			return at[len(pattern)]
		}
		if c == anyText || c == anyName {
			continue
		}
		clear(next)
		for p := range len(pattern) {
			if at[p] && pattern[p] == anyText[0] {
				next[p] = true
			}
			next[p+1] = at[p] && pattern[p] == c[0]
		}
		at, next = next, at
	}
}
