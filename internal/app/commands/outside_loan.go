package commands

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/files/wholefile"
)

// A loan records the copies of a sign-in in a home, so that they can be taken back after muster was killed. It holds no secret.
type loan struct {
	Version int        `json:"version"`
	Home    string     `json:"home"`
	Files   []lentFile `json:"files"`
}

// A lentFile is a [signInCopy], with the digest of what the original last held.
type lentFile struct {
	Name     string `json:"name"`
	Original string `json:"original"`
	Digest   string `json:"digest"`
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func (p Policy) loansDir() string { return filepath.Join(p.Env.StateDir(), "sign-ins") }

func (p Policy) loanFile(home string) string {
	return filepath.Join(p.loansDir(), digest([]byte(home))[:16]+".json")
}

func homeLock(home string) *flock.Flock { return flock.New(home + ".lock") }

// recordLoan writes the home's loan, if that has changed.
func (h *home) recordLoan() error {
	l := loan{Version: 1, Home: h.home()}
	for _, c := range h.copies {
		l.Files = append(l.Files, lentFile{Name: c.name, Original: c.original, Digest: digest(c.theirs)})
	}
	if slices.Equal(l.Files, h.loan.Files) {
		return nil
	}
	if err := os.MkdirAll(h.policy.loansDir(), 0o700); err != nil {
		return err
	}
	if err := wholefile.WriteJSON(h.policy.loanFile(l.Home), l); err != nil {
		return err
	}
	h.loan = l
	return nil
}

// takeOver locks and opens the home, with no earlier copy of a sign-in in it.
func (h *home) takeOver() (err error) {
	h.policy.TakeBackSignIns(h.Notify)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if _, err := h.lock.TryLockContext(ctx, 10*time.Millisecond); err != nil { // another muster may be taking them back
		return fmt.Errorf("lock %s: %w", h.lock.Path(), err)
	}
	h.root, err = os.OpenRoot(h.home())
	return err
}

// TakeBackSignIns removes the copies of sign-ins that a killed muster has left, and saves the tokens that were last renewed in them.
func (p Policy) TakeBackSignIns(notify func(text string)) {
	signInWrites.Lock()
	defer signInWrites.Unlock()
	entries, _ := os.ReadDir(p.loansDir()) // no folder, no loans
	for _, entry := range entries {
		if err := p.takeBack(filepath.Join(p.loansDir(), entry.Name()), notify); err != nil {
			notify("could not take back the copy of a sign-in that an earlier run left: " + err.Error())
		}
	}
}

// takeBack ends the loan in file, unless its home is in use.
func (p Policy) takeBack(file string, notify func(text string)) error {
	var l loan
	if json.Unmarshal([]byte(readText(file)), &l) != nil || l.Version != 1 {
		return nil // it has just ended, or is a newer muster's
	}
	root, err := os.OpenRoot(l.Home)
	if errors.Is(err, fs.ErrNotExist) { // its run has been cleaned
		return os.RemoveAll(file)
	}
	if err != nil {
		return err
	}
	defer root.Close()
	lock := homeLock(l.Home)
	defer func() { _ = lock.Close() }()
	if isFree, err := lock.TryLock(); !isFree {
		return err
	}
	h := &home{Outside: Outside{State: filepath.Dir(l.Home), Notify: notify}, policy: p, root: root}
	for _, lent := range l.Files {
		theirs, _ := os.ReadFile(lent.Original) // the user may have signed out
		ours := h.read(lent.Name)
		if digest(theirs) == lent.Digest && len(ours) > 0 && digest(ours) != lent.Digest {
			if _, err := h.carryBack(&signInCopy{name: lent.Name, original: lent.Original, theirs: theirs}, theirs, ours); err != nil {
				return err
			}
		}
		_ = root.Remove(lent.Name) // the program may have done so
	}
	return os.RemoveAll(file)
}
