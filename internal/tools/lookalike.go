package tools

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/linediff"
)

// plainRune returns the ASCII character that a model is likely to type for r, and what r is. That is "" for any other rune.
func plainRune(r rune) (plain rune, name string) {
	switch {
	case r == '\u00A0' || r == '\u202F':
		return ' ', "a no-break space"
	case r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r):
		return ' ', "a special space"
	case '‘' <= r && r <= '‛':
		return '\'', "a curly quote"
	case '“' <= r && r <= '‟':
		return '"', "a curly quote"
	case '‐' <= r && r <= '―' || r == '−':
		return '-', "a dash"
	}
	return r, ""
}

// fold gives texts that look alike one spelling.
func fold(s string) string {
	return strings.Map(func(r rune) rune {
		plain, _ := plainRune(r)
		return plain
	}, norm.NFC.String(s))
}

// firstCharacter returns the first rune of s with the marks that combine with it.
func firstCharacter(s string) string { return s[:max(1, norm.NFC.NextBoundaryInString(s, true))] }

func characters(s string) []string {
	var all []string
	for s != "" {
		c := firstCharacter(s)
		all = append(all, c)
		s = s[len(c):]
	}
	return all
}

// planLookalike is [planEdit] for an old_string that only looks like the file's text. What the edit
// leaves alone keeps the file's own characters. ok is false unless there is exactly one such place.
func planLookalike(doc string, in editArgs) (edits []text.Edit, summary string, ok bool) {
	found := occurrences(fold(doc), fold(in.Old), 2)
	if len(found) != 1 {
		return nil, "", false
	}
	start := 0
	for folded := 0; folded < found[0] && start < len(doc); {
		c := firstCharacter(doc[start:])
		start += len(c)
		folded += len(fold(c))
	}
	before := characters(in.Old)
	after := characters(in.New)
	starts := []int{start} // of each of those characters in doc
	for _, c := range before {
		at := starts[len(starts)-1]
		if at == len(doc) || fold(firstCharacter(doc[at:])) != fold(c) {
			return nil, "", false
		}
		starts = append(starts, at+len(firstCharacter(doc[at:])))
	}
	for _, h := range linediff.Hunks(before, after) {
		e := text.Edit{Start: starts[h.Start], End: starts[h.End], New: strings.Join(after[h.ReplStart:h.ReplEnd], "")}
		if doc[e.Start:e.End] != e.New {
			edits = append(edits, e)
		}
	}
	line := 1 + strings.Count(doc[:start], "\n")
	summary = fmt.Sprintf("at line %d, though old_string was not exact.%s", line, oddCharacter(doc[start:starts[len(before)]], in.Old))
	return edits, summary, len(edits) > 0
}

// oddCharacter names a character that is easily missed, and that only one of the file's text and the model's has. It is "" if there is none.
func oddCharacter(actual, typed string) string {
	if name := oddIn(actual, typed); name != "" {
		return " The file has " + name + " there."
	}
	if name := oddIn(typed, actual); name != "" {
		return " Your text has " + name + ", which the file does not have there."
	}
	return ""
}

func oddIn(s, other string) string {
	shared := map[rune]bool{}
	for _, r := range other {
		shared[r] = true
	}
	for _, r := range s {
		if r < utf8.RuneSelf || shared[r] {
			continue
		}
		_, name := plainRune(r)
		switch {
		case unicode.Is(unicode.Cf, r):
			name = "an invisible character"
		case unicode.Is(unicode.Mn, r):
			name = "a combining mark"
		}
		if name != "" {
			return fmt.Sprintf("%s (%U)", name, r)
		}
	}
	return ""
}
