// Package site says how a project's commands run on this machine: those of workers, verify, setup, checks and hooks.
package site

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/instructions"
	"github.com/muster/muster/internal/proc"
	"github.com/muster/muster/internal/provider"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/internal/sandbox"
)

// Site is a project with its settings. It is safe for concurrent use.
type Site struct {
	// Dir is absolute.
	Dir      string
	Config   *configs.Config
	Env      configs.Env
	ReadOnly bool
	// Models, if set, may have started servers with keys of their own.
	Models *provider.Pool
}

func (s Site) project() runs.Project { return runs.State(s.Env.StateDir()).Project(s.Dir) }

// Secrets returns the keys of models and of MCP servers.
func (s Site) Secrets() []string {
	if s.Models == nil {
		s.Models = &provider.Pool{Config: s.Config, Env: s.Env}
	}
	secrets := s.Models.Secrets()
	for _, server := range s.Config.MCP {
		secrets = append(secrets, server.Secrets(s.Env)...)
	}
	return secrets
}

// Confined reports whether commands run in a sandbox.
func (s Site) Confined() bool {
	return s.Config.Sandbox.Mode != configs.SandboxOff && sandbox.Probe().Files
}

// rights are what one kind of command may do.
type rights struct {
	writes, network bool
	// setting is the key that would turn the network on.
	setting string
	// readable returns more that it must be able to read.
	readable func() []string
}

// ForAgent returns a function that fits a command with the rights of a type. readable gives more that it may read.
func (s Site) ForAgent(t agenttypes.Type, readable func() []string) func(*proc.Command) {
	r := rights{writes: t.Writer(), network: s.Config.Sandbox.Network, setting: "sandbox.network", readable: readable}
	if t.Network != nil {
		r.network, r.setting = *t.Network, "agents."+t.Name+".network"
	}
	return s.confine(r)
}

// confine returns a function that fits a command with the environment and sandbox for its folder.
func (s Site) confine(r rights) func(*proc.Command) {
	env, state := s.Env, s.project()
	return func(c *proc.Command) {
		c.Project, c.Secrets = s.Dir, s.Secrets()
		if c.Env, c.Withheld = s.CommandEnv(c.Secrets); !s.Confined() {
			return
		}
		top, private := state.Checkout(c.Dir)
		if !private {
			top = c.Dir
		}
		c.Sandbox = &sandbox.Policy{
			Hidden:   append([]string{env.StateDir(), env.ConfigDir()}, s.Config.Sandbox.Hidden...),
			Readable: []string{top, s.Dir, state.Store(), c.SpillDir},
			Network:  r.network, NetworkSetting: r.setting, Home: env.Home(), CacheDir: cmp.Or(s.Config.Sandbox.Cache, state.BuildCache(env.CacheDir())),
		}
		if r.readable != nil {
			c.Sandbox.Readable = append(c.Sandbox.Readable, r.readable()...)
		}
		if !r.writes || s.ReadOnly && !private {
			return
		}
		if c.Sandbox.Writable = []string{top}; !s.ReadOnly {
			c.Sandbox.Writable = append(c.Sandbox.Writable, s.Config.Sandbox.Writable...)
		}
		if !private {
			folders := instructions.Ancestors(top)
			c.Sandbox.Protected = []string{filepath.Join(folders[len(folders)-1], ".git")}
		}
	}
}

// private reports whether path is or holds something that commands may not read.
func (s Site) private(path string) bool {
	env := s.Env
	return sandbox.Conceals(sandbox.Policy{Home: env.Home(), Hidden: []string{env.StateDir(), env.ConfigDir()}}, env.List(), path)
}

// CommandEnv returns the environment without keys and tokens, and the names that it lacks.
func (s Site) CommandEnv(secrets []string) (env, withheld []string) {
	all, pass := s.Env.List(), s.Config.Sandbox.Env
	env = sandbox.Scrub(all, pass)
	// A key may go by any name.
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return !slices.Contains(pass, name) && slices.Contains(secrets, strings.TrimSpace(value))
	})
	for _, entry := range all {
		if name, _, _ := strings.Cut(entry, "="); !slices.Contains(env, entry) {
			withheld = append(withheld, name)
		}
	}
	return env, withheld
}

// Root returns dir, unless a worker has turned that subfolder of its slot into a link that leads out.
func (s Site) Root(dir string) string {
	top, private := s.project().Checkout(dir)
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
