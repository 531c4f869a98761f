package private

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/walk"
)

const (
	// maxListed is how many files of one folder are handled one by one.
	maxListed = 100
	// maxIgnored is how many entries of an ignored folder are searched at once. Larger ones hold what tools have made, and would delay the start.
	maxIgnored = 500
)

// installed are the folders that hold other people's packages and tools' caches, and no secret of the user's.
var installed = []string{".git", "node_modules", "__pycache__", "site-packages", ".venv", ".tox", ".cache"}

// Settings are where package managers keep tokens beside what they need to work, in a project or in the home folder.
var Settings = []string{".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config", ".cargo/config.toml", ".bunfig.toml", "bunfig.toml", ".bundle/config", ".condarc"}

// A Survey is what a search of a project's repository has found. Its paths are absolute.
type Survey struct {
	// Private are the private files, and those private folders that have too many to list.
	Private []string
	// IfUntracked are the files that are private unless git tracks them.
	IfUntracked []string
	// Personal are the files that git ignores only for this user.
	Personal []string
	// Settings are the other files that [Settings] names.
	Settings []string
	// Repositories are the tops of the repositories.
	Repositories []string
	// Unsearched are the parts of large ignored folders that are left for [Files.SearchRest].
	Unsearched []string
}

// Search looks through the repository that holds the project in dir, which is absolute and has no links in it.
// It passes over the folders in skip, and over what it cannot read.
func (f *Files) Search(dir string, walker walk.Walker, skip []string) Survey {
	// The user's own patterns are searched for to the end.
	s := search{files: f, usual: New(nil), project: dir, skip: skip, bounded: len(f.patterns) == len(defaults)}
	top := walk.Top(dir)
	root, err := os.OpenRoot(top)
	if err != nil {
		return Survey{}
	}
	defer root.Close()
	_ = walker.Each(context.Background(), root, func(e walk.Entry) { // only a folder that is gone fails
		s.see(filepath.Join(top, e.Path), e)
	})
	slices.Sort(s.found.Private)
	s.found.Private = slices.Compact(s.found.Private)
	return s.found
}

// SearchRest looks through the folders that [Files.Search] left.
func (f *Files) SearchRest(dir string, unsearched, skip []string) Survey {
	s := search{files: f, usual: New(nil), project: dir, skip: skip}
	for _, folder := range unsearched {
		s.searchIgnored(folder, false)
	}
	return s.found
}

type search struct {
	// files applies in the project, and usual in the rest of its repository.
	files, usual *Files
	project      string
	skip         []string
	// bounded applies maxIgnored.
	bounded bool

	mu    sync.Mutex
	found Survey
}

func (s *search) add(list *[]string, paths ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, paths...)
}

// setFor returns the set that applies to abs, and the path by which it knows abs.
func (s *search) setFor(abs string) (*Files, string) {
	if rel, ok := strings.CutPrefix(abs, strings.TrimSuffix(s.project, string(filepath.Separator))+string(filepath.Separator)); ok {
		return s.files, filepath.ToSlash(rel)
	}
	return s.usual, filepath.Base(abs)
}

func (s *search) isPrivate(abs string, isDir bool) bool {
	files, rel := s.setFor(abs)
	return files.Has(rel, isDir)
}

func (s *search) isPrivateIfUntracked(abs string) bool {
	files, rel := s.setFor(abs)
	return files.HasIfUntracked(rel, abs)
}

func (s *search) see(abs string, e walk.Entry) {
	if slices.ContainsFunc(s.skip, func(dir string) bool { return Within(abs, dir) }) {
		return
	}
	switch {
	case path.Base(e.Path) == ".git":
		s.add(&s.found.Repositories, filepath.Dir(abs))
	case s.isPrivate(abs, e.IsDir):
		s.addPrivate(abs, e.IsDir)
	case e.Ignored && e.IsDir:
		s.searchIgnored(abs, e.Personal)
	case !e.IsDir && s.isPrivateIfUntracked(abs):
		s.add(&s.found.IfUntracked, abs)
	case e.Personal:
		s.add(&s.found.Personal, abs)
	case isSettings(e.Path):
		s.add(&s.found.Settings, abs)
	}
}

// addPrivate lists a small folder by its files. Git would take the files of a hidden folder for deleted, and print them.
func (s *search) addPrivate(abs string, isDir bool) {
	if s.isPrivate(filepath.Dir(abs), true) {
		return // it came with its folder
	}
	if !isDir && ondisk.IsDir(abs) && !s.isPrivate(abs, true) {
		return // a link to a Python environment
	}
	if files, all := FilesIn(abs); isDir && all {
		s.add(&s.found.Private, files...)
		return
	}
	s.add(&s.found.Private, abs)
}

// searchIgnored looks through an ignored folder, nearest entries first.
func (s *search) searchIgnored(dir string, isPersonal bool) {
	var others []string
	seen := 0
	for todo := []string{dir}; len(todo) > 0; todo = todo[1:] {
		if s.bounded && seen >= maxIgnored {
			s.add(&s.found.Unsearched, todo...)
			break
		}
		if slices.Contains(installed, filepath.Base(todo[0])) || slices.Contains(s.skip, todo[0]) {
			continue
		}
		entries, _ := os.ReadDir(todo[0]) // a command could not list it either
		seen += len(entries)
		for _, e := range entries {
			abs := filepath.Join(todo[0], e.Name())
			switch {
			case s.isPrivate(abs, e.IsDir()):
				s.addPrivate(abs, e.IsDir())
			case e.IsDir():
				todo = append(todo, abs)
			case s.isPrivateIfUntracked(abs):
				s.add(&s.found.IfUntracked, abs)
			case !isPersonal && isSettings(abs):
				s.add(&s.found.Settings, abs)
			case isPersonal:
				others = append(others, abs)
			}
		}
	}
	if isPersonal && len(others) <= maxListed {
		s.add(&s.found.Personal, others...)
	}
}

// FilesIn returns the first of the files at or below path, and whether those are all.
func FilesIn(path string) (files []string, all bool) {
	all = true
	_ = filepath.WalkDir(path, func(file string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return nil
		}
		if len(files) == maxListed {
			all = false
			return fs.SkipAll
		}
		files = append(files, file)
		return nil
	})
	return files, all
}

// Within reports whether the clean path is dir or lies in it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]) || filepath.Dir(dir) == dir)
}
