package app

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/text"
)

// Protection says what the operating system enforces on commands.
type Protection struct {
	// Confined is false if there is no sandbox.
	Confined bool `json:"confined"`
	// Complete is false if, besides, the network cannot be turned off.
	Complete bool `json:"complete"`
	// Summary says in a line what is enforced, or why nothing is.
	Summary string `json:"summary"`
	// Gaps are what a sandbox leaves open on this machine.
	Gaps []string `json:"gaps"`
}

// leaksNetwork reports whether commands get a network that the settings do not give them.
func (p *Project) leaksNetwork() bool {
	return sandbox.Probe().Network == sandbox.NetworkOpen && !p.opts.Config.Sandbox.Network
}

// Protection returns what holds for this project's commands on this machine.
func (p *Project) Protection() Protection {
	const consequence = "; commands need a rule, an approval or --yes, and types that do not write have no open shell"
	settings := p.opts.Config.Sandbox
	if settings.Mode == configs.SandboxOff {
		return Protection{Summary: "none (sandbox.mode is off)" + consequence, Gaps: []string{}}
	}
	support := sandbox.Probe()
	if !support.Files {
		return Protection{Summary: "none (" + support.Mechanism + ")" + consequence, Gaps: []string{}}
	}
	network := "network off"
	switch {
	case settings.Network:
		network = "network on (sandbox.network)"
	case p.leaksNetwork():
		network = "network ON (this system cannot turn it off)"
	case len(settings.Hosts) > 0 && support.Hosts:
		network = "network only to " + text.List(settings.Hosts)
	case len(settings.Hosts) > 0:
		network = "network off (this system cannot confine commands to sandbox.hosts)"
	}
	summary := fmt.Sprintf("%s: writes confined, credentials hidden, %s", support.Mechanism, network)
	return Protection{Confined: true, Complete: !p.leaksNetwork(), Summary: summary, Gaps: append([]string{}, support.Gaps...)}
}

// checkSandbox enforces sandbox.mode: required.
func (p *Project) checkSandbox() error {
	c := p.opts.Config
	if c.Sandbox.Mode != configs.SandboxRequired || p.Protection().Complete {
		return nil
	}
	return fmt.Errorf("%s: sandbox.mode is required, but this machine gives: %s. Use Linux 6.7 or later with Landlock, or set it to auto",
		cmp.Or(c.Origins["sandbox.mode"], "the configuration"), p.Protection().Summary)
}

// restrict takes from a type what this run does not allow.
func (p *Project) restrict(t agenttypes.Type) agenttypes.Type {
	t.Tools = slices.Clone(t.Tools)
	if p.opts.ReadOnly {
		wasWriter := t.Writer()
		t.Tools = slices.DeleteFunc(t.Tools, func(entry string) bool {
			// A writer's commands may write, and only the kernel could stop them.
			unstoppable := wasWriter && !p.commands.Confined() && strings.HasPrefix(entry, "bash(")
			return entry == "write" || entry == "edit" || entry == "apply_patch" || unstoppable
		})
		t.Writes = nil
		if wasWriter || t.Has("task") {
			t.Prompt = strings.TrimSpace(t.Prompt) + "\n\nThis run is read-only: no agent can change a file. Where a change is asked for, describe it."
		}
	}
	if !t.Writer() && !p.commands.Confined() {
		t.Tools = slices.DeleteFunc(t.Tools, func(entry string) bool { return entry == "bash" })
	}
	return t
}
