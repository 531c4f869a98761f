package carry

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/workspace/gitstore"
)

// Replay makes an item's change in the slot that has the project at dir.
// If a file has edits that conflict with it, Replay names that file, and changes nothing.
func (w *Work) Replay(ctx context.Context, it *Item, dir string) (conflict string, err error) {
	var changes []gitstore.BlobChange
	for _, e := range it.Edits {
		if !e.Present {
			changes = append(changes, e.BlobChange)
		}
	}
	return w.apply(ctx, changes, dir)
}

// Undo is like [Work.Replay], but takes out what the base has of the item's change.
func (w *Work) Undo(ctx context.Context, it *Item, dir string) (conflict string, err error) {
	var changes []gitstore.BlobChange
	for _, e := range it.Edits {
		if e.Present {
			changes = append(changes, gitstore.BlobChange{Path: e.Path, Before: e.After, After: e.Original})
		}
	}
	return w.apply(ctx, changes, dir)
}

// IsIn reports whether the slot that has the project at dir has each file of an item's change just as that left it.
func (w *Work) IsIn(it *Item, dir string) bool {
	root, err := w.openSlot(dir)
	if err != nil {
		return false
	}
	defer func() { _ = root.Close() }() // it was only read
	return len(it.Edits) > 0 && !slices.ContainsFunc(it.Edits, func(e Edit) bool {
		after, err := w.file(e.After)
		return err != nil || !read(root, e.Path).sameContent(after)
	})
}

func (w *Work) openSlot(dir string) (*os.Root, error) {
	return os.OpenRoot(strings.TrimSuffix(dir, filepath.FromSlash("/"+w.Prefix)))
}

// file is what a slot has at a path, or is to get.
type file struct {
	exists, link, executable bool
	content                  []byte
}

func (f file) sameContent(other file) bool {
	return f.exists == other.exists && f.link == other.link && bytes.Equal(f.content, other.content)
}

func (w *Work) apply(ctx context.Context, changes []gitstore.BlobChange, dir string) (conflict string, err error) {
	if len(changes) == 0 {
		return "", nil
	}
	root, err := w.openSlot(dir)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	results := make([]file, len(changes))
	for i, c := range changes {
		var clean bool
		results[i], clean, err = w.outcome(ctx, read(root, c.Path), c)
		if err != nil || !clean {
			return c.Path, err
		}
	}
	// All removals come first, since a file may take the place of a folder, and the reverse.
	for _, c := range changes {
		_ = root.Remove(c.Path) // there may be none, and a write reports whatever is in its way
	}
	for i, c := range changes {
		if err := write(root, c.Path, results[i]); err != nil {
			return "", err
		}
	}
	return "", nil
}

// outcome returns what c makes of a file.
func (w *Work) outcome(ctx context.Context, now file, c gitstore.BlobChange) (_ file, clean bool, err error) {
	before, beforeErr := w.file(c.Before)
	after, afterErr := w.file(c.After)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return file{}, false, err
	}
	if now.exists && before.executable == after.executable {
		after.executable = now.executable
	}
	if now.sameContent(before) || now.sameContent(after) {
		return after, true, nil
	}
	for _, f := range []file{now, before, after} {
		if !f.exists || f.link {
			return file{}, false, nil
		}
	}
	after.content, clean, err = gitstore.MergeText(ctx, now.content, before.content, after.content)
	return after, clean, err
}

// merge applies the difference between two versions to content.
func (w *Work) merge(ctx context.Context, content []byte, from, to gitstore.Blob) (merged []byte, clean bool, err error) {
	before, beforeErr := w.content(from)
	after, afterErr := w.content(to)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, false, err
	}
	return gitstore.MergeText(ctx, content, before, after)
}

func (w *Work) file(b gitstore.Blob) (file, error) {
	content, err := w.content(b)
	return file{exists: b.ID != "", link: b.IsLink(), executable: b.IsExecutable(), content: content}, err
}

// read takes a folder, and whatever cannot be read, for no file.
func read(root *os.Root, name string) file {
	info, err := root.Lstat(name)
	if err != nil {
		return file{}
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := root.Readlink(name)
		return file{exists: err == nil, link: true, content: []byte(target)}
	}
	content, err := root.ReadFile(name)
	return file{exists: err == nil, executable: info.Mode()&0o100 != 0, content: content}
}

func write(root *os.Root, name string, f file) error {
	if !f.exists {
		return nil
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	_ = root.Remove(name) // a folder that the removals have left empty
	switch {
	case f.link:
		return root.Symlink(string(f.content), name)
	case f.executable:
		return root.WriteFile(name, f.content, 0o777)
	}
	return root.WriteFile(name, f.content, 0o666)
}
