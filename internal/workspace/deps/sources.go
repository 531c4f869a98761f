package deps

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"

	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/workspace/detect"
)

// includeFile, at the top of a repository, names in the syntax of .gitignore the ignored files that other checkouts need.
const includeFile = ".worktreeinclude"

// sources are the globs, from the top, of what slots get.
type sources struct {
	mu    sync.Mutex
	globs []string
	// found says that globs has those of the settings and the user's tree, and not only what Include added.
	found bool
}

// Include adds ignored paths of the user's, which every later [Provisioner.Provide] copies unless they
// are private. They are slash paths from the top, and may end in a slash.
func (p *Provisioner) Include(paths ...string) {
	p.sources.mu.Lock()
	defer p.sources.mu.Unlock()
	for _, name := range paths {
		p.sources.globs = append(p.sources.globs, escape(path.Clean(name)))
	}
}

// Provides reports whether slots get all of an ignored path of the user's, which is given as for [Provisioner.Include].
func (p *Provisioner) Provides(name string) bool {
	matches, _ := p.matches(context.Background()) // Provide reports the error
	return slices.ContainsFunc(matches, func(match string) bool { return inside(path.Clean(name), match) })
}

// matches returns the user's files and folders that slots are to get, in order.
func (p *Provisioner) matches(ctx context.Context) ([]string, error) {
	globs, err := p.globs(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(expand(p.spec.Top, globs), p.isPrivate), nil
}

func (p *Provisioner) isPrivate(name string) bool {
	return p.spec.Private != nil && p.spec.Private(join(p.spec.Top, name))
}

func (p *Provisioner) globs(ctx context.Context) ([]string, error) {
	s := &p.sources
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.found {
		configured, err := p.configured()
		if err != nil {
			return nil, err
		}
		included, err := p.included(ctx)
		if err != nil {
			return nil, err
		}
		s.globs = slices.Concat(s.globs, configured, escapeAll(included))
		s.found = true
	}
	return slices.Clone(s.globs), nil
}

// configured returns the globs that the [Spec]'s Copy stands for.
func (p *Provisioner) configured() ([]string, error) {
	globs, err := patterns(p.spec.Project, p.spec.Copy)
	if err != nil {
		return nil, err
	}
	if p.spec.Copy == nil {
		globs = escapeAll(detect.Dir(p.spec.Project).Copy)
	}
	for i, glob := range globs {
		globs[i] = path.Join(escape(p.prefix), glob)
	}
	if p.spec.Copy == nil || len(p.spec.Copy) > 0 {
		globs = append(globs, escapeAll(detect.Hoisted(p.spec.Top, p.prefix))...)
	}
	return globs, nil
}

// included returns the outermost ignored paths that includeFile matches. It does not look inside dependency folders.
func (p *Provisioner) included(ctx context.Context) ([]string, error) {
	rules, _ := textfile.Read(join(p.spec.Top, includeFile)) // most projects have none
	if strings.TrimSpace(rules) == "" {
		return nil, nil
	}
	ignored, err := p.spec.Ignored(ctx, p.spec.Top)
	if err != nil {
		return nil, err
	}
	matcher := gitignore.New("")
	matcher.AddPatterns([]byte(rules), "")
	var names []string
	visit := func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // what cannot be read cannot be copied
		}
		matched := matcher.MatchPath(name, entry.IsDir())
		if matched {
			names = append(names, name)
		}
		if entry.IsDir() && (matched || isGit(entry.Name()) || kindOf(join(p.spec.Top, name)) != "") {
			return fs.SkipDir
		}
		return ctx.Err()
	}
	for _, name := range ignored {
		if err := fs.WalkDir(os.DirFS(p.spec.Top), path.Clean(name), visit); err != nil {
			return nil, err
		}
	}
	return names, nil
}
