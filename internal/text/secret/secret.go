// Package secret recognizes keys and passwords, and keeps them out of text.
package secret

import (
	"io"
	"slices"
	"strings"
)

// Mark stands where a secret was.
const Mark = "[secret hidden by muster]"

// minLength leaves alone the placeholders that local servers take for a key, such as
// "ollama": hiding so common a word would garble the project's files.
const minLength = 8

// Usable returns the secrets that are worth hiding, once each, and longest first in case one holds another.
func Usable(secrets []string) []string {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return len(s) < minLength || strings.Contains(Mark, s) })
	slices.Sort(secrets)
	secrets = slices.Compact(secrets)
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

// Redactor returns a function that replaces each of secrets by [Mark]. It is safe for concurrent use.
func Redactor(secrets []string) func(string) string { return newIndex(secrets).redact }

// An index finds any number of secrets in one pass over a text.
type index struct {
	// byStart has the secrets by their first minLength bytes, longest first.
	byStart map[string][]string
	// firstPairs rules out most places in a text without a look at the map.
	firstPairs [1 << 16]bool
}

func newIndex(secrets []string) *index {
	x := &index{byStart: map[string][]string{}}
	for _, s := range Usable(secrets) {
		x.byStart[s[:minLength]] = append(x.byStart[s[:minLength]], s)
		x.firstPairs[firstPair(s)] = true
	}
	return x
}

func firstPair(s string) uint16 { return uint16(s[0])<<8 | uint16(s[1]) }

// candidates returns the secrets that begin as s does.
func (x *index) candidates(s string) []string {
	if len(s) < minLength || !x.firstPairs[firstPair(s)] {
		return nil
	}
	return x.byStart[s[:minLength]]
}

// secretAt returns the longest secret with which s begins, or "".
func (x *index) secretAt(s string) string {
	for _, secret := range x.candidates(s) {
		if strings.HasPrefix(s, secret) {
			return secret
		}
	}
	return ""
}

// redact gives secrets that overlap one mark, so that no piece of either is left.
func (x *index) redact(s string) string {
	if len(x.byStart) == 0 {
		return s
	}
	var b strings.Builder
	done := 0
	for at := range len(s) {
		secret := x.secretAt(s[at:])
		if secret == "" {
			continue
		}
		if at >= done {
			b.WriteString(s[done:at])
			b.WriteString(Mark)
		}
		done = max(done, at+len(secret))
	}
	if done == 0 {
		return s
	}
	return b.String() + s[done:]
}

// NewWriter returns a writer that replaces each of secrets by [Mark], even one that comes in
// pieces. It holds back what may be the start of one until the next write or Close. Close does not close w.
func NewWriter(w io.Writer, secrets []string) io.WriteCloser {
	secrets = Usable(secrets)
	return &writer{out: w, secrets: secrets, index: newIndex(secrets)}
}

type writer struct {
	out     io.Writer
	secrets []string
	index   *index
	held    string
}

func (w *writer) Write(p []byte) (int, error) {
	if len(w.secrets) == 0 {
		return w.out.Write(p)
	}
	w.held += string(p)
	cut := w.safeEnd()
	_, err := io.WriteString(w.out, w.index.redact(w.held[:cut]))
	w.held = w.held[cut:]
	return len(p), err
}

// safeEnd returns how much of the held text can be written without cutting through a secret,
// or through what may be the start of one.
func (w *writer) safeEnd() int {
	cut := len(w.held)
	longest := len(w.secrets[0])
	for start := len(w.held) - 1; start >= 0 && start > cut-longest; start-- {
		rest := w.held[start:]
		candidates := w.index.candidates(rest)
		if len(rest) < minLength {
			candidates = w.secrets
		}
		for _, secret := range candidates {
			n := min(len(rest), len(secret))
			crossesCut := start+len(secret) > cut
			if crossesCut && rest[:n] == secret[:n] {
				cut = start
			}
		}
	}
	// Endless output of a secret that overlaps itself must not be held for ever.
	const most = 1 << 16
	if len(w.held)-cut > most {
		return len(w.held)
	}
	return cut
}

func (w *writer) Close() error {
	if w.held == "" {
		return nil
	}
	_, err := io.WriteString(w.out, w.index.redact(w.held))
	w.held = ""
	return err
}
