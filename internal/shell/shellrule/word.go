package shellrule

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// escapedInQuotes are the characters that a backslash escapes between double quotes.
const escapedInQuotes = "$`\"\\"

// wordOf returns w without quotes, with anyText or anyName for what the shell would expand.
// A tilde stays as it is, so that a rule can spell it.
func wordOf(w *syntax.Word) string {
	if w == nil {
		return ""
	}
	b := wordBuilder{brace: -1, bracket: -1}
	for _, part := range w.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if b.unquoted(part.Value) {
				return string(b.text)
			}
		case *syntax.SglQuoted:
			if before, _, escapes := strings.Cut(part.Value, `\`); escapes && part.Dollar {
				b.text = append(b.text, before+anyText...)
			} else {
				b.text = append(b.text, part.Value...)
			}
		case *syntax.DblQuoted:
			b.text = append(b.text, quoted(part.Parts)...)
		default:
			b.text = append(b.text, anyText...)
		}
	}
	return string(b.text)
}

type wordBuilder struct {
	text []byte
	// The offsets in text of the first unquoted { and [, or -1.
	brace, bracket int
	// list says that a comma or two dots have followed the brace.
	list bool
}

// unquoted adds s, and reports whether braces or brackets have made the rest of the word unknown.
func (b *wordBuilder) unquoted(s string) (done bool) {
	for i := 0; i < len(s); i++ {
		c := s[i]
		switch {
		case c == '\\' && i+1 < len(s):
			i++
			c = s[i]
		case c == '*' || c == '?':
			c = anyName[0]
		case c == '{' && b.brace < 0:
			b.brace = len(b.text)
		case c == '[' && b.bracket < 0:
			b.bracket = len(b.text)
		case b.brace >= 0 && (c == ',' || strings.HasPrefix(s[i:], "..")):
			b.list = true
		case c == '}' && b.list, c == ']' && b.bracket >= 0:
			// The expansion begins at the earlier of the two that are set.
			start := min(b.brace, b.bracket)
			if start < 0 {
				start = max(b.brace, b.bracket)
			}
			b.text = append(b.text[:start], anyText...)
			return true
		}
		b.text = append(b.text, c)
	}
	return false
}

// quoted returns the text between double quotes, or of a here-document.
func quoted(parts []syntax.WordPart) string {
	var text []byte
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			text = append(text, anyText...)
			continue
		}
		s := lit.Value
		for i := 0; i < len(s); i++ {
			if s[i] == '\\' && i+1 < len(s) && strings.IndexByte(escapedInQuotes, s[i+1]) >= 0 {
				i++
			}
			text = append(text, s[i])
		}
	}
	return string(text)
}

func assignOf(a *syntax.Assign) string {
	switch {
	case a.Name == nil:
		return wordOf(a.Value)
	case a.Naked:
		return a.Name.Value
	case a.Array != nil || a.Index != nil:
		return a.Name.Value + "=" + anyText
	case a.Append:
		return a.Name.Value + "+=" + wordOf(a.Value)
	}
	return a.Name.Value + "=" + wordOf(a.Value)
}
