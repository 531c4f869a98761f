package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

const (
	// maxLog is how far back a draft looks.
	maxLog = 5000
	// A commit of more than maxPaths is a sweep or an import, which its message does not describe.
	maxPaths = 40
	// triesPerTask bounds the work in a history whose tests do not run today.
	triesPerTask = 10
)

// Draft says what to draft tasks from.
type Draft struct {
	// Project is the user's folder, and Dir the suite's. Both are absolute.
	Project, Dir string
	Count        int
	// Test runs the project's tests, after Setup.
	Test, Setup string
	// Observe is told of each commit that was tried, and why it makes no task, or "".
	Observe func(commit gitstore.Past, problem string)
}

// Draft writes a task for each of the latest commits that changed code and tests, if the tests
// pass before it, its own then fail, and all pass after it. It returns the new files, and replaces none.
func (v *Tester) Draft(ctx context.Context, d Draft) (files []string, err error) {
	history, err := gitstore.OpenHistory(ctx, d.Project, v.workshop.env)
	if err != nil {
		return nil, err
	}
	commits, err := history.Log(ctx, maxLog)
	if err != nil {
		return nil, err
	}
	tries := 0
	for _, commit := range commits {
		tests := slices.DeleteFunc(slices.Clone(commit.Paths), func(name string) bool { return !testPath.MatchString(name) })
		changesCode := slices.ContainsFunc(commit.Paths, func(name string) bool { return !testPath.MatchString(name) && !prosePath.MatchString(name) })
		prompt := strings.TrimSpace(trailer.ReplaceAllString(text.Printable(commit.Message), ""))
		file := filepath.Join(d.Dir, taskName(commit)+".yaml")
		if _, err := os.Stat(file); err == nil || len(tests) == 0 || !changesCode || len(commit.Paths) > maxPaths || prompt == "" {
			continue
		}
		if tries++; len(files) == d.Count || tries/triesPerTask > d.Count {
			break
		}
		t := &Task{
			Name: stem(file), Prompt: prompt, Setup: d.Setup, Verify: d.Test, Solution: Solution{Commit: commit.ID}, history: history,
			Check: Check{Command: d.Test, Commit: commit.ID, Paths: tests, Timeout: checkTime},
		}
		if t.Commit, err = history.Resolve(ctx, commit.ID+"^"); err != nil {
			return files, err
		}
		problem, err := v.qualify(ctx, t)
		if err == nil && problem == "" {
			err, files = writeTask(file, t, d.Project), append(files, file)
		}
		if err != nil {
			return files, err
		}
		d.Observe(commit, problem)
	}
	return files, nil
}

// qualify returns why t makes no task, or "".
func (v *Tester) qualify(ctx context.Context, t *Task) (problem string, err error) {
	finding, err := v.Validate(ctx, t)
	if err != nil || finding.Problem != "" {
		return finding.Problem, err
	}
	before := *t
	before.Check.Commit, before.Check.Paths = "", nil
	failure, err := v.try(ctx, &before, false)
	if fault, ok := errors.AsType[taskFault](err); ok {
		return fault.Error(), nil
	}
	if failure != "" {
		return "The old tests fail too. " + failure, err
	}
	return "", err
}

var (
	testPath  = regexp.MustCompile(`(^|/)(tests?|__tests__|specs?|testdata|__snapshots__)/|(^|/)(test_[^/]*|conftest|tests?)\.\w+$|([._](test|spec)|[a-z0-9]Tests?)\.\w+$`)
	prosePath = regexp.MustCompile(`(?i)\.(md|rst|adoc)$|(^|/)(docs?/|changelog|changes$|news$)`)
	// trailer matches the lines that name people and reviews.
	trailer = regexp.MustCompile(`(?mi)^([a-z-]+-by|change-id|reviewed-on|auto-submit|[a-z-]*trybot[a-z-]*|cc):.*\n?`)
	notWord = regexp.MustCompile(`[^a-z0-9]+`)
)

func taskName(commit gitstore.Past) string {
	subject, _, _ := strings.Cut(strings.ToLower(commit.Message), "\n")
	words := strings.Fields(notWord.ReplaceAllString(subject, " "))
	name := strings.Join(append([]string{commit.ID[:7]}, words[:min(len(words), 5)]...), "-")
	return name[:min(len(name), 60)]
}

// writeTask lays the file out for editing. Go's quoting of a string is also YAML's.
func writeTask(file string, t *Task, project string) error {
	repo, err := filepath.Rel(filepath.Dir(file), project)
	if err != nil {
		repo = project
	}
	var b strings.Builder
	b.WriteString("# Drafted from a commit. Add to the prompt every name and behaviour that the check's tests rely on.\nprompt: |\n")
	for line := range strings.Lines(t.Prompt + "\n") {
		b.WriteString(strings.TrimRight("  "+line, " \t\r\n") + "\n")
	}
	fmt.Fprintf(&b, "repo: %q\ncommit: %q\n", path.Clean(filepath.ToSlash(repo)), t.Commit)
	if t.Setup != "" {
		fmt.Fprintf(&b, "setup: %q\n", t.Setup)
	}
	fmt.Fprintf(&b, "verify: %q\ncheck:\n  command: %q\n  commit: %q\n  paths:\n", t.Verify, t.Check.Command, t.Check.Commit)
	for _, name := range t.Check.Paths {
		b.WriteString("    - " + strconv.Quote(name) + "\n")
	}
	fmt.Fprintf(&b, "solution:\n  commit: %q\n", t.Solution.Commit)
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(b.String()), 0o666)
}
