package configs

import (
	"fmt"
	"slices"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/defs/yamltree"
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

// dropProgramless takes out the types that the project defines by a command which lacks trust, and the rungs and delegates
// that name them. Otherwise muster's own model would do their work, or an unknown name would stop every run.
func (s *screening) dropProgramless() {
	dropped := map[string]bool{}
	for name, t := range s.own.Agents {
		if !t.Outside() || s.node.Get("agents").Get(name).Get("command") != nil {
			continue
		}
		_, definedEarlier := s.c.Agents[name]
		dropped[name] = !definedEarlier
		// These were among the program's own options.
		s.node = s.node.Without("agents", name, "model").Without("agents", name, "effort")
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
		s.dropDelegates(name, dropped)
		if dropped[name] {
			s.node = s.node.Without("agents", name)
		}
	}
}

// dropDelegates takes the dropped types out of a type's delegates. If no other is left, it has those that it would inherit.
func (s *screening) dropDelegates(name string, dropped map[string]bool) {
	list := s.node.Get("agents").Get(name).Get("delegates")
	if list == nil {
		return
	}
	list.Items = slices.DeleteFunc(list.Items, func(item *yamltree.Node) bool { return dropped[item.Text] })
	if len(list.Items) == 0 && slices.ContainsFunc(s.own.Agents[name].Delegates, func(d string) bool { return dropped[d] }) {
		s.node = s.node.Without("agents", name, "delegates")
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
