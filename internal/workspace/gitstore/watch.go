package gitstore

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/files/watch"
)

// This file is the shortcut for the search of a slot in which commands have run. It looks only at what was touched.

const (
	// searchesBeforeWatch cost about as much as it does to begin a watch, so a slot that is used once or twice gets none.
	searchesBeforeWatch = 3
	// searchesAfterFailure keep the cost of new attempts small, where the system allows no watch or too few.
	searchesAfterFailure = 100
)

// slotWatch compares a slot with any index. Paths of folders end in a slash, except that the top is "".
//
// What is not a suspect is watched, and is as the baseline says: a file has its entry's content,
// and a folder holds the baseline's files and folders, and its own extras.
type slotWatch struct {
	mu sync.Mutex
	// searches counts towards the beginning of a watch.
	searches int
	// watcher is nil while the slot is not watched.
	watcher  *watch.Watcher
	baseline *index
	paths    map[watch.ID]string
	folders  map[string]watchedFolder
	suspects map[string]suspicion
}

// suspicion says why a file needs a look. Each kind needs more of one than the last.
type suspicion int

const (
	// opened is for a file that is watched, and may have been mapped into memory.
	opened suspicion = iota + 1
	// unseen is for one that may not be watched yet.
	unseen
	// written is for one that not even equal times and sizes can clear.
	written
)

type watchedFolder struct {
	id watch.ID
	// extras are the paths of its entries that the baseline lacks.
	extras []string
}

// slotDifference is how a slot differs from an index.
type slotDifference struct {
	changed []delta // as git diff-files lists them
	// extras are the outermost untracked files and folders, ignored or not.
	extras []string
}

// watchOf returns the watch of the slot at dir, which need not have begun.
func (s *Store) watchOf(dir string) *slotWatch {
	w, _ := s.watches.LoadOrStore(dir, &slotWatch{})
	return w.(*slotWatch)
}

// endWatches ends them side by side, since the kernel makes each wait.
func (s *Store) endWatches() {
	var group sync.WaitGroup
	for _, value := range s.watches.Range {
		w := value.(*slotWatch)
		group.Go(func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.end()
		})
	}
	group.Wait()
}

// noteSearch says that the slot has to be searched for its next holder. If that keeps happening, a watch begins.
func (sl slot) noteSearch() {
	s := sl.store
	w := s.watchOf(sl.dir)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.searches++
	if w.watcher != nil || w.searches < searchesBeforeWatch || !s.exactNames || !s.exactModes {
		return
	}
	watcher, err := watch.New(sl.dir)
	if err != nil {
		w.end()
		return
	}
	w.watcher = watcher
	w.baseline = &index{Store: s}
	w.paths = map[watch.ID]string{}
	w.folders = map[string]watchedFolder{}
	w.suspects = map[string]suspicion{}
}

func (w *slotWatch) end() {
	if w.watcher != nil {
		w.watcher.Close()
	}
	w.watcher = nil
	w.baseline = nil
	w.paths = nil
	w.folders = nil
	w.suspects = nil
	w.searches = -searchesAfterFailure
}

// watched compares the slot with its index, if it is watched.
func (sl slot) watched() (slotDifference, error) {
	return sl.watchedAgainst(func() (*index, error) { return sl.store.readIndex(sl.index) })
}

// holdsJust reports whether the slot's watch shows that it has the files of x, and no others.
func (sl slot) holdsJust(x *index) bool {
	difference, err := sl.watchedAgainst(func() (*index, error) {
		x.shared = true
		baseline := *x
		return &baseline, nil
	})
	return err == nil && len(difference.changed)+len(difference.extras) == 0
}

// watchedAgainst compares the slot with the index that read returns, which the watch keeps.
func (sl slot) watchedAgainst(read func() (*index, error)) (slotDifference, error) {
	w := sl.store.watchOf(sl.dir)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watcher == nil {
		return slotDifference{}, errNeedsGit
	}
	x, err := read()
	if err != nil {
		return slotDifference{}, err
	}
	difference, err := w.compare(sl.dir, x)
	if err != nil && !errors.Is(err, errNeedsGit) {
		w.end()
	}
	return difference, err
}

// compare makes x the baseline. After errNeedsGit the suspects remain, and any other error must end the watch.
func (w *slotWatch) compare(top string, x *index) (slotDifference, error) {
	if err := w.readEvents(); err != nil {
		return slotDifference{}, err
	}
	w.moveBaseline(x)
	if err := w.checkFolders(top); err != nil {
		return slotDifference{}, err
	}
	var difference slotDifference
	for _, p := range slices.Sorted(maps.Keys(w.suspects)) {
		i, tracked := x.search(p)
		if !tracked {
			delete(w.suspects, p)
			continue
		}
		now, cleared, err := w.checkFile(top, p, x.entries[i])
		if err != nil {
			return slotDifference{}, err
		}
		w.suspect(p, written)
		if cleared {
			delete(w.suspects, p)
		}
		if !now.exists() { // an empty folder that is in use can be replaced without an event of its own
			folder, _ := path.Split(p)
			w.suspect(folder, unseen)
		}
		if was := x.version(x.entries[i]); now != was {
			difference.changed = append(difference.changed, delta{path: p, from: was, to: now})
		}
	}
	if len(w.suspects) == 0 { // a map keeps its room, and this one has held every file
		w.suspects = map[string]suspicion{}
	}
	for _, folder := range w.folders {
		difference.extras = append(difference.extras, folder.extras...)
	}
	slices.Sort(difference.extras)
	return difference, nil
}

