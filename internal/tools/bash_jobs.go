package tools

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/text"
)

// A job is a command that runs in the background. Each call has a shell of its own, which knows no earlier jobs, so the tool
// itself answers the shell's words for them. That needs no permission, and works where a sandbox lets no signal pass.
var (
	jobCommand = text.Regexp(`^\s*(wait|kill)(?: +-(?:9|15|(?:SIG)?(?:INT|TERM|KILL)))? +%(\d+)\s*$`)
	// jobInLine matches a line that asks for a job before it can have started one itself.
	jobInLine = text.Regexp(`^(?:[^&]|&&|>&)*\b(?:wait|kill)(?: +-\w+)? +%\d|^\s*(?:jobs|wait)\s*$`)
)

// startJob starts command in the background, and says what can be done with it.
func (v *view) startJob(in bashArgs, command proc.Command) (string, error) {
	limit := ""
	if in.Timeout > 0 || in.Milliseconds > 0 {
		limit = ", or at its timeout of " + text.Count(in.seconds(), "second")
	} else {
		command.Timeout = 0
	}
	job, err := v.procs.Start(command)
	if err != nil {
		return "", v.commandFault(err)
	}
	return fmt.Sprintf("Started job %[1]d. Read its output, and at the end its exit code, in %[2]s\n"+
		"The command `wait %%%[1]d` waits for it to end, and `kill %%%[1]d` stops it; give either one alone. "+
		"It is stopped when you give your answer%[3]s.", job.Number, job.Log, limit), nil
}

// controlJob waits for the job with that number, or kills it, as verb says.
func (v *view) controlJob(ctx context.Context, in bashArgs, verb, number string) (string, error) {
	n, _ := strconv.Atoi(number) // no job has a number that is too large for this
	job := v.procs.Background(n)
	if job == nil {
		return "", faultf(faultArguments, "there is no job %d. Only a call with background starts one, and none outlasts an interrupted run.", n)
	}
	if verb == "kill" {
		out, err := job.Stop()
		if err != nil {
			return "", v.commandFault(err)
		}
		return fmt.Sprintf("Job %d has ended, with exit code %d. Its output is in %s", n, out.ExitCode, job.Log), nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(in.seconds())*time.Second)
	defer cancel()
	out, err := job.Wait(ctx)
	if err != nil {
		return "", faultf(faultTimeout, "job %d is still running after %s. Its output so far is in %s", n, text.Count(in.seconds(), "second"), job.Log)
	}
	output := v.commandOutput("", out)
	switch {
	case out.TimedOut:
		return "", faultf(faultTimeout, "job %d was killed at its timeout.\n%s", n, output)
	case out.ExitCode != 0:
		return "", faultf(faultExit, "exit code %d\n%s", out.ExitCode, output)
	}
	return "exit code 0\n" + output, nil
}

// jobHint explains why a longer command did not reach the job that it names, or is "".
func (v *view) jobHint(command string) string {
	if v.procs.Background(1) == nil || !jobInLine().MatchString(command) {
		return ""
	}
	return "The job was not reached: wait %N and kill %N work only as the whole command."
}
