package slots

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/muster/muster/internal/files/ondisk"
)

// trashSuffix marks a slot that is being deleted. A slot is renamed first, so
// that an interrupted removal leaves no half-emptied slot to hand out.
const trashSuffix = ".trash"

// Remove deletes the free slots below root that were last used more than
// unusedFor ago or are numbered keep or higher, and returns their count and
// size. Slots are numbered from 0, so a keep of 0 deletes every free one.
// It goes on past a slot that it cannot delete. A reserved slot is not free.
// A missing root is no error.
func Remove(root string, unusedFor time.Duration, keep int) (removed int, bytes int64, err error) {
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, 0, nil
	}
	for _, entry := range entries {
		name, trash := strings.CutSuffix(entry.Name(), trashSuffix)
		n, ok := number(name)
		if !ok {
			continue
		}
		due := func() bool {
			info, err := os.Stat(slotPath(root, n) + lockSuffix)
			unused := err == nil && time.Since(info.ModTime()) >= unusedFor
			return n >= keep || unused
		}
		// A slot that stays is not locked, since a concurrent Acquire would then take one with cold caches.
		if !trash && !due() {
			continue
		}
		slot, holdErr := holdFree(root, n)
		if slot == nil {
			err = errors.Join(err, holdErr)
			continue
		}
		size, removeErr := RemoveAll(slot.Path + trashSuffix)
		bytes += size
		if removeErr == nil && !trash && due() {
			var gone bool
			gone, size, removeErr = slot.discard()
			bytes += size
			if gone {
				removed++
			}
		}
		err = errors.Join(err, removeErr, slot.lock.Unlock())
	}
	return removed, bytes, err
}

// discard deletes a held slot, and reports whether this call removed it.
func (s *Slot) discard() (gone bool, bytes int64, err error) {
	err = os.Rename(s.Path, s.Path+trashSuffix)
	if errors.Is(err, fs.ErrNotExist) { // another Remove came first
		return false, 0, nil
	}
	if err != nil {
		return false, 0, fmt.Errorf("remove slot: %w", err)
	}
	bytes, err = RemoveAll(s.Path + trashSuffix)
	return true, bytes, err
}

// RemoveAll deletes path and all below it, read-only folders included, and
// returns the size of the files it deleted. It follows no links. A missing path
// is no error.
func RemoveAll(path string) (bytes int64, err error) {
	bytes = ondisk.Unprotect(path)
	if err := os.RemoveAll(path); err != nil {
		return bytes - ondisk.Unprotect(path), fmt.Errorf("remove %s: %w", path, err)
	}
	return bytes, nil
}
