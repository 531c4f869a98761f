package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/delivery"
	"github.com/muster/muster/internal/report/page"
	"github.com/muster/muster/internal/runs"
)

// showHTML writes the run's page to path, or for "-" to standard output.
func (a *app) showHTML(ctx context.Context, run runs.Run, path string) error {
	var p page.Page
	r, err := readRun(run, p.Add)
	if err != nil {
		return err
	}
	switch err := a.eachPatch(ctx, run, p.AddDiff); {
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

// eachPatch passes the patch of each of the run's rounds to see. A run with no recorded change has none.
func (a *app) eachPatch(ctx context.Context, run runs.Run, see func(patch string)) (err error) {
	if !delivery.Recorded(run) {
		return nil
	}
	change, err := delivery.Open(ctx, a.state(), run, a.Env)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, change.Close()) }()
	for _, round := range change.Record().Rounds() {
		var patch strings.Builder
		if err := change.Store.Patch(ctx, &patch, round[0], round[1]); err != nil {
			return err
		}
		see(patch.String())
	}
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
	temp, err := os.CreateTemp(filepath.Dir(path), ".muster-*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if err = cmp.Or(write(temp), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return failed{errors.Join(fmt.Errorf("write %s: %w", path, err), os.Remove(temp.Name()))}
	}
	return nil
}
