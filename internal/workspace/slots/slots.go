// Package slots hands out numbered folders, each to one holder at a time, across
// goroutines and processes. A slot keeps its path and contents between holders,
// so that checkouts and build caches stay warm.
//
// Slot N is the folder root/N, guarded by root/N.lock, whose modification time
// says when the slot was last used. Lock files are never deleted: two holders
// could otherwise lock two different files of the same name. root/N.mark
// reserves the slot for a run, even when no process holds it.
package slots

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
)

const lockSuffix = ".lock"

// Slot is a held folder. The hold ends with Release or with the process.
type Slot struct {
	// Path is the folder, as its last holder left it.
	Path string
	lock *flock.Flock
}

// Acquire holds the lowest-numbered free slot below root, creating root and the
// slot as needed. It never waits for another holder.
func Acquire(root string) (*Slot, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, fmt.Errorf("create the folder for slots: %w", err)
	}
	for n := 0; ; n++ {
		slot, err := holdFree(root, n)
		if err != nil {
			return nil, err
		}
		if slot == nil {
			continue
		}
		// The slot is touched now as well as on release, in case its holder crashes.
		if err := errors.Join(os.MkdirAll(slot.Path, 0o700), slot.touch()); err != nil {
			return nil, errors.Join(fmt.Errorf("prepare slot %d: %w", n, err), slot.lock.Unlock())
		}
		return slot, nil
	}
}

// Release frees the slot and keeps its contents. Further calls do nothing.
func (s *Slot) Release() error {
	if !s.lock.Locked() {
		return nil
	}
	if err := errors.Join(s.touch(), s.lock.Unlock()); err != nil {
		return fmt.Errorf("release slot %s: %w", s.Path, err)
	}
	return nil
}

// hold locks slot n, and returns nil if someone else has it.
func hold(root string, n int) (*Slot, error) {
	path := slotPath(root, n)
	lock := flock.New(path + lockSuffix)
	held, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock slot %s: %w", path, err)
	}
	if !held {
		return nil, nil
	}
	return &Slot{Path: path, lock: lock}, nil
}

func slotPath(root string, n int) string {
	return filepath.Join(root, strconv.Itoa(n))
}

// number is the inverse of slotPath, for the last element.
func number(name string) (int, bool) {
	n, err := strconv.Atoi(name)
	return n, err == nil && n >= 0 && strconv.Itoa(n) == name
}

func (s *Slot) touch() error {
	now := time.Now()
	return os.Chtimes(s.lock.Path(), now, now)
}
