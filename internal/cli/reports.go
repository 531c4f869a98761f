package cli

import (
	"bytes"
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
	// prompt is the batch's, once that is known.
	prompt string
}

// BeginBatch checks the flags of a batch. From here on the command asks the user
// nothing, and writes the batch's reports however it ends, even with this error.
func (l *Launcher) BeginBatch() error {
	l.reports = &l.Flags.reports
	return l.Flags.checkBatchFlags()
}

// SetBatchPrompt gives the reports the prompt that they quote.
func (l *Launcher) SetBatchPrompt(prompt string) {
	l.Flags.reports.prompt = prompt
}

// SkipReports undoes [Launcher.BeginBatch], for a command that will have nothing to report.
func (l *Launcher) SkipReports() {
	l.reports = nil
}

// check finds, before anything is paid for, a report that could not be written.
// It clears that report's path, so that the problem is not reported again at the exit.
func (r *reports) check() error {
	if err := prepareReportPath(r.junit); err != nil {
		r.junit = ""
		return fmt.Errorf("--junit: %w", err)
	}
	if err := prepareReportPath(r.summary); err != nil {
		r.summary = ""
		return fmt.Errorf("--summary: %w", err)
	}
	return nil
}

// prepareReportPath makes the folder of a report, if the report is wanted.
func prepareReportPath(path string) error {
	if path == "" {
		return nil
	}
	mkdirErr := os.MkdirAll(filepath.Dir(path), 0o777)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; name a file", path)
	}
	return mkdirErr
}

// writeReports writes those of a batch, and in GitHub Actions its annotations and step summary.
// It does nothing for a command that is not a batch.
func writeReports(inv *Invocation, result orchestrator.Result) {
	if inv.reports == nil {
		return
	}
	files := []reportFile{
		{path: inv.reports.junit, openFlag: os.O_TRUNC, render: report.JUnit},
		{path: inv.reports.summary, openFlag: os.O_TRUNC, render: report.Markdown},
	}
	if inv.Env.Get("GITHUB_ACTIONS") == "true" {
		files = append(files, reportFile{path: inv.Env.Get("GITHUB_STEP_SUMMARY"), openFlag: os.O_APPEND, render: report.Markdown})
		// Standard output may be JSON, and GitHub reads both streams.
		out := inv.Stdout
		if inv.WantsJSON() {
			out = inv.Stderr
		}
		_ = report.Annotations(out, result, repositoryPrefix(inv.Dir)) // as for any write to a log
	}
	for _, file := range files {
		if file.path == "" {
			continue
		}
		if err := file.write(inv.reports.prompt, result); err != nil {
			inv.Note(fmt.Sprintf("write a report: %v; muster resume writes it again", err))
			inv.failUnlessFailing()
		}
	}
}

// reportFile is one report, and where it goes.
type reportFile struct {
	path string
	// openFlag is os.O_TRUNC or os.O_APPEND.
	openFlag int
	render   func(out io.Writer, prompt string, result orchestrator.Result) error
}

func (f reportFile) write(prompt string, result orchestrator.Result) error {
	var content bytes.Buffer
	if err := f.render(&content, prompt, result); err != nil {
		return err
	}
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|f.openFlag, 0o666)
	if err != nil {
		return err
	}
	if _, err := out.Write(content.Bytes()); err != nil {
		_ = out.Close() // the write's error says what is wrong
		return err
	}
	return out.Close()
}

// repositoryPrefix is the project's path from the top of its repository, with a final slash, or "".
func repositoryPrefix(project string) string {
	dir, _ := filepath.Abs(project) // without it there is no prefix
	folders := ondisk.Ancestors(dir)
	top := folders[len(folders)-1]
	rel, err := filepath.Rel(top, dir)
	if err != nil || rel == "." {
		return ""
	}
	return filepath.ToSlash(rel) + "/"
}
