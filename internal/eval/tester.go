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
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// Finding says whether a task can tell good work from none.
type Finding struct {
	Task string `json:"task"`
	// Problem is "" if its check fails at the start, and passes on any solution that it has.
	Problem string `json:"problem,omitempty"`
	// AtStart is the first line of the check's failure, for a task with no solution.
	// It is then the only way for the user to spot a check that can never pass.
	AtStart string `json:"at_start,omitempty"`
	// Solved says that it has a solution.
	Solved bool `json:"solved"`
}

// Tester tries tasks without a model, one at a time. It must be closed.
type Tester struct {
	area    scratchArea
	config  *configs.Config
	release func() error
}

// NewTester runs commands under the sandbox settings of config.
func NewTester(env configs.Env, config *configs.Config) (*Tester, error) {
	folder, err := runs.State(env.StateDir()).CreateEval()
	if err != nil {
		return nil, err
	}
	release, err := folder.Hold()
	return &Tester{area: scratchArea{folder: folder, env: env}, config: config, release: release}, err
}

// Close removes its copies and caches.
func (v *Tester) Close() error { return errors.Join(v.release(), removeAll(v.area.folder.Dir)) }

// try returns how t's check fails on its start or its solution, or "". If the copy or the setup
// fails, no check runs, and broken says why.
func (v *Tester) try(ctx context.Context, t *Task, solved bool) (failure, broken string, err error) {
	s := v.area.newScratch("test", t, v.config).forChecks() // no agent works here
	_, err = s.fill(ctx, solved)
	if err == nil {
		failure, err = s.runCheck(ctx)
	}
	if fault, ok := errors.AsType[taskFault](err); ok {
		return "", fault.Error(), nil
	}
	return failure, "", err
}

// Validate tries t's check on its start and on its solution.
func (v *Tester) Validate(ctx context.Context, t *Task) (Finding, error) {
	f := Finding{Task: t.Name, Solved: t.Solution != Solution{}}
	failure, problem, err := v.try(ctx, t, false)
	if !f.Solved {
		f.AtStart, _, _ = strings.Cut(text.Clip(failure, maxReason), "\n")
	}
	switch {
	case err != nil || problem != "":
	case failure == "":
		problem = "Its check passes before any work is done."
	case f.Solved:
		failure, problem, err = v.try(ctx, t, true)
		if failure != "" {
			problem = "Its solution does not pass. " + failure
		}
	}
	f.Problem = text.Clip(problem, maxReason)
	return f, err
}

const (
	// maxLog is how many commits a draft looks back, which keeps the log of a long history quick to read.
	maxLog = 5000
	// maxPaths leaves out bulk edits and imports, whose messages do not describe what they change.
	maxPaths = 40
	// triesPerTask bounds the work in a history whose tests do not run today.
	triesPerTask = 10
	// maxNameWords and maxNameLength keep a task's name short enough for a table.
	maxNameWords  = 5
	maxNameLength = 60
	// shortID is the length to which git abbreviates a commit's id.
	shortID = 7
)

// Draft says what to draft tasks from.
type Draft struct {
	// Project is the user's folder, and Dir the suite's. Both are absolute.
	Project, Dir string
	// History is that of Project.
	History *gitstore.History
	Count   int
	// Test runs the project's tests, after Setup.
	Test, Setup string
	// Observe is told of each commit that was tried. problem says why it makes no task, and is "" if it makes one.
	Observe func(commit gitstore.Past, problem string)
}

// Draft writes a task for each of the latest commits that changed code and tests, if the tests
// pass before it, its own then fail, and all pass after it. It returns the new files, and replaces none.
func (v *Tester) Draft(ctx context.Context, d Draft) (files []string, err error) {
	commits, err := d.History.Log(ctx, maxLog)
	if err != nil {
		return nil, err
	}
	tries := 0
	for _, commit := range commits {
		t := d.taskFor(commit)
		if t == nil {
			continue
		}
		file := filepath.Join(d.Dir, t.Name+".yaml")
		if ondisk.Exists(file) {
			continue
		}
		tries++
		if len(files) == d.Count || tries/triesPerTask > d.Count {
			break
		}
		t.Commit, err = d.History.Resolve(ctx, commit.ID+"^")
		if err != nil {
			return files, err
		}
		problem, err := v.validateDraft(ctx, t)
		if err != nil {
			return files, err
		}
		if problem == "" {
			files = append(files, file)
			if err := writeTask(file, t, d.Project); err != nil {
				return files, err
			}
		}
		d.Observe(commit, problem)
	}
	return files, nil
}

// taskFor returns the task of redoing commit, or nil if the commit is unsuitable.
// The caller sets the commit to start from.
func (d Draft) taskFor(commit gitstore.Past) *Task {
	var tests []string
	changesCode := false
	for _, name := range commit.Paths {
		switch {
		case testPath.MatchString(name):
			tests = append(tests, name)
		case !prosePath.MatchString(name):
			changesCode = true
		}
	}
	prompt := strings.TrimSpace(trailer.ReplaceAllString(text.Printable(commit.Message), ""))
	if len(tests) == 0 || !changesCode || len(commit.Paths) > maxPaths || prompt == "" {
		return nil
	}
	return &Task{
		Name:     taskName(commit),
		Prompt:   prompt,
		Setup:    d.Setup,
		Verify:   d.Test,
		Check:    Check{Command: d.Test, Commit: commit.ID, Paths: tests, Timeout: defaultCheckTimeout},
		Solution: Solution{Commit: commit.ID},
		history:  d.History,
	}
}

// validateDraft returns why t cannot serve as a task, or "". On top of what [Tester.Validate]
// asks, the tests that the project had before the commit must pass.
func (v *Tester) validateDraft(ctx context.Context, t *Task) (problem string, err error) {
	finding, err := v.Validate(ctx, t)
	if err != nil || finding.Problem != "" {
		return finding.Problem, err
	}
	withOldTests := *t
	withOldTests.Check.Commit = ""
	withOldTests.Check.Paths = nil
	failure, problem, err := v.try(ctx, &withOldTests, false)
	if failure != "" {
		problem = "The old tests fail too. " + failure
	}
	return problem, err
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
	words = words[:min(len(words), maxNameWords)]
	name := strings.Join(slices.Insert(words, 0, commit.ID[:shortID]), "-")
	return name[:min(len(name), maxNameLength)]
}

// writeTask writes the YAML itself, in a layout that is easy to edit. A string quoted for Go is also valid YAML.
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
		fmt.Fprintf(&b, "    - %q\n", name)
	}
	fmt.Fprintf(&b, "solution:\n  commit: %q\n", t.Solution.Commit)
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(b.String()), 0o666)
}
