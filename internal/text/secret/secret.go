// Package secret keeps known keys out of text.
package secret

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

// Mark stands where a secret was.
const Mark = "[secret hidden by muster]"

// minLength leaves alone the placeholders that local servers take for a key, such as
// "ollama": hiding so common a word would garble the project's files.
const minLength = 8

// Usable returns the secrets that are worth hiding, longest first in case one holds another.
func Usable(secrets []string) []string {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return len(s) < minLength })
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

// Redactor returns a function that replaces each of secrets by [Mark]. It is safe for concurrent use.
func Redactor(secrets []string) func(string) string {
	secrets = Usable(secrets)
	return func(s string) string {
		for _, secret := range secrets {
			s = strings.ReplaceAll(s, secret, Mark)
		}
		return s
	}
}

// NewWriter returns a writer that replaces each of secrets by [Mark], even one that comes in
// pieces. It holds back what may be the start of one until the next write or Close. Close does not close w.
func NewWriter(w io.Writer, secrets []string) io.WriteCloser {
	return &writer{out: w, secrets: Usable(secrets), redact: Redactor(secrets)}
}

type writer struct {
	out     io.Writer
	secrets []string
	redact  func(string) string
	held    []byte
}

func (w *writer) Write(p []byte) (int, error) {
	if len(w.secrets) == 0 {
		return w.out.Write(p)
	}
	w.held = append(w.held, p...)
	cut := w.safeEnd()
	_, err := io.WriteString(w.out, w.redact(string(w.held[:cut])))
	w.held = slices.Delete(w.held, 0, cut)
	return len(p), err
}

// safeEnd returns how much of the held text can be written without cutting through a secret,
// or through what may be the start of one.
func (w *writer) safeEnd() int {
	cut := len(w.held)
	longest := len(w.secrets[0])
	for start := len(w.held) - 1; start >= 0 && start > cut-longest; start-- {
		rest := w.held[start:]
		for _, secret := range w.secrets {
			n := min(len(rest), len(secret))
			crossesCut := start+len(secret) > cut
			if crossesCut && bytes.Equal(rest[:n], []byte(secret[:n])) {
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
	if len(w.held) == 0 {
		return nil
	}
	_, err := io.WriteString(w.out, w.redact(string(w.held)))
	w.held = nil
	return err
}
