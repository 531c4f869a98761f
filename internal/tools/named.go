package tools

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/walk"
)

const (
	// maxNamedFiles and maxNamedBytes keep a wrong guess cheaper than the request that a right one saves.
	maxNamedFiles = 4
	maxNamedBytes = 8000
	// maxNamedWords bounds the lookups for a task that quotes a long log.
	maxNamedWords = 100
)

// Named returns the paths of the first small files of the project that task names. It leaves out hidden
// and ignored files and keys, since a task may name one only to say that it must be left alone.
func (s *Set) Named(task string) (paths []string) {
	v, err := newView(s)
	if err != nil {
		return nil // the agent's first call says what is wrong
	}
	defer v.close()
	tried, room := map[string]bool{}, int64(maxNamedBytes)
	for word := range strings.FieldsFuncSeq(task, func(r rune) bool { return r != '/' && !inName(r) }) {
		if word = strings.TrimRight(word, "."); !strings.ContainsAny(word, "./") || tried[word] {
			continue
		}
		if tried[word] = true; len(tried) > maxNamedWords || len(paths) == maxNamedFiles {
			break
		}
		p, err := v.inProject(word)
		if err != nil || p.info == nil || !p.info.Mode().IsRegular() || p.info.Size() > room ||
			slices.Contains(paths, p.shown) || private().MatchString(p.shown) || private().MatchString(p.rel) {
			continue
		}
		if ignored, err := walk.Ignored(p.area.root, p.rel); err == nil && !ignored {
			paths, room = append(paths, p.shown), room-p.info.Size()
		}
	}
	return paths
}

// private matches the paths of hidden files, and the usual names of files with keys.
var private = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|/)(\.|id_(rsa|dsa|ecdsa|ed25519))|secret|credential|passw|\.(env|key|pem|p12|pfx|jks|keystore|tfvars|tfstate)($|\.)`)
})
