package runs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/files/ondisk"
)

// ErrClaimed says that a claim is held elsewhere.
var ErrClaimed = errors.New("another muster is at work on it")

func (s State) claims() string { return filepath.Join(string(s), "claims") }

// Claim reserves a name until release is called or the process ends. Its error is [ErrClaimed] if somebody else has
// the name, or one of parents. Several claims may have the same parent, which nobody can claim meanwhile.
func (s State) Claim(name string, parents ...string) (release func(), err error) {
	if err := os.MkdirAll(s.claims(), 0o700); err != nil {
		return nil, fmt.Errorf("%w; set XDG_STATE_HOME to a folder that you can write", err)
	}
	var locks []*flock.Flock
	release = func() {
		for _, lock := range locks {
			_ = lock.Close() // nothing was written to it
		}
	}
	for _, each := range append(parents, name) {
		lock := flock.New(filepath.Join(s.claims(), fmt.Sprintf("%.16x", sha256.Sum256([]byte(each)))))
		locks = append(locks, lock)
		try := lock.TryRLock
		if each == name {
			try = lock.TryLock
		}
		held, err := try()
		if err == nil && !held {
			err = ErrClaimed
		}
		if err != nil {
			release()
			return nil, err
		}
	}
	return release, nil
}

// ClaimFile is [State.Claim] for a file that is to be written, by whatever path it is named.
// A device or a pipe takes the output of any number of processes.
func (s State) ClaimFile(path string) (release func(), err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return func() {}, nil
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	resolved := ondisk.Resolve(filepath.Join(ondisk.Resolve(filepath.Dir(abs)), filepath.Base(abs)))
	release, err = s.Claim("file " + resolved)
	if errors.Is(err, ErrClaimed) {
		return nil, fmt.Errorf("%s is taken by another muster, or by another flag; name another file", path)
	}
	return release, err
}

// RemoveOldClaims removes the files of the claims that were first made more than age ago, and that nobody holds.
func (s State) RemoveOldClaims(age time.Duration) {
	entries, _ := os.ReadDir(s.claims()) // no folder, no claims
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || time.Since(info.ModTime()) < age {
			continue
		}
		lock := flock.New(filepath.Join(s.claims(), entry.Name()))
		if free, _ := lock.TryLock(); free {
			_ = os.Remove(lock.Path()) // it is empty, so it may as well stay
		}
		_ = lock.Close()
	}
}
