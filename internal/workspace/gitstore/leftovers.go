package gitstore

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/treelock"
)

// This file has the lock on the user's tree, and the temporary files that a killed writer leaves there.

// writingFile, in the store's folder, holds the top of the user's tree and the temporary files of a write that has not ended.
// It finds them without a search, and where git ignores them too.
const writingFile = "writing"

// temporary matches the name of a file that a delivery or a file tool fills beside its target, and then renames.
var temporary = text.Regexp(`^\.muster-([A-Z2-7]{26}|[A-Z2-7]{10}\.tmp)$`)

func isTemporary(p string) bool { return temporary().MatchString(filepath.Base(p)) }

// LockTree keeps every other muster from writing to the user's tree until unlock is called.
func (s *Store) LockTree(waiter treelock.Waiter) (unlock func(), err error) {
	release, err := waiter.Lock(s.top)
	if err != nil {
		return nil, err
	}
	s.holdsTree.Store(true)
	removeListed(s.dir)
	return func() {
		s.holdsTree.Store(false)
		release()
	}, nil
}

// RemoveLeftovers removes the temporary files that a killed [Store.Apply] of the store in dir has left.
// It leaves them for later while somebody writes to the tree, and costs nothing if there are none.
func RemoveLeftovers(dir string) {
	top, _ := readWriting(dir)
	if top == "" {
		return
	}
	unlock, err := treelock.Try(top)
	if err != nil {
		return
	}
	defer unlock()
	removeListed(dir)
}

// noteWriting lists the temporary files that steps may leave, which all have one name, until done is called.
func (s *Store) noteWriting(steps []delta, name string) (done func(), err error) {
	temps := pathSet{}
	for _, d := range steps {
		temps[filepath.ToSlash(filepath.Join(filepath.Dir(d.path), name))] = true
	}
	list := filepath.Join(s.dir, writingFile)
	err = replaceFile(list, s.top+"\x00"+terminated(temps.sorted(), "\x00"))
	return func() { _ = os.Remove(list) }, err
}

func readWriting(dir string) (top string, temps []string) {
	list, _ := readOptional(filepath.Join(dir, writingFile)) // a snapshot finds most of them too
	if list == "" {
		return "", nil
	}
	entries := fields(list)
	return entries[0], entries[1:]
}

// removeListed removes what the store in dir has listed. The caller holds the tree's lock.
func removeListed(dir string) {
	removeTemporary(readWriting(dir))
	_ = os.Remove(filepath.Join(dir, writingFile)) // there is usually none
}

// removeTemporary removes those of paths that are temporary files. One that stays is still kept out of snapshots.
func removeTemporary(top string, paths []string) {
	for _, p := range paths {
		if isTemporary(p) {
			_ = os.Remove(filepath.Join(top, p))
		}
	}
}

// withoutLeftovers takes the temporary files out of a list of untracked files. It also removes them
// from the tree, unless another muster is writing there and may still need them.
func (s *Store) withoutLeftovers(files []sizedFile) []sizedFile {
	var leftovers []string
	files = slices.DeleteFunc(files, func(f sizedFile) bool {
		isLeftover := isTemporary(f.path)
		if isLeftover {
			leftovers = append(leftovers, f.path)
		}
		return isLeftover
	})
	if len(leftovers) > 0 && !s.holdsTree.Load() {
		unlock, err := treelock.Try(s.top)
		if err != nil {
			return files
		}
		defer unlock()
	}
	removeTemporary(s.top, leftovers)
	return files
}
