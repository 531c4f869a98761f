// Package wholefile replaces files whole or not at all.
package wholefile

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Options say how to write a file. The zero value gives a file that only its owner can read, and that
// survives a crash of the machine.
type Options struct {
	// Perm is the file's permissions, before the umask. Zero means 0o600.
	Perm fs.FileMode
	// NoSync skips the wait for the disk. Other processes still see the file whole or not at all,
	// but a crash of the machine may lose its content.
	NoSync bool
	// TempPrefix begins the name of the temporary file. Empty means ".muster-".
	TempPrefix string
	// TempDir holds the temporary file, and must be on the same file system. Empty means the file's own folder.
	TempDir string
}

// Write replaces the file at path with what write produces, by way of a temporary file.
// The folder must exist. After an error, the file is as it was.
func (o Options) Write(path string, write func(io.Writer) error) error {
	name := filepath.Join(cmp.Or(o.TempDir, filepath.Dir(path)), cmp.Or(o.TempPrefix, ".muster-")+rand.Text())
	temp, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(o.Perm, 0o600))
	if err != nil {
		return err
	}
	if err := o.commit(temp, path, write); err != nil {
		_ = os.Remove(name) // err says what matters
		return err
	}
	return nil
}

// commit fills temp, closes it and renames it to path.
func (o Options) commit(temp *os.File, path string, write func(io.Writer) error) error {
	defer func() { _ = temp.Close() }() // for the early returns
	if err := write(temp); err != nil {
		return err
	}
	if !o.NoSync {
		if err := temp.Sync(); err != nil {
			return err
		}
	}
	if err := temp.Close(); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// WriteBytes is [Options.Write] for data.
func (o Options) WriteBytes(path string, data []byte) error {
	return o.Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write is [Options.Write] with the default options.
func Write(path string, write func(io.Writer) error) error {
	return Options{}.Write(path, write)
}

// WriteBytes is [Write] for data.
func WriteBytes(path string, data []byte) error {
	return Options{}.WriteBytes(path, data)
}

// WriteJSON is [Write] for v as a line of JSON.
func WriteJSON(path string, v any) error {
	return Write(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(v) })
}
