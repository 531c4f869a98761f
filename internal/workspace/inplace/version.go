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
	return &version{Size: info.Size(), Mode: info.Mode(), Time: info.ModTime().UnixNano(), Racy: time.Since(info.ModTime()) < racyWindow, info: info}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (v *version) kept() bool { return v.Copy.Sum != "" }

func sameStat(a, b *version) bool {
	return a.Size == b.Size && a.Mode == b.Mode && a.Time == b.Time && (a.info == nil || b.info == nil || os.SameFile(a.info, b.info))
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

// adopt takes from now what a new checkout does not preserve: the time, and the permissions but one.
func (v *version) adopt(now *version) {
	if (v.Mode^now.Mode)&(fs.ModeType|0o100) == 0 {
		v.Mode = now.Mode
	}
	v.Time, v.Racy, v.info = now.Time, true, now.info
}

// openSpool goes on after whatever the spool holds.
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
	t.spool, t.spooled = file, info.Size()
	return nil
}

func (t *tree) keep(v *version, data []byte) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.spooled > maxKept {
		return nil
	}
	if t.spool == nil {
		err = t.openSpool()
	}
	if err == nil {
		_, err = t.spool.WriteAt(data, t.spooled)
	}
	if err != nil {
		return fmt.Errorf("keep a copy of the project's files: %w", err)
	}
	v.Copy = extent{digest(data), t.spooled, len(data)}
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
