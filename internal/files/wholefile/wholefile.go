// Package wholefile replaces files whole or not at all.
package wholefile

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
)

// Write replaces the file at path with one that only its owner can read, and that survives a crash of
// the machine. The folder must exist.
func Write(path string, write func(io.Writer) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".muster-")
	if err != nil {
		return err
	}
	if err = cmp.Or(write(temp), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // err says what matters
	}
	return err
}

// WriteBytes is [Write] for data.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteJSON is [Write] for v as a line of JSON.
func WriteJSON(path string, v any) error {
	return Write(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(v) })
}
