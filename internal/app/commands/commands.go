package commands

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/tools/hooks"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/internal/workspace/detect"
	"github.com/muster/muster/internal/workspace/verify"
	"github.com/muster/muster/orchestrator"
)

// setupTimeout allows for a cold install of a large project.
const setupTimeout = 30 * time.Minute

// Gate returns the gate for one run. approve may be nil.
func (p Policy) Gate(approve func(context.Context, permit.Question) bool) *permit.Gate {
	rules := p.Config.Permissions
	return permit.New(permit.Config{Allow: rules.Allow, Ask: rules.Ask, Deny: rules.Deny, Confined: p.Confined(), Approve: approve})
}

// Refusal holds a command from an untrusted source to the rules for a worker's commands. It says why that may not run, or is "".
func Refusal(ctx context.Context, gate *permit.Gate, name, command string) string {
	err := gate.Check(ctx, permit.Request{Agent: name, Command: command, Granted: []string{"bash"}})
	if unasked, ok := errors.AsType[permit.Unasked](err); ok {
		return unasked.Reason + " and nobody is there to approve it"
	}
	if err != nil {
		return "your permissions refuse it"
	}
	return ""
}

// WithDetected returns p with the project's own test command, if the settings leave the check open.
// earlier stands in if there is none to be found, since a worker may have removed it.
func (p Policy) WithDetected(earlier string) Policy {
	v := p.Config.Verify
	if v.Command == "" && len(v.Rules) == 0 && p.Config.Origins["verify.command"] == "" && !p.ReadOnly {
		p.Detected = cmp.Or(detect.Dir(p.Dir).Verify, earlier)
	}
	return p
}

// Verifier returns the project's check.
func (p Policy) Verifier(run runs.Run, notify func(string)) verify.Verifier {
	v := p.Config.Verify
	verifier := verify.Verifier{
		Command:    cmp.Or(unlessNone(v.Command), p.Detected),
		Detected:   p.Detected != "",
		Protect:    v.Protect,
		Strict:     v.Strict == nil || *v.Strict,
		AllowKnown: v.KnownFailures != "refuse",
		AtEnd:      v.When == "end",
		Always:     v.Always,
		Parallel:   v.Parallel,
		Timeout:    v.Timeout,
		SpillDir:   run.Output(),
		Notify:     notify,
		Prepare:    p.confine(p.verifyRights()),
	}
	for _, rule := range v.Rules {
		verifier.Rules = append(verifier.Rules, verify.Rule{Paths: rule.Paths, Command: unlessNone(rule.Command)})
	}
	return verifier
}

func unlessNone(command string) string {
	if strings.TrimSpace(command) == configs.NoVerify {
		return ""
	}
	return command
}

// networkIsForThisProject is false if verify.network comes from the user's own file, and the command from a guess about a stranger's.
func (p Policy) networkIsForThisProject() bool {
	return p.Detected == "" || !strings.HasPrefix(p.Config.Origins["verify.network"], p.Env.ConfigDir())
}

// Deps returns how slots get their ignored files. The setup command reports as like does.
// gate may be nil if no worker has changed the files that it runs on.
func (p Policy) Deps(like verify.Verifier, gate *permit.Gate) deps.Spec {
	return deps.Spec{
		Copy:      p.Config.Workspace.Copy,
		Private:   p.private,
		Mounted:   p.mounts,
		Installed: p.python().Installed(),
		Setup:     p.Config.Workspace.Setup,
		Run:       p.setup(like, rights{writes: true, network: true}),
		Offline:   p.offlineSetup(like, gate),
	}
}

func (p Policy) setup(like verify.Verifier, r rights) func(ctx context.Context, dir, command string) (string, error) {
	return func(ctx context.Context, dir, command string) (string, error) {
		installer := like
		installer.Name = "Setup"
		installer.Command = command
		installer.Timeout = setupTimeout
		installer.Prepare = func(c *proc.Command) {
			p.confine(r)(c)
			keepPoetryInSlot(c)
		}
		result, err := installer.Run(ctx, dir)
		return result.Failure, err
	}
}

// offlineSetup is zero where a worker's code has the network anyway.
func (p Policy) offlineSetup(like verify.Verifier, gate *permit.Gate) deps.Offline {
	if gate == nil || !p.Confined() || p.Config.Sandbox.Network || p.Config.Verify.Network && p.networkIsForThisProject() {
		return deps.Offline{}
	}
	question := permit.Question{Agent: "muster", Command: p.Config.Workspace.Setup, Reason: "setup would have the network while it uses files that a worker changed"}
	var told sync.Once
	return deps.Offline{
		Run: p.setup(like, rights{writes: true, setting: "verify.network"}),
		Approve: func(ctx context.Context) bool {
			err := gate.Ask(ctx, question)
			if unasked, ok := errors.AsType[permit.Unasked](err); ok && like.Notify != nil {
				told.Do(func() { like.Notify(unasked.Notice()) })
			}
			return err == nil
		},
	}
}

// Hooks returns the runner of the hooks of a run that ctx interrupts.
func (p Policy) Hooks(ctx context.Context, run runs.Run, redact func(string) string) *hooks.Runner {
	return hooks.Start(ctx, hooks.Config{
		Hooks:    p.Config.Hooks,
		Run:      run.ID,
		Project:  p.Dir,
		SpillDir: run.Output(),
		Redact:   redact,
		Root:     p.Root,
		Env:      p.Env.List(),
		Confine: func(seat orchestrator.Seat, c *proc.Command) {
			r := p.agentRights(seat.Type, seat.Readable)
			r.seesUsersTree = true // a hook may run a script of the user's, which no worker can alter
			p.confine(r)(c)
		},
	})
}

// Autorun returns how a run that ctx interrupts decides about delivering files that would run outside the sandbox.
func (p Policy) Autorun(ctx context.Context, gate *permit.Gate) delivery.Autorun {
	return delivery.Autorun{
		Commands: p.Config.Hooks.Unconfined(),
		Approve: func(files []string) bool {
			question := permit.Question{Agent: "muster", Command: strings.Join(files, "\n"), Reason: "git or a hook would run it outside the sandbox once it is delivered"}
			return gate.Ask(ctx, question) == nil
		},
	}
}
