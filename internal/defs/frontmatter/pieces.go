package frontmatter

import (
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/defs/yamltree"
)

// piece is a top-level key with its lines. The first of them is what follows the colon.
type piece struct {
	key   string
	lines []line
	// guessed says that the key was in the wrong case or place, so it overrides no other.
	guessed bool
}

func (c piece) line() int { return c.lines[0].number }

// isProse reports whether a key holds sentences, in which # and brackets are only text.
func isProse(key string) bool { return key == "description" || key == "when_to_use" || key == "prompt" }

// isDialogue reports whether an apparent key is how examples in descriptions start their lines.
func isDialogue(key string) bool {
	return slices.Contains([]string{"Context", "Example", "Examples", "user", "User", "assistant", "Assistant"}, key)
}

// canonical returns the known spelling of key, if there is one.
func (p *parser) canonical(key string) (string, bool) {
	if key == "description" || slices.Contains(p.known, key) {
		return key, true
	}
	if i := slices.IndexFunc(p.known, func(k string) bool { return strings.EqualFold(k, key) }); i >= 0 && !isDialogue(key) {
		return p.known[i], true
	}
	return key, false
}

// topKey reads the key that a line starts with, whatever its indentation.
func (p *parser) topKey(l line) (c piece, known, ok bool) {
	written, rest, ok := cutKey(l.text)
	if before, after, found := strings.Cut(l.text, ":"); found && slices.Contains(p.known, before) {
		written, rest, ok = before, strings.TrimSpace(after), true // also without a space after the colon
	}
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.$/ ", r)
	}
	if !ok || written != "<<" && (strings.ContainsFunc(written, odd) || strings.Count(written, " ") > 2) {
		return piece{}, false, false
	}
	key, known := p.canonical(written)
	return piece{key: key, lines: []line{{text: rest, number: l.number}}, guessed: key != written}, known, true
}

// cut divides the block at its top-level keys.
func (p *parser) cut(lines []line) []piece {
	var pieces []piece
	lines = content(lines)
	if len(lines) == 0 {
		return nil
	}
	margin, runOn, judged := lines[0].indent, false, 0
	for i, l := range lines {
		l.indent = max(0, l.indent-margin)
		c, known, ok := p.topKey(l)
		if ok && l.indent > 0 {
			// Lost in the text above it, a key such as tools would silently restrict nothing.
			if ok = known && !c.guessed && (len(pieces) == 0 || takesNoKeys(pieces[len(pieces)-1])); ok {
				c.guessed = true
				p.warn(l.number, "%s is indented; read it as a key of its own", c.key)
			}
		}
		switch {
		case ok && (known || !runOn):
			pieces, runOn = append(pieces, c), false
			if isProse(c.key) && i >= judged {
				var n int
				if runOn, n = p.runsOn(c, lines[i+1:], margin); runOn {
					p.warn(l.number, "%s runs on without indentation; read it up to the next known key", c.key)
				}
				judged = i + n
			}
		case len(pieces) > 0:
			last := &pieces[len(pieces)-1]
			last.lines = append(last.lines, l)
		case !l.filler():
			p.warn(l.number, "this belongs to no key; ignored it")
		}
	}
	return pieces
}

// takesNoKeys reports whether c has a value on its first line that nothing can be nested in.
func takesNoKeys(c piece) bool {
	first := c.lines[0].text
	if startsWith(first, `"'`) {
		return len(c.lines) == 1 && len(first) > 1 && first[len(first)-1] == first[0]
	}
	return first != "" && !startsWith(first, "|>[{&!#")
}

// runsOn reports whether the lines up to the next known key are more text of c, rather than
// keys that the caller has no use for, and how many it looked at.
func (p *parser) runsOn(c piece, below []line, margin int) (runOn bool, n int) {
	own := true
	for i, l := range below {
		if l.filler() || l.indent > margin {
			continue
		}
		next, known, ok := p.topKey(l)
		switch {
		case known:
			return false, i
		case ok && isDialogue(next.key), !ok && (own || !startsWith(l.text, "-]}")):
			return true, 0
		case own && startsWith(c.lines[0].text, `"'`):
			if _, _, closed := unquote(join(append(c.lines[:1:1], below[:i]...))); !closed {
				return true, 0
			}
		}
		own = false
	}
	return false, len(below)
}

// prose reads a value as text, whatever it holds.
func (p *parser) prose(c piece) *yamltree.Node {
	lines := c.lines
	for len(lines) > 1 && lines[len(lines)-1].filler() && lines[len(lines)-1].indent == 0 {
		lines = lines[:len(lines)-1]
	}
	for len(lines) > 1 && lines[0].text == "" {
		lines = lines[1:]
	}
	first := lines[0].text
	switch {
	case len(lines) == 1 && isNull(first):
		return &yamltree.Node{Line: c.line()}
	case isBlockHeader(first):
		return scalar(blockScalar(lines), c.line())
	case startsWith(first, `"'`):
		if s, rest, ok := unquote(join(lines)); ok && onlyComments(rest) {
			return scalar(s, c.line())
		}
		p.warn(c.line(), "the quotes of %s do not enclose it; read them as text", c.key)
	case strings.Contains(first, ": "):
		p.warn(c.line(), "%s holds a colon, so stricter readers need quotes around it", c.key)
	}
	return scalar(fold(lines), c.line())
}
