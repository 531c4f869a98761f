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

// defaultTimeout allows for a formatter's cold start.
const defaultTimeout = time.Minute

// Config describes the hooks of one run.
type Config struct {
	configs.Hooks
	Run, Project, SpillDir string
	// Env is for the hooks that run outside the sandbox, and Confine fits the others with a worker's rights.
	Env     []string
	Confine func(orchestrator.Seat, *proc.Command)
	// Root returns the folder in which to run for a seat's folder.
	Root   func(dir string) string
	Redact func(string) string
}

// Runner runs them. It is safe for concurrent use, and must be finished.
type Runner struct {
	Config
	// ctx is for the hooks at an end, which outlast an interruption for a while.
	ctx  context.Context
	stop func()

	ending sync.WaitGroup
	mu     sync.Mutex
	types  map[string]string // by agent
	queue  []input           // of after_agent; the first is running
	failed []string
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
	// named is Path before its links were followed.
	named string

	Report *orchestrator.Report `json:"report,omitempty"`
	Result *orchestrator.Result `json:"result,omitempty"`
}

func (in input) matches(h configs.Hook) bool {
	return fits(h.Agents, in.Type) && fits(h.Tools, in.Tool) && (h.Paths == nil || slices.ContainsFunc(h.Paths, func(glob string) bool {
		return covers(glob, in.Path) || covers(glob, in.named)
	}))
}

func fits(globs []string, name string) bool {
	return globs == nil || slices.ContainsFunc(globs, func(glob string) bool {
		return doublestar.MatchUnvalidated(strings.ToLower(glob), strings.ToLower(name))
	})
}

// failure is a hook that did not exit 0.
type failure struct {
	// summary is for the user, and output for a model.
	summary, output string
	// broken says that it gave no verdict of its own.
	broken bool
}

// run returns an error only if ctx ended. prepare may change the command.
func (r *Runner) run(ctx context.Context, h configs.Hook, in input, prepare func(*proc.Command)) (*failure, error) {
	in.Run, in.Project = r.Run, r.Project
	c := proc.Command{Dir: in.Dir, Env: r.Env, Timeout: cmp.Or(h.Timeout, defaultTimeout), SpillDir: r.SpillDir}
	if prepare != nil {
		prepare(&c)
	}
	var out proc.Outcome
	file, err := r.save(in)
	if err == nil {
		defer func() { _ = os.Remove(file) }() // a leftover goes with the run's folder
		c.Line = `exec <"$MUSTER_INPUT"; ` + h.Command
		c.Env = slices.Concat(c.Env, []string{"MUSTER_INPUT=" + file, "MUSTER_PROJECT=" + r.Project, "MUSTER_RUN=" + r.Run, "MUSTER_FILE=" + in.file()})
		var group proc.Group
		out, err = group.Run(ctx, c)
		err = errors.Join(err, group.Close())
	}
	f := &failure{output: r.Redact(strings.TrimSpace(out.Output)), broken: true}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		f.summary = fmt.Sprintf("could not run: %v", err)
	case out.TimedOut:
		f.summary = fmt.Sprintf("took more than its timeout of %s", c.Timeout)
	case out.ExitCode == 0:
		return nil, nil
	default:
		f.summary = fmt.Sprintf("exited %d: %s", out.ExitCode, text.Clip(text.OneLine(f.output), 200))
		if f.broken = out.ExitCode >= 126 || out.Hint != ""; out.Hint != "" {
			f.summary += ". The sandbox may be why; the hook's sandbox: false runs it outside"
		}
	}
	f.summary = r.Redact(fmt.Sprintf("the %s hook `%s` %s", in.Event, text.Clip(text.OneLine(h.Command), 80), strings.TrimSuffix(f.summary, ": ")))
	return f, nil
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
	return file.Name(), cmp.Or(encoder.Encode(in), file.Close())
}
