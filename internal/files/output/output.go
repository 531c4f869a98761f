// Package output keeps a flag that names an output file from destroying some other file.
package output

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
)

// startSize holds the start by which any kind is known.
const startSize = 2048

// Kind is a kind of file that muster writes where the user says.
type Kind struct {
	name  string
	start *regexp.Regexp
}

// The kinds of output.
var (
	Patch   = Kind{"patch", regexp.MustCompile(`\A(diff -|From [0-9a-f]{40}|--- .*\n\+\+\+ )`)}
	JUnit   = Kind{"JUnit report", regexp.MustCompile(`\A(<\?xml[^>]*>)?\s*<testsuite`)}
	Summary = Kind{"summary of a batch", regexp.MustCompile(`\A## muster batch `)}
	Page    = Kind{"report of muster's", regexp.MustCompile(`(?s)\A\s*<!doctype html>.*<title>muster[: ]`)}
)

// Check returns an error if writing to path would destroy anything but a file of this kind.
// Nothing is lost with an empty file, a device or a pipe.
func (k Kind) Check(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil // there is nothing to lose, and the write will say if it cannot be done
	case info.IsDir():
		return fmt.Errorf("%s is a folder; name a file", path)
	case !info.Mode().IsRegular() || info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	start, err := io.ReadAll(io.LimitReader(file, startSize))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if !k.start.Match(start) {
		return fmt.Errorf("%s is not a %s, so muster does not overwrite it; name another file, or remove that one", path, k.name)
	}
	return nil
}
