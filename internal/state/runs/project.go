package runs

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/files/ondisk"
)

// Project is the path of a project's folder in the state folder.
type Project string

// Project returns the folder for the project at an absolute path.
func (s State) Project(path string) Project {
	sum := sha256.Sum256([]byte(ondisk.Resolve(path)))
	return Project(filepath.Join(string(s), "projects", fmt.Sprintf("%x", sum[:6])))
}

// Store is the folder of the project's private git store.
func (p Project) Store() string { return filepath.Join(string(p), "store") }

// Slots is the folder of the project's slots.
func (p Project) Slots() string { return filepath.Join(string(p), "slots") }

// Verifiers is the folder of the slots in which only verification runs, so that it never sees a worker's leftovers.
func (p Project) Verifiers() string { return filepath.Join(string(p), "verifiers") }

// Doctor is the folder in which muster doctor keeps what a run would keep in its own.
func (p Project) Doctor() string { return filepath.Join(string(p), "doctor") }

// Checkout returns the top of the repository in a slot or verifier that holds dir.
// It goes by the path alone, since what is on disk there is a worker's to change.
func (p Project) Checkout(dir string) (top string, ok bool) {
	const depth = 4 // slots/N/tree/NAME
	rel, err := filepath.Rel(string(p), dir)
	parts := strings.Split(rel, string(filepath.Separator))
	if err != nil || !filepath.IsLocal(rel) || len(parts) < depth {
		return "", false
	}
	return filepath.Join(string(p), filepath.Join(parts[:depth]...)), true
}

// BuildCache is where the project's sandboxed commands keep their caches.
// Projects do not share one, so that one cannot plant a result for another.
func (p Project) BuildCache(cacheDir string) string {
	return filepath.Join(cacheDir, "build", filepath.Base(string(p)))
}

// The lock lies beside the folder, so that it outlives the folder's removal.
func (p Project) lock() *flock.Flock { return flock.New(string(p) + ".lock") }

// Use keeps the store from being cleaned until release is called. Any number may use it at once.
func (p Project) Use() (release func() error, err error) {
	if err := os.MkdirAll(filepath.Dir(string(p)), 0o700); err != nil {
		return nil, err
	}
	lock := p.lock()
	return lock.Close, lock.RLock()
}

// Own is [Project.Use] for one caller alone. It reports false if the project is in use.
func (p Project) Own() (release func() error, ok bool) {
	lock := p.lock()
	ok, err := lock.TryLock()
	return lock.Close, ok && err == nil
}

// Projects lists the folders of all projects.
func (s State) Projects() []Project {
	root := filepath.Join(string(s), "projects")
	entries, _ := os.ReadDir(root) // no folder, no projects
	var projects []Project
	for _, entry := range entries {
		if entry.IsDir() {
			projects = append(projects, Project(filepath.Join(root, entry.Name())))
		}
	}
	return projects
}
