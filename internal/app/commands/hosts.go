package commands

import (
	"github.com/muster/muster/internal/shell/egress"
	"github.com/muster/muster/internal/shell/sandbox"
)

// Hosts returns what web_fetch, and commands without the whole network, may reach.
func (p Policy) Hosts() egress.Policy {
	return egress.Policy{Hosts: p.Config.Sandbox.Hosts, Getenv: p.Env.Get}
}

// hostsFor returns the hosts of one kind of command, or nil.
func (p Policy) hostsFor(r rights) sandbox.Hosts {
	if r.offline || len(p.Config.Sandbox.Hosts) == 0 {
		return nil
	}
	return p.Hosts()
}
