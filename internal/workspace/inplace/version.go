package inplace

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	spoolFile = "inplace.spool"
	// racyWindow is the coarsest file time in common use. A file that was this fresh when it
	// was read may have changed again without its time showing it.
	racyWindow = 2 * time.Second
)

// version is one state of a file. Nil is a file that does not exist.
type version struct {
	Size int64       `json:"size"`
	Mode fs.FileMode `json:"mode"`
	Time int64       `json:"time"` // of its last change, in Unix nanoseconds
	Racy bool        `json:"racy,omitempty"`
	Copy extent      `json:"copy,omitzero"`
	// info is nil for a version that an earlier process saw.
	info fs.FileInfo
}

// extent is a file's content in the spool.
type extent struct {
	Sum    string `json:"sum"`
	Offset int64  `json:"offset"`
	Length int    `json:"length"`
}

func newVersion(info fs.FileInfo) *version {
	return &version{
		Size: info.Size(),
		Mode: info.Mode(),
		Time: info.ModTime().UnixNano(),
		Racy: time.Since(info.ModTime()) < racyWindow,
		info: info,
	}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (v *version) kept() bool { return v.Copy.Sum != "" }

func sameStat(a, b *version) bool {
	replaced := a.info != nil && b.info != nil && !os.SameFile(a.info, b.info)
	return a.Size == b.Size && a.Mode == b.Mode && a.Time == b.Time && !replaced
}

func (v *version) equal(w *version) bool {
	switch {
	case v == nil || w == nil:
		return v == w
	case v.kept() && w.kept():
		return v.Copy.Sum == w.Copy.Sum && v.Mode == w.Mode
	}
	return sameStat(v, w)
}

// adopt takes from now what a new checkout does not preserve: the time, and all permissions but the right to execute.
func (v *version) adopt(now *version) {
	const preserved = fs.ModeType | 0o100
	if v.Mode&preserved == now.Mode&preserved {
		v.Mode = now.Mode
	}
	v.Time = now.Time
	v.Racy = true
	v.info = now.info
}

// openSpool opens the file that holds the copies. New ones go after what it has.
func (t *tree) openSpool() error {
	if err := os.MkdirAll(t.spoolDir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(t.spoolDir, spoolFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close() // err says what matters
		return err
	}
	t.spool = file
	t.spooled = info.Size()
	return nil
}

// keep stores data as the copy of v, unless the spool is full.
func (t *tree) keep(v *version, data []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.spooled > maxKept {
		return nil
	}
	if t.spool == nil {
		if err := t.openSpool(); err != nil {
			return fmt.Errorf("keep a copy of the project's files: %w", err)
		}
	}
	if _, err := t.spool.WriteAt(data, t.spooled); err != nil {
		return fmt.Errorf("keep a copy of the project's files: %w", err)
	}
	v.Copy = extent{Sum: digest(data), Offset: t.spooled, Length: len(data)}
	t.spooled += int64(len(data))
	return nil
}

// text returns a version's content, if it was kept and is not binary.
func (t *tree) text(v *version) (string, bool) {
	if v == nil {
		return "", true
	}
	if !v.kept() || v.Copy.Length < 0 {
		return "", false
	}
	data := make([]byte, v.Copy.Length)
	_, err := t.spool.ReadAt(data, v.Copy.Offset)
	// The spool is not synced, so a loss of power may have taken some of it.
	return string(data), err == nil && !bytes.Contains(data, []byte{0}) && digest(data) == v.Copy.Sum
}
