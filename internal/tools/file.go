package tools

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/workers"
)

// A file is a regular file, loaded in order to be shown or replaced.
// Its info is nil if it is yet to be created.
type file struct {
	place
	data  []byte // only the head, if the file is large
	large bool
	stamp stamp
}

func load(p place) (file, error) {
	if p.info == nil {
		return file{place: p}, nil
	}
	r, info, err := openRegular(p.area.root, p.rel)
	if err != nil {
		return file{}, ioFault("read", p.shown, err)
	}
	defer r.Close() //nolint:errcheck // only read
	p.info = info
	f := file{place: p, large: info.Size() > maxEditBytes}
	size := info.Size()
	if f.large {
		size = headBytes
	}
	// If the file changes meanwhile, replace notices.
	f.data = make([]byte, size)
	n, _, err := readFull(r, f.data)
	if err != nil {
		return file{}, ioFault("read", p.shown, err)
	}
	f.data = f.data[:n]
	if f.large {
		f.stamp = stampOfLarge(info)
	} else {
		f.stamp = stampOf(f.data)
	}
	return f, nil
}

// save gives f new content, and returns any remarks for the model.
func (v *view) save(f file, data []byte) (remarks string, err error) {
	if f.wouldGain(data, secret.Mark) {
		return "", faultf(faultRefused, "%s stands for a key, and is not written. If you typed a value there, it is one of the user's secrets: "+
			"choose another. To keep a key that the file has, use edit, on text that leaves it out.", secret.Mark)
	}
	if f.wouldGain(data, workers.TrimmedMark) {
		return "", faultf(faultRefused, "the text ends in a note about your shortened history. Send the whole text.")
	}
	if err := f.checkNotebook(data); err != nil {
		return "", err
	}
	if err := v.beforeWrite(f); err != nil {
		return "", err
	}
	changedUnseen := f.info != nil && v.seen.stale(f.rel, f.stamp)

	temp := path.Join(path.Dir(f.rel), ".muster-"+rand.Text()[:10]+".tmp")
	v.seen.record(temp, unfinished)
	written, err := f.replace(temp, data)
	v.seen.forget(temp)
	if errors.Is(err, errChanged) {
		return "", faultf(faultStale, "%s changed during this call, and was not written. Read it again, then retry.", f.shown)
	}
	if err != nil {
		return "", ioFault("write", f.shown, err)
	}
	v.changed = true

	switch {
	case changedUnseen:
		// The edit has not shown the agent that change, so the file stays stale.
		remarks += " The file had changed since you read it: read it again to see how."
	case len(data) > maxEditBytes:
		v.seen.record(f.rel, stampOfLarge(written))
	default:
		v.seen.record(f.rel, stampOf(data))
	}
	if f.info != nil && f.info.Mode()&0o222 == 0 {
		remarks += " The file is marked read-only, and stays so."
	}
	if f.info != nil && hasOtherLinks(f.info) {
		remarks += " Its other hard links keep the old content."
	}
	return remarks, nil
}

// wouldGain reports whether data holds mark more often than the file does now.
func (f file) wouldGain(data []byte, mark string) bool {
	encoded := []byte(mark)
	if format, err := text.FormatOf(f.data); err == nil {
		encoded = bytes.TrimPrefix(format.Encode(mark), []byte(format.BOM))
	}
	return bytes.Count(data, encoded) > bytes.Count(f.data, encoded)
}

// beforeWrite lets the workspace keep a copy of f, or refuse its change.
func (v *view) beforeWrite(f file) error {
	if v.config.BeforeWrite == nil {
		return nil
	}
	if err := v.config.BeforeWrite(f.rel); err != nil {
		return faultf(faultRefused, "%s", v.hideRoot(err.Error()))
	}
	return nil
}

var errChanged = errors.New("the file changed")

// replace writes data to the temporary file called name, and renames that over the file. A reader or
// a crash therefore never sees half of it, and its other hard links, which may lie outside the
// project, keep the old content.
func (f file) replace(name string, data []byte) (written fs.FileInfo, err error) {
	root := f.area.root
	perm := fs.FileMode(0o600) // until it has the old file's owner and mode
	if f.info == nil {
		perm = 0o666
		if err := root.MkdirAll(path.Dir(f.rel), 0o777); err != nil {
			return nil, err
		}
	}
	temp, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = root.Remove(name)
		}
	}()
	written, err = f.fill(temp, data)
	if err != nil {
		_ = temp.Close() // the first error says more
		return nil, err
	}
	if err := temp.Close(); err != nil {
		return nil, err
	}
	if f.changed() {
		return nil, errChanged
	}
	return written, root.Rename(name, f.rel)
}

// fill writes data to temp, and gives it the owner and mode of f.
func (f file) fill(temp *os.File, data []byte) (fs.FileInfo, error) {
	if _, err := temp.Write(data); err != nil {
		return nil, err
	}
	if f.info != nil {
		keepOwner(temp, f.info) // first, as it clears the setuid bit
		if err := temp.Chmod(f.info.Mode()); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return nil, err
		}
	}
	if err := temp.Sync(); err != nil {
		return nil, err
	}
	return temp.Stat()
}

// changed reports whether someone else has changed or created the file since it was loaded.
func (f file) changed() bool {
	now, err := f.area.root.Lstat(f.rel)
	if f.info == nil {
		return err == nil
	}
	return err != nil || !os.SameFile(now, f.info) || stampOfLarge(now) != stampOfLarge(f.info)
}