func (w *slotWatch) suspect(p string, why suspicion) { w.suspects[p] = max(w.suspects[p], why) }

func (w *slotWatch) readEvents() error {
	events, err := w.watcher.Events()
	if err != nil {
		return err
	}
	for _, event := range events {
		p, known := w.paths[event.ID]
		if !known {
			return errors.New("an event names an unknown file")
		}
		if event.OnlyOpened {
			w.suspect(p, opened)
		} else {
			w.suspect(p, written)
		}
	}
	for _, event := range events {
		if event.Gone {
			delete(w.paths, event.ID)
		}
	}
	return nil
}

// moveBaseline suspects the files in whose entries x differs from the baseline, and the folders of those that come or go.
func (w *slotWatch) moveBaseline(x *index) {
	old := w.baseline.entries
	next := x.entries
	w.baseline = x
	for len(old) > 0 || len(next) > 0 {
		switch {
		case len(old) > 0 && len(next) > 0 && bytes.Equal(old[0], next[0]):
			old = old[1:]
			next = next[1:]
		case len(next) == 0 || len(old) > 0 && bytes.Compare(x.path(old[0]), x.path(next[0])) < 0:
			w.suspectWithFolders(string(x.path(old[0])))
			old = old[1:]
		case len(old) == 0 || !bytes.Equal(x.path(old[0]), x.path(next[0])):
			w.suspectWithFolders(string(x.path(next[0])))
			next = next[1:]
		default:
			w.suspect(string(x.path(next[0])), unseen)
			old = old[1:]
			next = next[1:]
		}
	}
}

func (w *slotWatch) suspectWithFolders(p string) {
	w.suspect(p, unseen)
	for p != "" {
		p, _ = path.Split(strings.TrimSuffix(p, "/"))
		w.suspect(p, unseen)
	}
}

// checkFolders lists the suspect folders again, parents first.
func (w *slotWatch) checkFolders(top string) error {
	// No event tells of a move further up.
	if id, err := w.watcher.AddFolder(top); err != nil || id != w.folders[""].id {
		w.suspect("", unseen)
	}
	checked := pathSet{}
	for {
		var due []string
		for p := range w.suspects {
			if (p == "" || strings.HasSuffix(p, "/")) && !checked[p] {
				due = append(due, p)
			}
		}
		if len(due) == 0 {
			return nil
		}
		slices.Sort(due)
		for _, folder := range due {
			checked[folder] = true
			if err := w.checkFolder(top, folder); err != nil {
				return err
			}
		}
	}
}

func (w *slotWatch) checkFolder(top, folder string) error {
	x := w.baseline
	entries := x.below(folder)
	if len(entries) == 0 && folder != "" {
		delete(w.folders, folder)
		return nil
	}
	dir := filepath.Join(top, folder)
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || info.Mode()&0o700 != 0o700 {
		return errNeedsGit
	}
	id, err := w.watcher.AddFolder(dir)
	if err != nil {
		return err
	}
	w.paths[id] = folder
	if id != w.folders[folder].id { // the files of a folder that was moved get no event
		for _, entry := range entries {
			w.suspectWithFolders(string(x.path(entry)))
		}
	}
	names, err := readNames(dir)
	if err != nil {
		return errNeedsGit
	}
	var extras []string
	for _, name := range names {
		p := folder + name
		if _, tracked := x.search(p); !tracked && !x.hasFolder(p) && p != ".git" {
			extras = append(extras, p)
		}
	}
	w.folders[folder] = watchedFolder{id: id, extras: extras}
	return nil
}

func readNames(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return f.Readdirnames(0)
}

// unknownID stands for the content of a file that may have changed.
const unknownID = "0"

// checkFile returns the version that the file p of an entry has now, and whether it is cleared of suspicion.
// The watch comes before the look, so that no write can fall between the two.
func (w *slotWatch) checkFile(top, p string, entry []byte) (now version, cleared bool, err error) {
	x := w.baseline
	file := filepath.Join(top, p)
	watchErr := w.watchFile(file, p)
	info, err := os.Lstat(file)
	switch {
	case absent(err):
		return version{}, false, nil
	case err != nil || !storable(info) || info.Mode()&0o400 == 0 || absent(watchErr):
		return version{}, false, errNeedsGit
	case watchErr != nil:
		return version{}, false, watchErr
	}
	stat, links := statOf(info)
	was := x.version(entry)
	// As in git, times prove nothing unless they are older than the index.
	doubtful := w.suspects[p] == written || !time.Unix(int64(stat[0]), int64(stat[1])).Before(x.written)
	if modeOnDisk(info) != was.mode || !stat.describes(entry) || doubtful && !x.matches(file, was) {
		return version{mode: modeOnDisk(info), id: unknownID}, false, nil
	}
	// An event for a file with several names would lead to only one of them.
	return was, links == 1, nil
}

func (w *slotWatch) watchFile(file, p string) error {
	if w.suspects[p] == opened {
		return nil
	}
	id, err := w.watcher.AddFile(file)
	if err != nil {
		return err
	}
	if former, known := w.paths[id]; known && former != p { // it will get no more events
		w.suspect(former, written)
	}
	w.paths[id] = p
	return nil
}

func modeOnDisk(info fs.FileInfo) string {
	switch {
	case !info.Mode().IsRegular():
		return modeSymlink
	case info.Mode()&0o100 != 0:
		return modeExecutable
	}
	return modeRegular
}
