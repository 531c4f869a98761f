package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/output"
	"github.com/muster/muster/orchestrator"
)

// reports are the files that a batch writes, however it ends.
type reports struct {
	junit, summary string
	// prompt is the batch's, once that is known.
	prompt string
}

// BeginBatch checks the flags of a batch. From here on the command asks the user
// nothing, and writes the batch's reports however it ends, even with this error.
func (l *Launcher) BeginBatch() error {
	if l.reports != nil { // a batch that turns out to be a resume has begun already
		return nil
	}
	l.reports = &l.Flags.reports
	// A report that could not be written is found before anything is paid for.
	err := errors.Join(
		l.claimReport("--junit", &l.reports.junit, output.JUnit),
		l.claimReport("--summary", &l.reports.summary, output.Summary))
	if err != nil {
		return err
	}
	if l.Flags.control.Limit < 0 || l.Flags.control.MaxFailures < 0 {
		return errors.New("--limit and --max-failures must be a number of items, or 0 for no limit")
	}
	return nil
}

// SetBatchPrompt gives the reports the prompt that they quote, without its secrets.
func (l *Launcher) SetBatchPrompt(prompt string) {
	if l.Flags.WantsReports() || l.Env.Get("GITHUB_ACTIONS") == "true" {
		l.Flags.reports.prompt = app.Redactor(l.sources())(prompt)
	}
}

// SkipReports undoes [Launcher.BeginBatch], for a command that will have nothing to report.
func (l *Launcher) SkipReports() {
	l.reports = nil
}

// claimReport is [Invocation.claimOutput] for a report that may not be wanted.
// After an error the path is cleared, so that nothing is written there at the exit.
func (inv *Invocation) claimReport(flag string, path *string, kind output.Kind) error {
	if *path == "" {
		return nil
	}
	if err := inv.claimOutput(*path, kind); err != nil {
		*path = ""
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

// claimOutput makes the folder of a file that the command will write, and keeps other commands from that file until the exit.
func (inv *Invocation) claimOutput(path string, kind output.Kind) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	release, err := inv.State().ClaimFile(path)
	if err != nil {
		return err
	}
	inv.claims = append(inv.claims, release)
	return kind.Check(path)
}

// writeReports writes those of a batch, and in GitHub Actions its annotations and step summary.
// It does nothing for a command that is not a batch.
func writeReports(inv *Invocation, result orchestrator.Result) {
	if inv.reports == nil {
		return
	}
	stepSummary := ""
	if inv.Env.Get("GITHUB_ACTIONS") == "true" {
		stepSummary = inv.Env.Get("GITHUB_STEP_SUMMARY")
		// Standard output may be JSON, and GitHub reads both streams.
		out := inv.Stdout
		if inv.WantsJSON() {
			out = inv.Stderr
		}
		_ = report.Annotations(out, result, repositoryPrefix(inv.projectDir())) // as for any write to a log
	}
	write := func(path string, openFlag int, check func(path string) error, render func(io.Writer, string, orchestrator.Result) error) {
		if path == "" {
			return
		}
		var content bytes.Buffer
		// Another file may have appeared there during the batch.
		err := errors.Join(check(path), render(&content, inv.reports.prompt, result))
		if err == nil {
			err = writeFile(path, openFlag, content.String())
		}
		if err != nil {
			inv.Note(fmt.Sprintf("write a report: %v; muster resume writes it again", err))
			inv.failUnlessFailing()
		}
	}
	write(inv.reports.junit, os.O_TRUNC, output.JUnit.Check, report.JUnit)
	write(inv.reports.summary, os.O_TRUNC, output.Summary.Check, report.Markdown)
	write(stepSummary, os.O_APPEND, func(string) error { return nil }, report.Markdown)
}

// repositoryPrefix is the project's path from the top of its repository, with a final slash, or "".
func repositoryPrefix(dir string) string {
	folders := ondisk.Ancestors(dir)
	top := folders[len(folders)-1]
	rel, err := filepath.Rel(top, dir)
	if err != nil || rel == "." {
		return ""
	}
	return filepath.ToSlash(rel) + "/"
}
