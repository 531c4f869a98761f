package repair

import "strings"

// markdown follows whether prose is inside code or a quotation.
type markdown struct {
	lineStart  bool
	blockQuote bool   // or an indented code block
	fence      string // that opened the code block
	span       string // that opened the inline code
}

func (m *markdown) quoting() bool { return m.blockQuote || m.fence != "" || m.span != "" }

// step takes in the start of text, and returns how many bytes that was.
func (m *markdown) step(text string) int {
	c := text[0]
	wasStart := m.lineStart
	isIndent := wasStart && (c == ' ' || c == '\t')
	m.lineStart = c == '\n' || isIndent
	switch c {
	case '\n':
		m.blockQuote = hasPrefix(text, "\n    ", "\n\t")
		m.span = ""
	case '>':
		m.blockQuote = m.blockQuote || wasStart
	case '`', '~':
		run := text[:len(text)-len(strings.TrimLeft(text, text[:1]))]
		switch {
		case m.fence != "":
			if wasStart && strings.HasPrefix(run, m.fence) {
				m.fence = ""
			}
		case len(run) >= 3 && m.span == "":
			m.fence = run
		case run == m.span:
			m.span = ""
		case c == '`' && m.span == "":
			m.span = run
		}
		return len(run)
	}
	return 1
}
