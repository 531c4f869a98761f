package orchestrator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// steer carries out a task call that is for a worker which is still running, and gives it its result. It leaves any other call alone.
func (a *admitter) steer(call *taskCall) error {
	r := a.run
	in := call.args
	key := r.state.callKey(a.parent.id, call.id)
	running := slices.ContainsFunc(a.parent.job.tasks, func(d *dispatch) bool { return d.id == in.Resume })
	message := strings.TrimSpace(in.Prompt)
	var result workers.Result
	switch {
	case r.state.keys[key]: // an earlier process has done it
		result = steered(in)
	case !running && in.Cancel && r.state.Agent(in.Resume) != nil:
		result = workers.Faultf("task", "%s is not a running worker of yours, so there is nothing to stop.", in.Resume)
	case !running:
		return nil
	case !r.takesOrders(in.Resume):
		result = workers.Faultf("task", "%s has just ended. Read its report, and then continue it if you need to.", in.Resume)
	case !in.Cancel && message == "":
		result = workers.Faultf("task", "%s is running, and its report will come as a message. To tell it something, give a prompt.", in.Resume)
	default:
		event := Event{Type: EventSent, Agent: in.Resume, From: a.parent.id, Text: message, Key: key}
		if in.Cancel {
			event.Type = EventStopping
			event.Text = cmp.Or(r.progress.of(in.Resume).stop, stoppedByParent)
		}
		if err := r.emitLocked(event); err != nil {
			return err
		}
		result = steered(in)
	}
	call.result = &result
	return nil
}

func steered(in taskArgs) workers.Result {
	if in.Cancel {
		return workers.Result{Text: fmt.Sprintf("%s is stopping. Its report will come as a message.", in.Resume)}
	}
	return workers.Result{Text: fmt.Sprintf("%s has your message. Its report will come when it ends.", in.Resume)}
}

// callKey identifies a call of the agent's latest reply, as an [Event.Key].
func (s *State) callKey(agent, call string) string {
	return fmt.Sprintf("%s/%d/%s", agent, s.Agent(agent).replies, call)
}
