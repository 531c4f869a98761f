package orchestrator

import (
	"slices"

	"github.com/muster/muster/workers"
)

// waitsForWorkers reports whether the agent's next request may come only after its workers' tasks.
// A long cache costs more to write, so an agent that can do the work itself gets one only once it has delegated.
func (a *agent) waitsForWorkers(req workers.Request) bool {
	if !a.typ.Has(taskToolName) {
		return false
	}
	delegates := func(m workers.Message) bool {
		return slices.ContainsFunc(m.Calls, func(call workers.Call) bool { return call.Name == taskToolName })
	}
	return !a.typ.Writer() || slices.ContainsFunc(req.Messages, delegates)
}
