// Package verify runs the command that decides whether a tree is in order.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/text"
)

// maxLastLine keeps a headline to about two lines of a terminal.
const maxLastLine = 200

// Verifier is a project's check. The zero value has none.
type Verifier struct {
	// Name is what a failure calls the command; the default is "Verification".
	Name    string
	Command string
	// AtEnd leaves single changes unchecked.
	AtEnd bool
	// Always checks the tree even if no writer ran.
	Always   bool
	Timeout  time.Duration
	SpillDir string
	// Prepare, if set, gives the command its environment and sandbox.
	Prepare func(*proc.Command)
	// Notify, if set, is told when the sandbox is the likely reason for a failure.
	Notify func(text string)
}

// Result is one run of the command.
type Result struct {
	Verdict changeset.Verdict
	// Failure gives the command, how it ended and its output, if it failed.
	Failure string
}

// Failed reports whether the command ran and did not pass.
func (r Result) Failed() bool { return r.Verdict == changeset.VerifyFailed }

// Headline is the first line of Failure, and the last, which often names the cause.
func (r Result) Headline() string {
	first, rest, _ := strings.Cut(strings.TrimSpace(r.Failure), "\n")
	last := rest[strings.LastIndex(rest, "\n")+1:]
	return first + " " + text.Clip(text.OneLine(last), maxLastLine)
}

// Each reports whether single changes are checked.
func (v Verifier) Each() bool { return v.Command != "" && !v.AtEnd }

// Run checks the tree in dir, and leaves nothing running. An error means that there is no verdict.
func (v Verifier) Run(ctx context.Context, dir string) (Result, error) {
	if v.Command == "" {
		return Result{Verdict: changeset.VerifyNone}, nil
	}
	var group proc.Group
	command := proc.Command{Line: v.Command, Dir: dir, Timeout: v.Timeout, SpillDir: v.SpillDir}
	if v.Prepare != nil {
		v.Prepare(&command)
	}
	out, err := group.Run(ctx, command)
	closeErr := group.Close()
	if err == nil {
		err = closeErr
	}
	if err != nil {
		return Result{}, fmt.Errorf("run `%s`: %w", v.Command, err)
	}
	if out.ExitCode == 0 {
		return Result{Verdict: changeset.VerifyPassed}, nil
	}
	name := cmp.Or(v.Name, "Verification")
	how := fmt.Sprintf("exited with code %d", out.ExitCode)
	if out.TimedOut {
		how = fmt.Sprintf("was stopped at its time limit of %s", v.Timeout)
	}
	output := relativePaths(relativePaths(out.Output, dir), command.SeenDir())
	failure := fmt.Sprintf("%s failed: `%s` %s.\n%s", name, v.Command, how, cmp.Or(output, "(no output)"))
	if out.Hint != "" {
		failure += "\n[" + out.Hint + "]"
		if v.Notify != nil {
			v.Notify(name + " failed. " + out.Hint)
		}
	}
	return Result{Verdict: changeset.VerifyFailed, Failure: failure}, nil
}

// relativePaths rewrites the paths in output that lead into dir. It is often a private copy, which the reader cannot open.
func relativePaths(output, dir string) string {
	inside := regexp.MustCompile(`(^|[^\w/.-])(?:file://)?` + regexp.QuoteMeta(strings.ToValidUTF8(dir, "")) + "/")
	return inside.ReplaceAllString(output, "${1}./")
}
