// Package proc runs shell commands unattended: with no terminal, no input and bounded
// output, and with nothing left running once their [Group] is closed.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/text/secret"
)

// Command is a line for bash, or for sh where there is no bash.
type Command struct {
	Line string
	// Dir is the working directory; "" means the caller's.
	Dir string
	// Env is the environment; nil means the caller's. Settings that turn off pagers,
	// editors, prompts and colour override it, unless KeepEnv is set.
	Env []string
	// KeepEnv is for a project's check, whose tests may depend on variables such as NO_COLOR and TERM.
	KeepEnv bool
	// Timeout is unlimited if zero.
	Timeout time.Duration
	// SpillDir is where long output is saved, and is created when needed.
	// If it is "", what is cut from the output is lost.
	SpillDir string
	// Save saves the output in SpillDir even if it is short.
	Save bool
	// Tee, if set, gets the whole output as it comes, with its escapes but without Secrets. The last write
	// has ended when Run returns. The command waits for each write, and their errors are ignored.
	Tee io.Writer
	// Sandbox confines the command; nil runs it unconfined. If it cannot be applied, the command does not run.
	Sandbox *sandbox.Policy
	// Secrets are replaced in the output, and in what is saved of it.
	Secrets []string
	// Withheld names the variables that [sandbox.Scrub] took out of Env, for [Outcome.Hint].
	Withheld []string

	// later, if set, gets what leftover processes write once the shell has exited, without Secrets.
	later io.Writer
}

// Outcome is how a command ended.
type Outcome struct {
	// ExitCode is 128 plus the signal's number if a signal ended the shell.
	// It is never 0 for a command that was stopped.
	ExitCode int
	TimedOut bool
	// Output is standard output and error in the order written, as printable text. If that
	// is long, it is the head, the passages around any failures, and the tail. A line in each
	// gap says what was cut, and the last of them names Log.
	Output string
	// Log is the absolute path of the file that has the output, or "" if none was or could be saved.
	Log string
	// Hint is one sentence that names the setting to change, if the command failed and the
	// sandbox is the likely reason. It is not part of Output.
	Hint string
}

// Group owns the processes that its commands start. Those that are sandboxed share a temporary
// folder and, where there is one, a private network. The zero value is ready,
// and is safe for concurrent use. It must be closed.
type Group struct {
	mu   sync.Mutex
	jobs []*job
	box  sandbox.Box
	// background has all that Start has started, in order. Close ends them, and leaves them here.
	background []*Background
}

// A job is one command and all that descends from it.
type job struct {
	tree   *tree
	output *capture
	// confined says that it runs in the group's box.
	confined bool
}

// unattended keeps programs from waiting for a person, or decorating their output for one.
var unattended = []string{
	"TERM=dumb", "NO_COLOR=1", "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat",
	"EDITOR=true", "VISUAL=true", "GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true",
	"GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "SSH_ASKPASS_REQUIRE=never",
	"DEBIAN_FRONTEND=noninteractive", "PIP_NO_INPUT=1", "PYTHONUNBUFFERED=1",
}

// Run runs c and returns as soon as its shell exits. What it left in the background runs on
// until [Group.Close], with its later output discarded.
//
// A timeout, or the end of ctx, kills all that c started. Run returns an error only if c
// could not start or ctx ended; in the second case the Outcome has the output so far.
func (g *Group) Run(ctx context.Context, c Command) (Outcome, error) {
	if err := ctx.Err(); err != nil {
		return Outcome{}, err
	}
	g.mu.Lock()
	sh, j, err := g.launch(c)
	g.mu.Unlock()
	if err != nil {
		return Outcome{}, fmt.Errorf("start command: %w", err)
	}
	defer g.prune()
	return j.await(ctx, sh, c)
}

// await waits for the job's shell to exit. It kills the job if c times out or ctx ends.
func (j *job) await(ctx context.Context, sh *sandbox.Process, c Command) (out Outcome, err error) {
	var code int // set before exited is closed
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		code = sh.Wait()
	}()
	var timeout <-chan time.Time
	if c.Timeout > 0 {
		timeout = time.After(c.Timeout)
	}
	select {
	case <-exited:
	case <-timeout:
		out.TimedOut = true
	case <-ctx.Done():
		err = ctx.Err()
	}
	if out.TimedOut || err != nil {
		_ = kill(j.tree) // Close tries again, and reports survivors
		out.ExitCode = stoppedCode
	}
	select {
	case <-exited:
		if code != 0 {
			out.ExitCode = code
		}
	case <-time.After(killWait): // the shell became something that we may not kill
	}
	j.output.finish()
	// Taking out escapes can put a secret together, so the text is redacted once more.
	out.Output = secret.Redactor(c.Secrets)(j.output.text)
	out.Log = j.output.log
	if sh.Hint != nil && err == nil {
		out.Hint = sh.Hint(out.ExitCode, out.Output, c.Withheld)
	}
	return out, err
}

// stoppedCode stands in for the 0 of a shell that caught the signal to stop: 128 + SIGTERM.
const stoppedCode = 143

// launch needs the lock held throughout, so that Close cannot miss a command that has started.
func (g *Group) launch(c Command) (*sandbox.Process, *job, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	sh, t, err := g.start(c, sandbox.Program{Output: w})
	if err != nil {
		return nil, nil, errors.Join(err, r.Close(), w.Close())
	}
	j := &job{tree: t, output: newCapture(r, w, c), confined: c.Sandbox != nil}
	g.jobs = append(g.jobs, j)
	return sh, j, nil
}

// prune lets go of what finished commands no longer need.
func (g *Group) prune() {
	g.mu.Lock()
	defer g.mu.Unlock()
	idle := g.isIdle()
	for _, j := range g.jobs {
		if idle {
			j.tree.release()
		} else {
			j.tree.prune()
		}
	}
}

// isIdle reports whether the box vouches that nothing of the group's is running, which spares a search of all processes.
func (g *Group) isIdle() bool {
	return !slices.ContainsFunc(g.jobs, func(j *job) bool { return !j.confined }) && g.box.IsEmpty()
}

// Close kills every process that the group's commands started, running commands included,
// removes their temporary folder, and returns an error if one survives. The Group can be used again afterwards.
func (g *Group) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.jobs) == 0 {
		return g.box.Close()
	}
	trees := make([]*tree, len(g.jobs))
	for i, j := range g.jobs {
		trees[i] = j.tree
	}
	var err error
	if !g.isIdle() {
		err = kill(trees...)
	}
	err = errors.Join(err, g.box.Close())
	for _, j := range g.jobs {
		j.tree.release()
		j.output.close()
	}
	for _, b := range g.background {
		b.cancel()
		<-b.logged
	}
	g.jobs = nil
	return err
}

// killWait is how long a killed process may take to go before it counts as a survivor.
const killWait = 500 * time.Millisecond
