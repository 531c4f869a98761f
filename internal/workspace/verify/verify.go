package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/shell/testlog"
	"github.com/muster/muster/internal/text"
)

const (
	// maxLastLine keeps a headline to about two lines of a terminal.
	maxLastLine = 200
	// maxVariable is below what Linux allows one variable of the environment.
	maxVariable = 120_000
)

// Result is a verdict on a tree.
type Result struct {
	Verdict changeset.Verdict
	// Failure says what is wrong, with the relevant output, if the tree failed.
	Failure string
	// Worse says that the failure is the change's doing, even if the tree failed before it too.
	Worse bool
	// Note says what a pass leaves out, in a line.
	Note string
	// Undecided says that there is no verdict, because the tree holds changes that can only be judged one by one.
	Undecided bool
}

// Failed reports whether the command ran and did not pass.
func (r Result) Failed() bool { return r.Verdict == changeset.VerifyFailed }

// Headline is the first line of Failure, and the last, which often names the cause.
func (r Result) Headline() string {
	first, rest, _ := strings.Cut(strings.TrimSpace(changeset.WithoutAdvice(r.Failure)), "\n")
	last := rest[strings.LastIndex(rest, "\n")+1:]
	return first + " " + text.Clip(text.OneLine(last), maxLastLine)
}

// Check is one run of one of the project's commands.
type Check struct {
	Command string
	// Changed are the files for $MUSTER_CHANGED.
	Changed []string
	// GoOnAfter has the indexes of the [Stages] whose failure does not stop the later ones.
	GoOnAfter []int
	// Env is added to the command's environment.
	Env []string
	// Plain leaves out the variables that make runners name their tests.
	Plain bool
}

// Outcome is what a command did. Its Result goes by the exit code alone.
type Outcome struct {
	Result
	ExitCode int
	TimedOut bool
	// Output is cut if it is long, and Log is the path of the file that has all of it, if there is one.
	Output, Log string
	// Hint says how the sandbox may have caused a failure, and Withheld names the variables that it kept from the command.
	Hint     string
	Withheld []string

	Tests        testlog.Results
	FailedStages []int
}

// Run runs Command in dir, and leaves nothing running. An error means that there is no verdict.
func (v Verifier) Run(ctx context.Context, dir string) (Result, error) {
	if v.Command == "" {
		return Result{Verdict: changeset.VerifyNone}, nil
	}
	o, err := v.RunWithOutput(ctx, dir)
	return o.Result, err
}

// RunWithOutput is [Verifier.Run] for a caller that has a Command, and wants the output of a pass too.
func (v Verifier) RunWithOutput(ctx context.Context, dir string) (Outcome, error) {
	command := v.prepare(v.Command, dir)
	if !v.AsTyped {
		command.Line = parseProgram(command.Line).script(os.DevNull, nil)
	}
	return v.execute(ctx, v.Command, command)
}

// Test is [Verifier.Run] for one of the project's commands. It also finds out which tests and stages ran.
func (v Verifier) Test(ctx context.Context, dir string, check Check) (o Outcome, err error) {
	reports, err := v.makeReportDir()
	if err != nil {
		return o, fmt.Errorf("run `%s`: %w", check.Command, err)
	}
	defer func() { err = errors.Join(err, ondisk.RemoveAll(reports)) }()

	var reader testlog.Reader
	progress := filepath.Join(reports, "progress")
	command := v.prepare(check.Command, dir)
	command.Line = parseProgram(command.Line).script(progress, check.GoOnAfter)
	if !check.Plain {
		command.Env = testlog.Ask(command.Env, reports)
	}
	command.Env = slices.Concat(command.Env, check.Env, []string{"MUSTER_STAGE=0"})
	fmt.Fprintln(&reader, check.Command) // some runners never say that a flag made them stop early
	command.Tee = &reader
	command.Save = true
	if command.Sandbox != nil {
		command.Sandbox.Writable = append(command.Sandbox.Writable, reports)
	}
	if err := v.listChanged(&command, reports, check.Changed); err != nil {
		return o, fmt.Errorf("run `%s`: %w", check.Command, err)
	}

	began := time.Now()
	o, err = v.execute(ctx, check.Command, command)
	if err != nil {
		return o, err
	}
	readReports(&reader, reports, time.Time{})
	readReports(&reader, dir, began)
	o.Tests = reader.Results()
	o.Failure = askedFor.ReplaceAllString(o.Failure, "")
	if o.Failed() {
		o.FailedStages = failedStages(readOwn(reports, "progress"))
	}
	return o, nil
}

