// Package instructions finds what a project tells coding agents in AGENTS.md, CLAUDE.md and .claude/rules.
package instructions

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/text"
)

const (
	// maxSize is the most that every request should carry; other tools stop at the same size.
	maxSize = 32 << 10
	// maxHops bounds a chain of imports, as the tool that introduced them does.
	maxHops = 4
)

// Project is what applies to a whole project.
type Project struct {
	// Text is for every agent.
	Text string
	// Rules apply to some files only. [Nested] hands them out.
	Rules []Rule
	// Notices say what was left out.
	Notices []string
}

// Load returns the instructions of the folders from the top of dir's repository down to dir.
// hides, if set, reports whether the file at a slash path from dir is private.
func Load(dir string, hides func(rel string, isDir bool) bool) Project {
	folders := ondisk.Ancestors(dir)
	l := loader{top: folders[len(folders)-1], project: dir, hides: hides, seen: map[string]bool{}}
	var parts []string
	for _, folder := range slices.Backward(folders) {
		parts = append(parts, l.folder(folder)...)
	}
	all := l.join(parts)
	return Project{Text: all, Rules: l.rules, Notices: l.notices}
}

// Nested hands out the instructions of a project's subfolders, and the rules for its files, each once.
// The zero value is ready, and is safe for concurrent use.
type Nested struct {
	// Hides is as for [Load].
	Hides func(rel string, isDir bool) bool
	// Rules are the project's. Nested does not write to the slice.
	Rules []Rule

	mu      sync.Mutex
	visited map[string]bool
	waiting []Rule // those that have not been handed out
}

// Forget hands everything out anew, as for a new conversation.
func (n *Nested) Forget() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.visited = nil
}

// Enter returns the instructions that apply to rel, a file or folder below root, and that
// were not handed out before. Those of root itself are left to [Load].
func (n *Nested) Enter(root, rel string) (string, []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.visited == nil {
		n.visited = map[string]bool{}
		n.waiting = n.Rules
	}
	l := loader{top: root, project: root, hides: n.Hides}
	var parts []string
	folder := ""
	for name := range strings.SplitSeq(filepath.ToSlash(rel), "/") {
		folder = filepath.Join(folder, name)
		if n.visited[folder] || folder == "." {
			continue
		}
		if info, err := os.Stat(filepath.Join(root, folder)); err != nil || !info.IsDir() {
			break
		}
		n.visited[folder] = true
		l.seen = map[string]bool{}
		own := l.join(l.folder(filepath.Join(root, folder)))
		if own != "" {
			heading := fmt.Sprintf("# Instructions for the folder %s (they win over those of the folders above it)", filepath.ToSlash(folder))
			parts = append(parts, heading+"\n"+own)
		}
	}
	var waiting []Rule
	for _, rule := range slices.Concat(n.waiting, l.rules) {
		if rule.covers(filepath.ToSlash(rel)) {
			parts = append(parts, rule.String())
		} else {
			waiting = append(waiting, rule)
		}
	}
	n.waiting = waiting
	return strings.Join(parts, "\n\n"), l.notices
}

type loader struct {
	top     string
	project string
	hides   func(rel string, isDir bool) bool
	seen    map[string]bool // by text: one file is often a link to, or a copy of, the other
	// mentioned has the files that sentences import. They come last, so that a large one pushes no instruction out.
	mentioned []string
	rules     []Rule
	notices   []string
}

// folder returns the texts of the instruction files in dir, with "" for one that is missing.
func (l *loader) folder(dir string) []string {
	agents := l.file(filepath.Join(dir, "AGENTS.override.md"), 0)
	if agents == "" {
		agents = l.file(filepath.Join(dir, "AGENTS.md"), 0)
	}
	parts := []string{agents, l.file(filepath.Join(dir, "CLAUDE.md"), 0), l.file(filepath.Join(dir, ".claude", "CLAUDE.md"), 0)}
	return append(parts, l.ruleFiles(dir)...)
}

// join returns parts and the files that they mention as one text.
func (l *loader) join(parts []string) string {
	parts = append(parts, l.mentioned...)
	l.mentioned = nil
	all := strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n\n")
	if len(all) > maxSize {
		l.notices = append(l.notices, fmt.Sprintf("agents see only the first %d KiB of the project's instructions; move the rest into skills", maxSize>>10))
	}
	return text.Clip(all, maxSize)
}

// file returns a file's text with its imports, or "" if it is missing or was included before.
func (l *loader) file(path string, hops int) string {
	return l.withImports(path, l.unseen(path), hops)
}

// unseen returns a file's text, or "" if it is missing or was included before.
func (l *loader) unseen(path string) string {
	source, err := l.read(path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			l.leaveOut(err)
		}
		return ""
	}
	source = strings.TrimSpace(source)
	if l.seen[source] {
		return ""
	}
	l.seen[source] = true
	return source
}

func (l *loader) leaveOut(why error) {
	l.notices = append(l.notices, fmt.Sprintf("left out of the project's instructions: %v", why))
}

// fromTop returns the slash path of a file or folder from the top of the repository.
func (l *loader) fromTop(path string) string {
	rel, _ := filepath.Rel(l.top, path) // both are absolute
	return filepath.ToSlash(rel)
}

// read refuses a link or import that leaves the repository: a cloned project must not be
// able to send the user's other files to a model.
func (l *loader) read(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	top, err := filepath.EvalSymlinks(l.top)
	if err != nil {
		return "", err
	}
	if rel, err := filepath.Rel(top, resolved); err != nil || !filepath.IsLocal(rel) {
		return "", fmt.Errorf("%s is outside the project; copy it in", path)
	}
	rel, _ := filepath.Rel(ondisk.Resolve(l.project), resolved) // both lie in top
	if l.hides != nil && l.hides(filepath.ToSlash(rel), false) {
		return "", fmt.Errorf("%s is private; a line that starts with ! in sandbox.hide shows a file again", path)
	}
	return textfile.Read(path)
}
