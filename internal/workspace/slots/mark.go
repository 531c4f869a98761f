package slots

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	markSuffix  = ".mark"
	markVersion = 1
	// reclaimWait is ample, since another process locks a reserved slot only for a moment, to read its mark.
	reclaimWait = 10 * time.Second
	// reclaimPoll is about as long as such a moment.
	reclaimPoll = 10 * time.Millisecond
)

// mark is the first line of a mark file. Each further line is a note, as a JSON string.
type mark struct {
	Version int `json:"version"`
	// Owner is a folder, relative to the slots' root so that the two can move together.
	Owner string `json:"owner"`
}

// Mark reserves the slot, beyond its hold, for as long as the folder owner exists:
// [Acquire] and [Remove] pass it over, and only [Reclaim] returns it.
func (s *Slot) Mark(owner string) error {
	if err := s.writeMark(owner); err != nil {
		return fmt.Errorf("reserve slot %s: %w", s.Path, err)
	}
	return nil
}

func (s *Slot) writeMark(owner string) error {
	rel, err := filepath.Rel(filepath.Dir(s.Path), owner)
	if err != nil {
		return err
	}
	line, _ := json.Marshal(mark{Version: markVersion, Owner: filepath.ToSlash(rel)}) // it cannot fail
	return os.WriteFile(s.Path+markSuffix, line, 0o600)
}

// Note adds to the mark what its owner must know after a crash.
func (s *Slot) Note(note string) error {
	line, _ := json.Marshal(note) // it cannot fail
	file, err := os.OpenFile(s.Path+markSuffix, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	// With the newline first, a torn note does not spoil the next.
	_, err = fmt.Fprintf(file, "\n%s", line)
	return errors.Join(err, file.Close())
}

// Unmark ends the reservation, if there is one.
func (s *Slot) Unmark() error {
	if err := os.Remove(s.Path + markSuffix); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// readMark returns no owner for a slot without a mark, or with one that was never completed.
func readMark(path string) (owner string, notes []string, err error) {
	data, err := os.ReadFile(path + markSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var m mark
	_ = json.Unmarshal(first, &m) // an incomplete mark leaves m empty
	if m.Owner != "" {
		owner = filepath.Join(filepath.Dir(path), filepath.FromSlash(m.Owner))
	}
	if m.Version > markVersion {
		return owner, nil, fmt.Errorf("%s was written by a newer muster; upgrade to use it", path+markSuffix)
	}
	for line := range bytes.Lines(rest) {
		var note string
		if json.Unmarshal(line, &note) == nil {
			notes = append(notes, note)
		}
	}
	return owner, notes, nil
}

// reserved reports whether the slot at path has a mark whose owner exists. In doubt, it says true.
func reserved(path string) bool {
	owner, _, err := readMark(path)
	if err != nil {
		return true
	}
	if owner == "" {
		return false
	}
	_, err = os.Stat(owner)
	return !errors.Is(err, fs.ErrNotExist)
}

// holdFree is hold for a slot that is not reserved. It removes a mark that has lapsed.
func holdFree(root string, n int) (*Slot, error) {
	if reserved(slotPath(root, n)) {
		return nil, nil
	}
	slot, err := hold(root, n)
	if slot == nil {
		return nil, err
	}
	if reserved(slot.Path) { // by a holder that came and went since the first look
		return nil, slot.lock.Unlock()
	}
	if err := slot.Unmark(); err != nil {
		return nil, errors.Join(err, slot.lock.Unlock())
	}
	return slot, nil
}

// Reclaim holds each slot below root that is reserved for owner in turn, and calls use with it and its notes.
// The slot stays reserved unless use unmarks it. It goes on past an error.
func Reclaim(ctx context.Context, root, owner string, use func(s *Slot, notes []string) error) error {
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		name, isMark := strings.CutSuffix(entry.Name(), markSuffix)
		n, ok := number(name)
		if !isMark || !ok {
			continue
		}
		err = errors.Join(err, reclaim(ctx, slotPath(root, n), owner, use))
	}
	return err
}

// reclaim is Reclaim for the slot at path.
func reclaim(ctx context.Context, path, owner string, use func(s *Slot, notes []string) error) error {
	marked, notes, err := readMark(path)
	if marked != filepath.Clean(owner) {
		return nil
	}
	if err != nil {
		return err
	}
	slot := &Slot{Path: path, lock: flock.New(path + lockSuffix)}
	ctx, cancel := context.WithTimeout(ctx, reclaimWait)
	defer cancel()
	if _, err := slot.lock.TryLockContext(ctx, reclaimPoll); err != nil {
		return fmt.Errorf("lock slot %s, which another process may still hold: %w", path, err)
	}
	err = use(slot, notes)
	return errors.Join(err, slot.Release())
}
