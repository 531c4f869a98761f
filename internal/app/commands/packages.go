package commands

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/lockfiles"
	"github.com/muster/muster/internal/workspace/verify"
)

// Packages returns how a run's package managers are run, and how gate is asked about what they would use.
func (p Policy) Packages(run runs.Run, gate *permit.Gate, notify func(string)) lockfiles.Runner {
	if !p.Config.Workspace.Resolve {
		return lockfiles.Runner{}
	}
	var told sync.Map // a step is tried before each command, and says the same each time
	notifyOnce := func(text string) {
		if _, repeated := told.LoadOrStore(text, true); !repeated {
			notify(text)
		}
	}
	return lockfiles.Runner{
		Notify: notifyOnce,
		Run: func(ctx context.Context, c lockfiles.Command) (string, error) {
			step := verify.Verifier{
				Name:     "The package manager",
				Command:  c.Line,
				Timeout:  setupTimeout,
				SpillDir: run.Output(),
				Prepare:  func(command *proc.Command) { p.confineStep(command, c) },
			}
			result, err := step.Run(ctx, c.Dir)
			return result.Failure, err
		},
		Approve: func(ctx context.Context, what string) bool {
			err := gate.Ask(ctx, permit.Question{Agent: "muster", Command: what, Reason: "it would use the network in a way that your project did not"})
			if unasked, ok := errors.AsType[permit.Unasked](err); ok {
				notifyOnce(unasked.Notice())
			}
			return err == nil
		},
	}
}

// confineStep gives a package manager the network, and no search path that leads to what a worker wrote.
func (p Policy) confineStep(c *proc.Command, step lockfiles.Command) {
	p.confine(rights{writes: true, network: true, seesUsersTree: true})(c)
	c.Line = step.Prelude + "\n" + step.Line
	c.Env, _ = p.CommandEnv()
	for i, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PATH" || name == "PYTHONPATH" || name == "NODE_PATH" {
			absolute := slices.DeleteFunc(filepath.SplitList(value), func(dir string) bool { return !filepath.IsAbs(dir) })
			c.Env[i] = name + "=" + strings.Join(absolute, string(filepath.ListSeparator))
		}
	}
	if c.Sandbox != nil {
		c.Sandbox.Writable = append(c.Sandbox.Writable, step.Writable)
	}
}

// addPackages lets c use the Python packages that have been installed for its folder.
func (p Policy) addPackages(c *proc.Command) {
	owner := filepath.Dir(c.SpillDir) // in place, that is the run's folder
	if top, inSlot := p.project().Checkout(c.Dir); inSlot {
		owner = filepath.Dir(filepath.Dir(top))
	} else if c.SpillDir == "" {
		return
	}
	env, folder := lockfiles.Environment(c.Env, filepath.Join(owner, lockfiles.ScratchFolder))
	c.Env = env
	if folder != "" && c.Sandbox != nil {
		c.Sandbox.Readable = append(c.Sandbox.Readable, folder)
	}
}

// Advice tells a worker of type t how to add a dependency, if its command needed a registry that it cannot reach. Otherwise it is "".
func (p Policy) Advice(t agenttypes.Type, command string) string {
	offline := p.Confined() && !p.agentRights(t, nil).network
	if !offline || !t.Writer() || !p.Config.Workspace.Resolve {
		return ""
	}
	return lockfiles.Advice(command)
}
