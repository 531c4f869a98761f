package proc

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/muster/muster/internal/shell/sandbox"
)

// Piped is a command that the caller talks to. It is safe for concurrent use, and must be closed.
type Piped struct {
	Stdin, Stdout, Stderr *os.File
	// Wait returns the exit code once the command has ended.
	Wait func() int
	// Hint is [Outcome.Hint] for a failure with this output.
	Hint func(output string) string
	// Close kills all that the command started, and closes the streams. It returns an error if a process survives.
	Close func() error
}

// StartPiped starts c in a group of its own. Its output is neither bounded nor redacted, and it has no timeout.
func StartPiped(c Command) (*Piped, error) {
	var readers, writers [3]*os.File // by descriptor
	for i := range readers {
		var err error
		readers[i], writers[i], err = os.Pipe()
		if err != nil {
			closeFiles(readers[:]...)
			closeFiles(writers[:]...)
			return nil, err
		}
	}
	p := &Piped{Stdin: writers[0], Stdout: readers[1], Stderr: readers[2]}
	var g Group
	sh, t, err := g.start(c, sandbox.Program{Input: readers[0], Output: writers[1], Errors: writers[2]})
	closeFiles(readers[0], writers[1], writers[2])
	if err != nil {
		closeFiles(p.Stdin, p.Stdout, p.Stderr)
		return nil, fmt.Errorf("start command: %w", errors.Join(err, g.box.Close()))
	}
	p.Wait = sync.OnceValue(sh.Wait)
	p.Hint = func(output string) string {
		if sh.Hint == nil {
			return ""
		}
		return sh.Hint(1, output, c.Withheld)
	}
	p.Close = sync.OnceValue(func() error {
		killErr := kill(t)
		boxErr := g.box.Close()
		t.release()
		closeFiles(p.Stdin, p.Stdout, p.Stderr)
		if killErr == nil {
			p.Wait()
		}
		return errors.Join(killErr, boxErr)
	})
	return p, nil
}

// closeFiles closes pipes, which may be nil or closed already.
func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
