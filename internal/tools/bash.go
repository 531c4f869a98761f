package tools

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/workers"
)

const (
	// defaultSeconds covers an ordinary build or test run, and soon frees a command that hangs.
	defaultSeconds = 120
	// maxSeconds also catches a model that means milliseconds.
	maxSeconds = 1800
)

type bashArgs struct {
	Command string `json:"command"`
	Timeout int    `json:"timeout,omitempty" jsonschema:"seconds, default 120"`
}

func (v *view) bash(ctx context.Context, in bashArgs) (string, error) {
	if strings.TrimSpace(in.Command) == "" || strings.Contains(in.Command, "\x00") {
		return "", faultf(faultArguments, "command is empty or is not text. Give a shell command, such as ls.")
	}
	if strings.Contains(in.Command, secret.Mark) || strings.Contains(in.Command, workers.TrimmedMark) {
		return "", faultf(faultRefused,
			"the command holds a mark that stands for a key or for removed text, so it was not run. Write it without that. "+
				"A value that you type becomes such a mark if it is one of the user's secrets.")
	}
	if v.config.Approve != nil {
		if err := v.config.Approve(ctx, in.Command); err != nil {
			return "", faultf(faultRefused, "%s", v.hideRoot(err.Error()))
		}
	}
	note, err := v.beforeCommand(ctx)
	if err != nil {
		return "", faultf(faultIO, "%s. Try once more, or report this.", v.hideRoot(err.Error()))
	}
	seconds := defaultSeconds
	if in.Timeout > 0 {
		seconds = min(in.Timeout, maxSeconds)
	}
	command := proc.Command{
		Line:     in.Command,
		Dir:      v.root,
		Timeout:  time.Duration(seconds) * time.Second,
		SpillDir: v.config.SpillDir,
	}
	if v.config.Prepare != nil {
		v.config.Prepare(&command)
	}
	out, err := v.procs.Run(ctx, command)
	output := note + cmp.Or(strings.TrimRight(out.Output, " \t\n"), "[No output.]")
	if hint := v.hint(in.Command, out); hint != "" {
		output += "\n[" + hint + "]"
	}
	switch {
	case errors.Is(err, syscall.E2BIG):
		return "", faultf(faultTooLarge, "the command is too long. Put it in a file with write, and run that.")
	case err != nil:
		return "", faultf(faultIO, "%s. Try once more, or report this.", v.hideRoot(err.Error()))
	case out.TimedOut:
		return "", faultf(faultTimeout, "the command was killed after %s. Give a larger timeout (at most %d), "+
			"or for a server, end the command with > FILE 2>&1 &\n%s", text.Count(seconds, "second"), maxSeconds, output)
	case out.ExitCode != 0:
		return "", faultf(faultExit, "exit code %d\n%s", out.ExitCode, output)
	}
	return output, nil
}

// beforeCommand returns the line that goes before a command's output, or "".
func (v *view) beforeCommand(ctx context.Context) (string, error) {
	if v.config.BeforeCommand == nil {
		return "", nil
	}
	note, err := v.config.BeforeCommand(ctx)
	if note == "" {
		return "", err
	}
	return "[" + v.hideRoot(note) + "]\n", err
}

// hint explains why a command failed, or is "".
func (v *view) hint(command string, out proc.Outcome) string {
	failed := out.ExitCode != 0 || strings.Contains(strings.ToLower(out.Output), "error") // a pipe hides the exit code
	if failed && v.config.Advise != nil {
		if advice := v.config.Advise(command); advice != "" {
			return advice
		}
	}
	if out.Hint != "" && v.config.Hint != nil {
		v.config.Hint(out.Hint)
	}
	return out.Hint
}
