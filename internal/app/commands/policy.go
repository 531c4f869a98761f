// Package commands decides the environment and the sandbox of a project's commands: those of workers, verify, setup, checks and hooks.
package commands

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/model/provider"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/tools/mcpclient"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// Policy says how commands run in one project. It is safe for concurrent use.
type Policy struct {
	// Dir is absolute.
	Dir      string
	Config   *configs.Config
	Env      configs.Env
	ReadOnly bool
	// Detected is the verify command that muster found, if the settings give none.
	Detected string
	// Models, if set, may have started servers with keys of their own.
	Models *provider.Pool
	// Privacy, if set, keeps what was found of private files and secrets. Without it, each use searches anew.
	Privacy *Privacy
}

func (p Policy) project() runs.Project { return runs.State(p.Env.StateDir()).Project(p.Dir) }

// keys returns the keys of models and of MCP servers.
func (p Policy) keys() []string {
	if p.Models == nil {
		p.Models = &provider.Pool{Config: p.Config, Env: p.Env}
	}
	secrets := p.Models.Secrets()
	for _, server := range p.Config.MCP {
		secrets = append(secrets, server.Secrets(p.Env)...)
	}
	return append(secrets, mcpclient.StoredSecrets(p.Config.SignIns(p.Env))...)
}

// Confined reports whether commands run in a sandbox.
func (p Policy) Confined() bool {
	return p.Config.Sandbox.Mode != configs.SandboxOff && sandbox.Probe().Files
}

// rights are what one kind of command may do.
type rights struct {
	writes, network bool
	// whyNoHosts, if set, keeps it even from the hosts of sandbox.hosts, and is a sentence that says why.
	whyNoHosts string
	// setting is the key that would turn the network on.
	setting string
	// whyReadOnly says why an agent's command may not write.
	whyReadOnly string
	// readable returns more that it must be able to read.
	readable func() []string
	// isAgent hides the private files, which only the user's own commands may read.
	isAgent bool
	// seesUsersTree leaves the user's files readable at their own path, and the slot at its own.
	seesUsersTree bool
}

// ForAgent returns a function that applies an agent type's sandbox and environment to a command.
// readable returns the further paths that the command may read.
func (p Policy) ForAgent(t agenttypes.Type, readable func() []string) func(*proc.Command) {
	r := p.agentRights(t, readable)
	r.isAgent = true
	switch {
	case t.Writer():
	case p.ReadOnly:
		r.whyReadOnly = "with --read-only, commands may write only in $TMPDIR"
	default:
		r.whyReadOnly = "the type " + t.Name + " is read-only, and may write only in $TMPDIR (its writes setting changes that)"
	}
	return p.confine(r)
}

func (p Policy) agentRights(t agenttypes.Type, readable func() []string) rights {
	r := rights{writes: t.Writer(), network: p.Config.Sandbox.Network, setting: "sandbox.network", readable: readable}
	if t.Network != nil {
		r.network = *t.Network
		r.setting = "agents." + t.Name + ".network"
		if !r.network {
			r.whyNoHosts = "`sandbox.hosts` does not hold for a type with `network: false`."
		}
	}
	return r
}

// confine returns a function that gives a command its environment and, if there is one, the sandbox for its folder.
// A slot then stands in for the user's tree.
func (p Policy) confine(r rights) func(*proc.Command) {
	state := p.project()
	return func(c *proc.Command) {
		p.surveySlot(c.Dir)
		c.Secrets = slices.Concat(p.Secrets(), p.findings().lines())
		c.Env, c.Withheld = p.CommandEnv()
		if p.Confined() {
			c.Sandbox = p.sandboxFor(c, r, state)
		}
		p.show(c, r, state)
		p.addPackages(c)
		if top, inSlot := state.Checkout(c.Dir); inSlot && r.isAgent && r.writes {
			c.Env = append(c.Env, gitstore.LogEnv(top)...)
		}
		if r.isAgent && c.Sandbox != nil {
			p.hidePrivate(c, r)
		}
	}
}

func (p Policy) sandboxFor(c *proc.Command, r rights, state runs.Project) *sandbox.Policy {
	top, inSlot := state.Checkout(c.Dir)
	if !inSlot {
		top = c.Dir
	}
	box := &sandbox.Policy{
		Hidden:         slices.Concat([]string{p.Env.StateDir(), p.Env.ConfigDir()}, p.Config.Sandbox.Hidden, p.cloudFiles(), p.signIns()),
		Readable:       []string{top, p.Dir, state.Store(), c.SpillDir},
		Network:        r.network,
		Hosts:          p.hostsFor(r),
		WhyNoHosts:     r.whyNoHosts,
		NetworkSetting: r.setting,
		WhyReadOnly:    r.whyReadOnly,
		Home:           p.Env.Home(),
		CacheDir:       cmp.Or(p.Config.Sandbox.Cache, state.BuildCache(p.Env.CacheDir())),
	}
	if r.readable != nil {
		box.Readable = append(box.Readable, r.readable()...)
	}
	if !r.writes || p.ReadOnly && !inSlot {
		return box
	}
	box.Writable = []string{top}
	if !p.ReadOnly {
		box.Writable = append(box.Writable, p.Config.Sandbox.Writable...)
	}
	if !inSlot {
		folders := ondisk.Ancestors(top)
		repository := folders[len(folders)-1]
		box.Protected = []string{filepath.Join(repository, ".git")}
	}
	return box
}

// private reports whether path is or holds something that commands may not read.
func (p Policy) private(path string) bool {
	env := p.Env
	return sandbox.Conceals(sandbox.Policy{Home: env.Home(), Hidden: []string{env.StateDir(), env.ConfigDir()}}, env.List(), path)
}

// CommandEnv returns the environment without keys and tokens, and the names that it lacks.
func (p Policy) CommandEnv() (env, withheld []string) {
	keys := p.keys()
	all := p.Env.List()
	pass := p.Config.Sandbox.Env
	env = sandbox.Scrub(all, pass)
	// A key may go by any name.
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return !slices.Contains(pass, name) && slices.Contains(keys, strings.TrimSpace(value))
	})
	for _, entry := range all {
		if !slices.Contains(env, entry) {
			name, _, _ := strings.Cut(entry, "=")
			withheld = append(withheld, name)
		}
	}
	return env, withheld
}

// Root returns dir, unless a worker has turned that subfolder of its slot into a link that leads out.
func (p Policy) Root(dir string) string {
	p.surveySlot(dir)
	top, private := p.project().Checkout(dir)
	if !private || top == dir {
		return dir
	}
	slot, err := os.OpenRoot(top)
	if err != nil {
		return dir
	}
	defer slot.Close()
	if _, err := slot.Stat(dir[len(top)+1:]); err != nil {
		return top
	}
	return dir
}
