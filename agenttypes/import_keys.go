package agenttypes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/pathglob"
	"github.com/muster/muster/internal/text"
)

// findMisspeltKeys notes the unknown keys that are near to one which muster reads. Other tools'
// files have many keys of their own, so there the likeness must be closer.
func (f *agentFile) findMisspeltKeys() {
	for _, key := range f.doc.Keys() {
		meant := text.Closest(key, agentKeys)
		if meant == "" || slices.Contains(agentKeys, key) || slices.Contains(unusedKeys, meant) || slices.Contains(programKeys, meant) {
			continue
		}
		if !f.native && (f.doc.Has(meant) || !misspelt(key, agentKeys)) {
			continue
		}
		message := fmt.Sprintf("line %d: ignored %s; did you mean %s?", f.doc.Line(key), key, meant)
		f.warn("%s", message)
		f.mistakes = append(f.mistakes, message)
		if meant == "scope" && f.native && !f.doc.Has(meant) { // it must not work unfenced
			f.skip("line %d: unknown key %s; did you mean scope?", f.doc.Line(key), key)
		}
	}
}

// readScope skips a file whose scope cannot be read, since that must not become no limit.
func (f *agentFile) readScope() {
	if f.doc.Node("scope") == nil {
		return
	}
	scope := append([]string{}, pathglob.Rejoin(f.doc.List("scope"))...)
	// Files for other tools use the key for words such as "project".
	if !f.native && !slices.ContainsFunc(scope, looksLikePath) {
		f.warn("line %d: ignored scope, which names no path; write a folder as docs/", f.doc.Line("scope"))
		return
	}
	if err := checkScope(scope); err != nil {
		f.skip("line %d: %v", f.doc.Line("scope"), err)
		return
	}
	f.t.Scope = scope
	f.setOrigin("scope", "scope")
}

func looksLikePath(s string) bool { return strings.ContainsAny(s, "/*.") && !strings.Contains(s, " ") }
