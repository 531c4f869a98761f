// Package textfile reads the small text files that users write for muster.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/muster/muster/internal/text"
)

// MaxSize is far above any configuration, skill or prompt, and small enough to read at once.
const MaxSize = 1 << 20

// Read returns the text of a file, as [text.Decode] gives it. It refuses anything but a regular
// file of at most [MaxSize] bytes. Errors name the path.
//
// A file that is not valid in its encoding gives an error that names the line, together with as
// much as can be made of the text. That is enough for a caller that looks only for ASCII words.
func Read(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return "", fmt.Errorf("%s is a folder; name a text file", path)
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file; name a text file", path)
	}
	return ReadNamed(path)
}

// ReadNamed is [Read] for a path that the user typed, which may also be a pipe.
func ReadNamed(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	return ReadFrom(path, f)
}

// ReadFrom is [Read] for a stream, which name stands for in errors.
func ReadFrom(name string, r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxSize {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB; shorten or split it", name, MaxSize>>20)
	}
	s, err := text.Decode(data)
	if errors.Is(err, text.ErrBinary) {
		return "", fmt.Errorf("%s is not text; save it as UTF-8", name)
	}
	if err != nil {
		return s, fmt.Errorf("%s is %w", name, err)
	}
	return s, nil
}
