package tools

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxNamedWords bounds the lookups for a task that quotes a long log.
const maxNamedWords = 200

// Named returns the paths of the project's files that task names. It leaves out hidden and
// ignored files and keys, since a task may name one only to say that it must be left alone.
func (s *Set) Named(task string) (paths []string) {
	v, err := newView(s)
	if err != nil {
		return nil // the agent's first call says what is wrong
	}
	defer v.close()
	tried := map[string]bool{}
	endsPath := func(r rune) bool { return r != '/' && !inName(r) }
	for word := range strings.FieldsFuncSeq(task, endsPath) {
		word = strings.TrimRight(word, ".")
		if !strings.ContainsAny(word, "./") || tried[word] {
			continue
		}
		tried[word] = true
		if len(tried) > maxNamedWords {
			break
		}
		p, ok := v.public(word)
		if ok && !slices.Contains(paths, p.shown) {
			paths = append(paths, p.shown)
		}
	}
	return paths
}

// Files returns the paths of the project's files, in order and without private ones or those that git ignores.
func (s *Set) Files(ctx context.Context) ([]string, error) {
	v, err := newView(s)
	if err != nil {
		return nil, err
	}
	defer v.close()
	return v.files(ctx)
}

// Size returns the bytes of a file, unless it is one that [Set.Named] leaves out.
func (s *Set) Size(path string) (size int, ok bool) {
	v, err := newView(s)
	if err != nil {
		return 0, false
	}
	defer v.close()
	p, ok := v.public(path)
	if !ok {
		return 0, false
	}
	return int(p.info.Size()), true
}

// Private reports whether a file is one that [Set.Named] leaves out, or would be if it existed.
func (s *Set) Private(path string) bool {
	v, err := newView(s)
	if err != nil {
		return true
	}
	defer v.close()
	p, err := v.inProject(path)
	return err != nil || v.isPrivate(p)
}

// public finds a file that may be shown to a model which has not asked for it.
func (v *view) public(name string) (place, bool) {
	p, err := v.inProject(name)
	if err != nil || p.info == nil || !p.info.Mode().IsRegular() {
		return p, false
	}
	return p, !v.isPrivate(p)
}

func (v *view) isPrivate(p place) bool {
	if v.hides(p) || privateName().MatchString(p.shown) || privateName().MatchString(p.rel) {
		return true
	}
	ignored, err := v.config.Walker.Ignored(p.area.root, p.rel)
	return err != nil || ignored
}

// privateName matches the paths of hidden files, and the usual names of files with keys.
var privateName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|/)(\.|id_(rsa|dsa|ecdsa|ed25519))|secret|credential|passw|\.(env|key|pem|p12|pfx|jks|keystore|tfvars|tfstate)($|\.)`)
})
