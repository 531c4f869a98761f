// Package treelock lets one muster at a time write to a working tree.
//
// The lock is on the tree's top folder itself, so nothing is written for it, and it holds whatever path,
// state folder or account another process uses. Each folder above gets a shared lock. A tree therefore
// also excludes the trees inside it and around it, as with a submodule, but not those beside it.
package treelock

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/files/ondisk"
)

const (
	// poll is short beside the delivery that a waiter usually waits for.
	poll = 10 * time.Millisecond
	// patience outlasts an ordinary delivery, which is not worth a notice.
	patience = 2 * time.Second
)

// ErrBusy says that the lock is held elsewhere.
var ErrBusy = errors.New("another muster is writing to these files")

// Waiter waits for locks. The zero value waits in silence, and for as long as it takes.
type Waiter struct {
	// Notify is told of a wait that is more than a moment.
	Notify func(string)
	// GiveUp, once closed, ends such a wait.
	GiveUp <-chan struct{}
}

// Lock holds the tree whose top is the folder top, until unlock is called or the process ends.
func (w Waiter) Lock(top string) (unlock func(), err error) {
	var giveUp <-chan struct{}
	impatient := time.After(patience)
	for {
		unlock, err = Try(top)
		if !errors.Is(err, ErrBusy) {
			return unlock, err
		}
		select {
		case <-impatient:
			giveUp = w.GiveUp
			if w.Notify != nil {
				w.Notify("waiting for another muster, which is writing to the files in " + top)
			}
		case <-giveUp:
			return nil, err
		case <-time.After(poll):
		}
	}
}

// Try is [Waiter.Lock] without the wait. Its error is [ErrBusy] if there would have been one.
func Try(top string) (unlock func(), err error) {
	var held []*flock.Flock
	unlock = func() {
		for _, lock := range held {
			_ = lock.Close() // nothing was written to it
		}
	}
	top = ondisk.Resolve(top)
	for dir := top; ; dir = filepath.Dir(dir) {
		lock, err := lockFolder(dir, dir == top)
		if err != nil {
			unlock()
			return nil, fmt.Errorf("lock %s: %w", top, err)
		}
		held = append(held, lock)
		if dir == filepath.Dir(dir) {
			return unlock, nil
		}
	}
}

// lockFolder locks dir. Where a folder cannot be locked, as on Windows, a temporary file stands in for it.
func lockFolder(dir string, exclusive bool) (*flock.Flock, error) {
	lock, err := take(flock.New(dir, flock.SetFlag(os.O_RDONLY)), exclusive)
	if err == nil || errors.Is(err, ErrBusy) {
		return lock, err
	}
	name := fmt.Sprintf("muster-%d-%.8x.lock", os.Getuid(), sha256.Sum256([]byte(strings.ToLower(dir))))
	return take(flock.New(filepath.Join(os.TempDir(), name)), exclusive)
}

func take(lock *flock.Flock, exclusive bool) (*flock.Flock, error) {
	try := lock.TryRLock
	if exclusive {
		try = lock.TryLock
	}
	held, err := try()
	if err == nil && !held {
		err = ErrBusy
	}
	return lock, err
}
