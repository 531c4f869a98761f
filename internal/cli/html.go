package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/ui/page"
	"github.com/muster/muster/internal/workspace/delivery"
)

// showHTML writes the run's page to path, or for "-" to standard output.
func (a *program) showHTML(ctx context.Context, run runs.Run, path string) error {
	var p page.Page
	r, err := readRun(run, p.Add)
	if err != nil {
		return err
	}
	switch err := delivery.EachPatch(ctx, a.state(), run, a.Env, p.AddDiff); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil: // the rest of the page is still worth having
		problem := fmt.Sprintf("the report lacks the diff: %v", err)
		p.Note(problem)
		a.note(problem)
	}
	write := func(w io.Writer) error { return p.Write(w, r.Result, r.Status == statusRunning) }
	if path == "-" {
		if err := write(a.Stdout); err != nil {
			return failed{fmt.Errorf("write the report: %w", err)}
		}
		return nil
	}
	if err := writePrivate(path, write); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	if a.wantsJSON() {
		a.printJSON(r)
	}
	a.note("wrote " + path)
	return nil
}

// writePrivate replaces the file at path, whole or not at all, with one that only its owner can read.
func writePrivate(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// A rename would put a file in the place of a device or a pipe.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() || os.IsPathSeparator(path[len(path)-1]) {
		return fmt.Errorf("%s is not a regular file; name one, or - for standard output", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := wholefile.Write(path, write); err != nil {
		return failed{fmt.Errorf("write %s: %w", path, err)}
	}
	return nil
}