// askedFor matches the lines that runners print only because they were asked to name their tests. A worker has no use for them.
var askedFor = regexp.MustCompile(`(?m)^ *(=== (RUN|PAUSE|CONT|NAME) |--- PASS: |-+ generated xml file: ).*\n`)

func (v Verifier) makeReportDir() (string, error) {
	parent := cmp.Or(v.SpillDir, os.TempDir())
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(ondisk.Resolve(parent), "check-")
}

// listChanged gives the command the changed files, one to a line, in a variable and in a file.
func (v Verifier) listChanged(command *proc.Command, reports string, changed []string) error {
	list := strings.Join(changed, "\n")
	file := filepath.Join(reports, "changed")
	command.Env = append(command.Env, "MUSTER_CHANGED_FILE="+file)
	if len(list) <= maxVariable {
		command.Env = append(command.Env, "MUSTER_CHANGED="+list)
	} else {
		command.Line = `unset MUSTER_CHANGED; MUSTER_CHANGED=$(cat "$MUSTER_CHANGED_FILE"); ` + command.Line
	}
	if list != "" {
		list += "\n"
	}
	return os.WriteFile(file, []byte(list), 0o600)
}

// Overflows reports whether so many files have changed that $MUSTER_CHANGED does not reach the programs that a command starts.
func Overflows(changed []string) bool { return len(strings.Join(changed, "\n")) > maxVariable }

func (v Verifier) prepare(line, dir string) proc.Command {
	command := proc.Command{Line: line, Dir: dir, Env: os.Environ(), KeepEnv: true, Timeout: v.Timeout, SpillDir: v.SpillDir}
	if v.Prepare != nil {
		v.Prepare(&command)
	}
	return command
}

// execute runs a command that failures show as shown.
func (v Verifier) execute(ctx context.Context, shown string, command proc.Command) (Outcome, error) {
	var group proc.Group
	out, err := group.Run(ctx, command)
	closeErr := group.Close()
	if err == nil {
		err = closeErr
	}
	if err != nil {
		return Outcome{}, fmt.Errorf("run `%s`: %w", shown, err)
	}
	o := Outcome{
		Result:   Result{Verdict: changeset.VerifyPassed},
		ExitCode: out.ExitCode,
		TimedOut: out.TimedOut,
		Output:   relativePaths(relativePaths(out.Output, command.Dir), command.SeenDir()),
		Log:      out.Log,
		Hint:     out.Hint,
		Withheld: command.Withheld,
	}
	if out.ExitCode == 0 {
		return o, nil
	}
	name := cmp.Or(v.Name, "Verification")
	how := fmt.Sprintf("exited with code %d", out.ExitCode)
	if out.TimedOut {
		how = fmt.Sprintf("was stopped at its time limit of %s", v.Timeout)
	}
	o.Verdict = changeset.VerifyFailed
	o.Failure = fmt.Sprintf("%s failed: `%s` %s.\n%s", name, shown, how, cmp.Or(o.Output, "(no output)"))
	if out.Hint != "" {
		o.Failure += "\n[" + out.Hint + "]"
		if v.Notify != nil {
			v.Notify(name + " failed. " + out.Hint)
		}
	}
	return o, nil
}

// relativePaths rewrites the paths in output that lead into dir. It is often a private copy, which the reader cannot open.
func relativePaths(output, dir string) string {
	inside := regexp.MustCompile(`(^|[^\w/.-])(?:file://)?` + regexp.QuoteMeta(strings.ToValidUTF8(dir, "")) + "/")
	return inside.ReplaceAllString(output, "${1}./")
}
