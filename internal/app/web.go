package app

import (
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/tools/webfetch"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// webFetch returns one agent's web_fetch.
func (p *Project) webFetch(seat orchestrator.Seat) workers.Tool {
	return webfetch.New(webfetch.Config{Hosts: p.commands.Hosts(), Redact: p.commands.Redactor(), Notify: seat.Notify})
}

// hostsNotice says why sandbox.hosts does not hold for workers' commands, or is "".
func (p *Project) hostsNotice() string {
	settings := p.opts.Config.Sandbox
	if len(settings.Hosts) == 0 {
		return ""
	}
	const start = "sandbox.hosts holds only for web_fetch, since "
	support := sandbox.Probe()
	switch {
	case settings.Network:
		return "sandbox.hosts does not limit workers' commands, since sandbox.network gives them the whole network"
	case !p.commands.Confined() || support.Network == sandbox.NetworkOpen:
		return start + "nothing keeps commands off the network here"
	case !support.Hosts:
		return start + "this system cannot confine commands to hosts, so they get no network. " + support.NoLoopback
	}
	return ""
}
