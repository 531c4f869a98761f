package skills

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/muster/muster/internal/defs/catalog"
	"github.com/muster/muster/internal/text"
)

// Match returns the skills with a trigger in text, by falling priority and then by name.
// Case and the amount of white space do not matter. A trigger matches whole words in scripts
// that have spaces, and anywhere in those that have none, such as Chinese, Japanese and Thai.
func (s *Set) Match(text string) []Skill {
	text = fold(text)
	var matched []Skill
	for _, skill := range s.skills {
		if !skill.Manual && slices.ContainsFunc(skill.phrases, func(p string) bool { return mentions(text, p) }) {
			matched = append(matched, skill)
		}
	}
	slices.SortFunc(matched, byPriority)
	return matched
}

// fold erases differences of case, width, composition, apostrophe and spacing.
func fold(s string) string {
	return text.OneLine(strings.ReplaceAll(cases.Fold().String(norm.NFKC.String(s)), "’", "'"))
}

// mentions reports whether text holds phrase as whole words.
func mentions(text, phrase string) bool {
	first, step := utf8.DecodeRuneInString(phrase)
	last, _ := utf8.DecodeLastRuneInString(phrase)
	for at := 0; ; at += step {
		i := strings.Index(text[at:], phrase)
		if i < 0 {
			return false
		}
		at += i
		rest := text[at+len(phrase):]
		before, _ := utf8.DecodeLastRuneInString(text[:at])
		after, _ := utf8.DecodeRuneInString(rest)
		// "c" is not in "c++" or "c#", but "c++" is in "c++20", and "issue" in "issue#3".
		goesOn := inWord(after) || strings.HasPrefix(rest, "++") || after == '#' && len(phrase) == 1
		startsWord := catalog.Unspaced(first) || !inWord(before)
		endsWord := !inWord(last) || !goesOn
		if startsWord && endsWord {
			return true
		}
	}
}

// inWord reports whether r continues a word in a script that has spaces.
func inWord(r rune) bool {
	if catalog.Unspaced(r) || unicode.Is(unicode.Variation_Selector, r) {
		return false
	}
	return r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
}
