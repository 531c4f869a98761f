package items

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/muster/muster/internal/text"
)

// A project tells which names are its files. It reads each folder once, so a long list costs
// no system call for each line, and the answer is the same where names ignore case.
type project struct {
	root    *os.Root
	bases   []string // its absolute paths, as given and without links
	folders map[string]map[string]fs.FileMode
}

func openProject(dir string) (*project, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(abs)
	if err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	p := &project{root: root, bases: []string{abs}, folders: map[string]map[string]fs.FileMode{}}
	if resolved, err := filepath.EvalSymlinks(abs); err == nil {
		p.bases = append(p.bases, resolved)
	}
	return p, nil
}

// kind returns the type of what lies at a slash path. It follows no links and never enters .git.
func (p *project) kind(file string) (mode fs.FileMode, found bool) {
	dir := "."
	for name := range strings.SplitSeq(file, "/") {
		if found && !mode.IsDir() || name == ".git" {
			return 0, false
		}
		mode, found = p.entries(dir)[name]
		if !found {
			return 0, false
		}
		dir = path.Join(dir, name)
	}
	return mode, found
}

func (p *project) entries(dir string) map[string]fs.FileMode {
	kinds, ok := p.folders[dir]
	if !ok {
		entries, _ := os.ReadDir(filepath.Join(p.bases[0], dir)) // an unreadable folder holds no items
		kinds = make(map[string]fs.FileMode, len(entries))
		for _, e := range entries {
			kinds[e.Name()] = e.Type()
		}
		p.folders[dir] = kinds
	}
	return kinds
}

func (p *project) isFile(file string) bool {
	mode, found := p.kind(file)
	return found && mode.IsRegular()
}

func (p *project) isFolder(dir string) bool {
	mode, found := p.kind(dir)
	return found && mode.IsDir()
}

// relative turns an absolute slash path inside the project into one that starts with "./".
func (p *project) relative(name string) string {
	for _, base := range p.bases {
		if rest, ok := strings.CutPrefix(name, filepath.ToSlash(base)); ok && (rest == "" || rest[0] == '/') {
			return "." + rest
		}
	}
	return name
}

// file returns the path of the project's file that s names, however it is spelled.
func (p *project) file(s string) (string, bool) {
	spellings := []string{s}
	s = trim(s)
	if s != spellings[0] {
		spellings = append(spellings, s)
	}
	n := len(s)
	isQuoted := n > 2 && s[0] == s[n-1] && strings.ContainsAny(s[:1], "\"'`")
	if isQuoted {
		spellings = append(spellings, trim(s[1:n-1]))
		// Git writes unusual names with the escapes of C.
		if unquoted, err := strconv.Unquote(s); err == nil {
			spellings = append(spellings, unquoted)
		}
	}
	if strings.Contains(s, "\x1b") { // as from grep --color=always
		spellings = append(spellings, text.Printable(s))
	}
	for _, s := range spellings {
		clean := path.Clean(p.relative(strings.ReplaceAll(s, `\`, "/")))
		// Systems differ in how they store accents.
		for _, file := range slices.Compact([]string{s, clean, norm.NFC.String(clean), norm.NFD.String(clean)}) {
			if p.isFile(file) {
				return file, true
			}
		}
	}
	return "", false
}

func (p *project) namesFile(s string) bool {
	_, ok := p.file(s)
	return ok
}

// trim removes padding, and the invisible marks that pasting and joining files leave behind.
func trim(s string) string {
	return strings.TrimSpace(strings.Trim(strings.TrimSpace(s), "\uFEFF\u200B"))
}
