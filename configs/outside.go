package configs

import (
	"fmt"
	"slices"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/shell/egress"
)

// screenProgram screens the keys that run an outside agent, or give one more to reach.
func (s *screening) screenProgram(name string, t agenttypes.Type) {
	for _, setting := range []struct {
		key    string
		values []string
	}{{"command", t.Command}, {"hosts", t.Hosts}, {"env", t.Env}, {"sign_in", t.SignIn}} {
		if len(setting.values) > 0 {
			s.needTrust(setting.values, "agents", name, setting.key)
		}
	}
}

// dropProgramless takes out the types that the project defines by a command which lacks trust, and the rungs that name them.
// Otherwise muster's own model would do their work, or a type without a prompt would stop every run.
func (s *screening) dropProgramless() {
	dropped := map[string]bool{}
	for name, t := range s.own.Agents {
		_, definedEarlier := s.c.Agents[name]
		dropped[name] = t.Outside() && !definedEarlier && s.node.Get("agents").Get(name).Get("command") == nil
	}
	for range s.own.Agents { // each round follows one more link of extends
		for name, t := range s.own.Agents {
			dropped[name] = dropped[name] || dropped[t.Extends]
		}
	}
	for name, t := range s.own.Agents {
		if slices.ContainsFunc(t.Escalate, func(rung agenttypes.Rung) bool { return dropped[rung.Agent] }) {
			s.node = s.node.Without("agents", name, "escalate")
		}
		if dropped[name] {
			s.node = s.node.Without("agents", name)
		}
	}
}

// checkProgramHosts checks the hosts of an outside agent as those of the sandbox are checked.
func checkProgramHosts(name string, t agenttypes.Type) error {
	for _, entry := range t.Hosts {
		if err := egress.Check(entry); err != nil {
			return fmt.Errorf("%s: agents.%s.hosts: %w", t.Origins["hosts"], name, err)
		}
	}
	return nil
}
