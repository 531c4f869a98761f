package tools

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/shell/shellword"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/workers"
)

const (
	// defaultSeconds covers an ordinary build or test run, and soon frees a command that hangs.
	defaultSeconds = 120
	// maxSeconds is the longest that a call holds up its agent.
	maxSeconds = 1800
)

type bashArgs struct {
	Command    string `json:"command"`
	Timeout    int    `json:"timeout,omitempty" jsonschema:"seconds, default 120"`
	Cwd        string `json:"cwd,omitempty"`
	Background bool   `json:"background,omitempty" jsonschema:"return at once, as for a server"`
	// Milliseconds is Codex's way to give Timeout.
	Milliseconds int `json:"timeout_ms,omitempty" jsonschema:"-"`
}

// seconds returns the time limit. Some models give it in milliseconds, which shows in a round number beyond the maximum.
func (in bashArgs) seconds() int {
	switch {
	case in.Timeout <= 0 && in.Milliseconds > 0:
		return min((in.Milliseconds-1)/1000+1, maxSeconds)
	case in.Timeout <= 0:
		return defaultSeconds
	case in.Timeout > maxSeconds && in.Timeout%500 == 0:
		return min((in.Timeout+500)/1000, maxSeconds)
	}
	return min(in.Timeout, maxSeconds)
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
	if words := jobCommand().FindStringSubmatch(in.Command); words != nil {
		return v.controlJob(ctx, in, words[1], words[2])
	}
	judged, line, err := v.inFolder(ctx, in.Cwd, in.Command)
	if err != nil {
		return "", err
	}
	if v.config.Approve != nil {
		if err := v.config.Approve(ctx, judged); err != nil {
			return "", faultf(faultRefused, "%s", v.hideRoot(err.Error()))
		}
	}
	note, err := v.beforeCommand(ctx)
	if err != nil {
		return "", v.commandFault(err)
	}
	command := proc.Command{
		Line:     line,
		Dir:      v.root,
		Timeout:  time.Duration(in.seconds()) * time.Second,
		SpillDir: v.config.SpillDir,
	}
	if v.config.Prepare != nil {
		v.config.Prepare(&command)
	}
	if in.Background {
		started, err := v.startJob(in, command)
		return note + started, err
	}
	out, err := v.procs.Run(ctx, command)
	output := note + v.commandOutput(in.Command, out)
	switch {
	case err != nil:
		return "", v.commandFault(err)
	case out.TimedOut:
		return "", faultf(faultTimeout, "the command was killed after %s. Give a larger timeout (in seconds, at most %d), "+
			"or for a server, set background.\n%s", text.Count(in.seconds(), "second"), maxSeconds, output)
	case out.ExitCode != 0:
		return "", faultf(faultExit, "exit code %d\n%s", out.ExitCode, output)
	}
	return output, nil
}

// inFolder returns a command that is to run in the folder cwd, as the rules and the user are to judge it, and as the shell gets it.
// The shell starts in the project's root all the same, because the sandbox is laid out from there.
func (v *view) inFolder(ctx context.Context, cwd, command string) (judged, line string, err error) {
	if cwd == "" {
		return command, command, nil
	}
	p, err := v.inProject(cwd)
	switch {
	case err != nil:
		return "", "", err
	case v.hides(p):
		return "", "", privateFile(p)
	case p.info == nil:
		return "", "", v.notFound(ctx, p)
	case !p.info.IsDir():
		return "", "", faultf(faultArguments, "cwd must be a folder, and %s is not one.", p.shown)
	case p.rel == ".":
		return command, command, nil
	}
	// The dot keeps cd from taking the name for an option, or looking for it in CDPATH.
	exact := shellword.Quote("./" + p.rel)
	plain := shellword.Quote(p.rel)
	if strings.ContainsAny(p.rel[:1], "-~") {
		plain = exact
	}
	return "cd " + plain + "; " + command, "cd " + exact + " || exit; " + command, nil
}

// commandFault reports why a command could not be run.
func (v *view) commandFault(err error) error {
	if errors.Is(err, syscall.E2BIG) {
		return faultf(faultTooLarge, "the command is too long. Put it in a file with write, and run that.")
	}
	return faultf(faultIO, "%s. Try once more, or report this.", v.hideRoot(err.Error()))
}

// commandOutput returns what a command printed, with any hint.
func (v *view) commandOutput(command string, out proc.Outcome) string {
	output := cmp.Or(strings.TrimRight(out.Output, " \t\n"), "[No output.]")
	if hint := cmp.Or(v.jobHint(command), v.hint(command, out)); hint != "" {
		output += "\n[" + hint + "]"
	}
	return output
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
