package commands

import (
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/shell/egress"
	"github.com/muster/muster/internal/shell/sandbox"
)

// Hosts returns what web_fetch, and commands without the whole network, may reach.
func (p Policy) Hosts() egress.Policy {
	return egress.Policy{Hosts: p.Config.Sandbox.Hosts, Getenv: p.Env.Get}
}

// hostsFor returns the hosts of one kind of command, or nil.
func (p Policy) hostsFor(r rights) sandbox.Hosts {
	if r.whyNoHosts != "" || len(p.Config.Sandbox.Hosts) == 0 {
		return nil
	}
	return p.Hosts()
}

// verifyRights returns what the project's check may do. It can read private files, so
// the hosts of the user's own file are not for a command that a stranger's project has chosen.
func (p Policy) verifyRights() rights {
	r := rights{writes: true, network: p.Config.Verify.Network && p.networkIsForThisProject(), setting: "verify.network"}
	isUntrusted := func(g configs.Grant) bool {
		isCheck := g.Key == "verify.command" || g.Key == "verify.rules" && len(p.Config.Verify.Rules) > 0
		return isCheck && !g.Trusted && g.Origin == p.Config.Origins[g.Key]
	}
	switch {
	case !strings.HasPrefix(p.Config.Origins["sandbox.hosts"], p.Env.ConfigDir()):
	case p.Detected != "":
		r.whyNoHosts = "Your own `sandbox.hosts` does not hold for a detected command; name it with --verify."
	case slices.ContainsFunc(p.Config.Grants, isUntrusted):
		r.whyNoHosts = "Your own `sandbox.hosts` holds for the project's `verify` only after `muster trust`."
	}
	return r
}
