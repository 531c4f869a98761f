package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/orchestrator"
)

// reports are the files that a batch writes, however it ends.
type reports struct {
	junit, summary string
	prompt         string
}

// check finds, before anything is paid for, a report that could not be written.
func (r *reports) check() error {
	for flag, path := range map[string]*string{"--junit": &r.junit, "--summary": &r.summary} {
		if *path == "" {
			continue
		}
		err := os.MkdirAll(filepath.Dir(*path), 0o777)
		if info, statErr := os.Stat(*path); statErr == nil && info.IsDir() {
			err = fmt.Errorf("%s is a folder; name a file", *path)
		}
		if err != nil {
			*path = ""
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	return nil
}

func (a *program) writeReports(result orchestrator.Result) {
	r, steps := a.reports, ""
	if a.Env.Get("GITHUB_ACTIONS") == "true" {
		steps = a.Env.Get("GITHUB_STEP_SUMMARY")
		// Standard output may be JSON, and GitHub reads both streams.
		out := a.Stdout
		if a.wantsJSON() {
			out = a.Stderr
		}
		_ = report.Annotations(out, result, a.repositoryPrefix()) // as for any write to a log
	}
	for _, file := range []struct {
		path  string
		flag  int
		write func(io.Writer, string, orchestrator.Result) error
	}{{r.junit, os.O_TRUNC, report.JUnit}, {r.summary, os.O_TRUNC, report.Markdown}, {steps, os.O_APPEND, report.Markdown}} {
		if file.path == "" {
			continue
		}
		var content bytes.Buffer
		out, err := os.OpenFile(file.path, os.O_WRONLY|os.O_CREATE|file.flag, 0o666)
		if err == nil {
			err = file.write(&content, r.prompt, result)
			_, writeErr := out.Write(content.Bytes())
			err = cmp.Or(err, writeErr, out.Close())
		}
		if err != nil {
			a.note(fmt.Sprintf("write a report: %v; muster resume writes it again", err))
			a.exit = cmp.Or(a.exit, exitFailed)
		}
	}
}

// repositoryPrefix is the project's path from the top of its repository, with a final slash, or "".
func (a *program) repositoryPrefix() string {
	dir, _ := filepath.Abs(a.dir) // without it there is no prefix
	folders := ondisk.Ancestors(dir)
	if rel, err := filepath.Rel(folders[len(folders)-1], dir); err == nil && rel != "." {
		return filepath.ToSlash(rel) + "/"
	}
	return ""
}
