package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/files/output"
	"github.com/muster/muster/internal/files/wholefile"
)

// createFile writes a new file and its folders, and never replaces one.
func createFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	err := writeFile(path, os.O_EXCL, content)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; edit it, or move it away first", path)
	}
	return err
}

// writeFile is [os.WriteFile] with a choice of openFlag: os.O_EXCL, os.O_TRUNC or os.O_APPEND.
func writeFile(path string, openFlag int, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|openFlag, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

func printCreated(inv *Invocation, path, advice string) {
	inv.PrintJSON(map[string]string{"path": path})
	inv.PrintText("Wrote %s. %s\n", path, advice)
}

// writePrivate writes a web page that only its owner can read, whole or not at all. It replaces no file but another such page.
func writePrivate(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// A rename would put a file in the place of a device or a pipe.
	if !canBeRegularFile(path) {
		return fmt.Errorf("%s is not a regular file; name one, or - for standard output", path)
	}
	if err := output.Page.Check(path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := wholefile.Write(path, write); err != nil {
		return Failed(fmt.Errorf("write %s: %w", path, err))
	}
	return nil
}

// canBeRegularFile reports whether path names a regular file, or one that does not exist yet.
func canBeRegularFile(path string) bool {
	if strings.HasSuffix(filepath.ToSlash(path), "/") {
		return false
	}
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular()
}
