// Package hooks runs the user's commands around tool calls, and when agents and runs end.
package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

const (
	// defaultTimeout allows for a formatter's cold start.
	defaultTimeout = time.Minute
	// maxShownCommand and maxShownOutput keep the summary of a failure to a few lines.
	maxShownCommand = 80
	maxShownOutput  = 200
	// firstShellExit is the lowest exit code by which a shell says that a command could not run or was killed.
	firstShellExit = 126
)

// Config describes the hooks of one run.
type Config struct {
	configs.Hooks
	Run, Project, SpillDir string
	// Env is the environment of the hooks that run outside the sandbox.
	Env []string
	// Confine applies a worker's sandbox and environment to the command of any other hook.
	Confine func(orchestrator.Seat, *proc.Command)
	// Root returns the folder in which to run for a seat's folder.
	Root   func(dir string) string
	Redact func(string) string
}

// Runner runs the hooks of one run. It is safe for concurrent use. Call [Runner.Finish] when the run ends.
type Runner struct {
	Config
	// endCtx is for the after_agent and after_run hooks. It outlasts an interruption by interruptGrace.
	endCtx context.Context
	stop   func()

	draining sync.WaitGroup
	mu       sync.Mutex
	types    map[string]string // by agent
	queue    []input           // of after_agent; the first is running
	failed   []string
}

// input is what a hook reads.
type input struct {
	Event   string `json:"event"`
	Run     string `json:"run"`
	Project string `json:"project"`
	Dir     string `json:"dir"`
	Agent   string `json:"agent,omitempty"`
	Type    string `json:"type,omitempty"`

	Tool   string          `json:"tool,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`
	Path   string          `json:"path,omitempty"`
	Output string          `json:"output,omitempty"`
	// givenPath is Path before its links were followed.
	givenPath string
	// calledAs is the tool that the model called, which differs from Tool for a patch.
	calledAs string

	Report *orchestrator.Report `json:"report,omitempty"`
	Result *orchestrator.Result `json:"result,omitempty"`
}

func (in input) matches(h configs.Hook) bool {
	if !appliesTo(h, in.Type, in.Tool) && !appliesTo(h, in.Type, in.calledAs) {
		return false
	}
	return h.Paths == nil || slices.ContainsFunc(h.Paths, func(glob string) bool {
		return matchesPath(glob, in.Path) || matchesPath(glob, in.givenPath)
	})
}

func appliesTo(h configs.Hook, agentType, tool string) bool {
	return matchesName(h.Agents, agentType) && matchesName(h.Tools, tool)
}

// matchesName ignores case. With nil globs, every name matches.
func matchesName(globs []string, name string) bool {
	return globs == nil || slices.ContainsFunc(globs, func(glob string) bool {
		return doublestar.MatchUnvalidated(strings.ToLower(glob), strings.ToLower(name))
	})
}

// failure is a hook that did not exit 0.
type failure struct {
	// summary is for the user, and output for a model.
	summary, output string
	// broken says that the hook gave no verdict: it could not run, timed out, was killed, or met the sandbox.
	broken bool
}

// run runs one hook, and returns nil if it passed. It returns an error only if ctx ended.
// prepare, if set, may change the command.
func (r *Runner) run(ctx context.Context, h configs.Hook, in input, prepare func(*proc.Command)) (*failure, error) {
	in.Run = r.Run
	in.Project = r.Project
	c := proc.Command{Dir: in.Dir, Env: r.Env, Timeout: cmp.Or(h.Timeout, defaultTimeout), SpillDir: r.SpillDir}
	if prepare != nil {
		prepare(&c)
	}
	out, err := r.execute(ctx, c, h.Command, in)
	f := &failure{output: r.Redact(strings.TrimSpace(out.Output)), broken: true}
	var what string
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		what = fmt.Sprintf("could not run: %v", err)
	case out.TimedOut:
		what = fmt.Sprintf("took more than its timeout of %s", c.Timeout)
	case out.ExitCode == 0:
		return nil, nil
	default:
		what = fmt.Sprintf("exited %d: %s", out.ExitCode, text.Clip(text.OneLine(f.output), maxShownOutput))
		metSandbox := out.Hint != ""
		f.broken = out.ExitCode >= firstShellExit || metSandbox
		if metSandbox {
			what += ". The sandbox may be why; the hook's sandbox: false runs it outside"
		}
	}
	command := text.Clip(text.OneLine(h.Command), maxShownCommand)
	f.summary = r.Redact(fmt.Sprintf("the %s hook `%s` %s", in.Event, command, strings.TrimSuffix(what, ": ")))
	return f, nil
}

// execute runs a hook's command line as c, with in as JSON on its standard input.
func (r *Runner) execute(ctx context.Context, c proc.Command, line string, in input) (proc.Outcome, error) {
	file, err := r.save(in)
	if err != nil {
		return proc.Outcome{}, err
	}
	defer func() { _ = os.Remove(file) }() // a leftover goes with the run's folder
	c.Line = `exec <"$MUSTER_INPUT"; ` + line
	c.Env = slices.Concat(c.Env, []string{
		"MUSTER_INPUT=" + file,
		"MUSTER_PROJECT=" + r.Project,
		"MUSTER_RUN=" + r.Run,
		"MUSTER_FILE=" + in.file(),
	})
	var group proc.Group
	out, err := group.Run(ctx, c)
	return out, errors.Join(err, group.Close())
}

// file is the path in a form that no program takes for an option.
func (in input) file() string {
	if strings.HasPrefix(in.Path, "-") {
		return "./" + in.Path
	}
	return in.Path
}

// save puts the input where a sandboxed command can read it.
func (r *Runner) save(in input) (string, error) {
	if err := os.MkdirAll(r.SpillDir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(r.SpillDir, "hook-*.json")
	if err != nil {
		return "", err
	}
	encoder := json.NewEncoder(file)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(in)
	return file.Name(), errors.Join(err, file.Close())
}
