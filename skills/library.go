package skills

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

// Options say where skills are.
type Options struct {
	// Dirs are the folders to search, nearest first. They need not exist.
	Dirs []string
	// CacheDir receives the built-in skills, as real files that agents can read and run, and the
	// index of a large catalog. Processes may share it. If it is empty there are neither.
	CacheDir string
	// NoBuiltin leaves out the built-in skills.
	NoBuiltin bool
}

// Library is the skills of some folders. It is safe for concurrent use.
type Library struct {
	dirs      []string
	cache     string
	noBuiltin bool

	// scans counts the scans that have begun.
	scans atomic.Uint64
	mu    sync.Mutex
	trees []tree
	files map[file]*record
	set   *Set
}

// record is a file as it was last read.
type record struct {
	parsed
	// info is nil if the file must be read again whatever it looks like.
	info fs.FileInfo
}

// Open returns a library. It reads nothing until [Library.Scan].
func Open(o Options) *Library {
	l := &Library{noBuiltin: o.NoBuiltin}
	for _, dir := range o.Dirs {
		if dir != "" {
			l.dirs = append(l.dirs, absolute(dir))
		}
	}
	if o.CacheDir != "" {
		l.cache = filepath.Join(absolute(o.CacheDir), "skills")
	}
	return l
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// Scan returns the skills as they are on disk now. It reads only the files that have changed, and
// returns the same Set as before if none has. Faults are in [Set.Problems].
//
// Each folder is searched 6 levels deep and through 20,000 folders; a file may have 1 MiB.
func (l *Library) Scan() *Set {
	asked := l.scans.Load()
	l.mu.Lock()
	defer l.mu.Unlock()
	// A scan that began after the call has seen all that the caller could have written.
	if l.scans.Load() == asked {
		l.scans.Add(1)
		l.scan()
	}
	return l.set
}

func (l *Library) scan() {
	var trees []tree
	for _, dir := range l.dirs {
		trees = append(trees, discover(dir, maxFolders))
	}
	var indexDir string
	if l.cache != "" {
		var builtins tree
		builtins, indexDir = prepareCache(l.cache)
		if l.noBuiltin {
			builtins.files = nil // the folder still holds the index
		}
		trees = append(trees, builtins)
	}
	var files []file
	for _, t := range trees {
		files = append(files, t.files...)
	}
	records := make([]*record, len(files))
	inParallel(len(files), func(i int) { records[i] = refresh(files[i], l.files[files[i]]) })

	same := l.set != nil && reflect.DeepEqual(trees, l.trees)
	byFile := make(map[file]*record, len(files))
	for i, f := range files {
		old := l.files[f]
		now := records[i]
		same = same && (old == now || reflect.DeepEqual(old.parsed, now.parsed))
		byFile[f] = now
	}
	l.trees = trees
	l.files = byFile
	if !same {
		l.set = newSet(trees, byFile, indexDir)
	}
}

// refresh returns old if its file has not changed since.
func refresh(f file, old *record) *record {
	info, err := os.Stat(f.path)
	if err == nil && old != nil && old.info != nil && unchanged(old.info, info) {
		return old
	}
	settled := err == nil && !isFresh(info.ModTime())
	r := &record{parsed: parse(f, info)}
	// A fault in reading may pass without a change to the file.
	if settled && (r.skill.Name != "" || len(r.problems) == 0) {
		r.info = info
	}
	return r
}

func unchanged(a, b fs.FileInfo) bool {
	return a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime()) && os.SameFile(a, b)
}

// isFresh reports whether another write could still get the same time stamp. Kernels stamp with
// a clock that ticks every few milliseconds, and some file systems keep only even seconds.
func isFresh(written time.Time) bool {
	tick := 20 * time.Millisecond
	if written.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return time.Since(written).Abs() < tick
}
