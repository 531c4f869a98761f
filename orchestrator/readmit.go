package orchestrator

import (
	"slices"

	"github.com/muster/muster/workers"
)

// restartTasks sets going the tasks that the agent gave out in an earlier process, and whose reports it has not had.
// A call that still waits for one finds it running.
func (j *job) restartTasks() {
	r := j.run
	r.mu.Lock()
	open := slices.Clone(r.progress.of(j.agent.id).open)
	r.mu.Unlock()

	tool := newTaskTool(j.agent)
	args := make([]taskArgs, len(open))
	for i, call := range open {
		if at := slices.IndexFunc(call.reply, func(c workers.Call) bool { return c.ID == call.Call }); at >= 0 {
			args[i], _ = tool.decode(call.reply[at]) // what was admitted once goes on, whatever has changed since
		}
	}

	r.mu.Lock()
	var tasks []*dispatch
	for i, call := range open {
		d := j.readmit(call, args[i])
		if i > 0 && open[i-1].together[0] == call.together[0] {
			d.siblings = tasks[i-1].siblings
			d.projectMap = tasks[i-1].projectMap
		} else {
			d.siblings = siblingsOf(call.reply, notAdmitted(call))
			d.projectMap = new(sharedMap)
		}
		r.scheduler.add(d)
		if d.own.unfinished == 1 {
			d.own.wasCancelled = false // the call that has cancelled it may not have ended
			d.own.reports = j.reportsBeside(call, open)
		}
		tasks = append(tasks, d)
	}
	r.mu.Unlock()
	r.scheduler.start(j, tasks)
}

// readmit returns a task as an earlier process left it. The caller holds the run's lock.
func (j *job) readmit(call *admittedCall, in taskArgs) *dispatch {
	r := j.run
	d := newDispatch(j.agent, in)
	d.call = call
	d.id = call.Agent
	d.todo = call.Todo
	todo, _ := r.state.Agent(j.agent.id).todos.get(d.todo)
	d.title = title(todo.Content)
	d.worker = j.agent.children[d.id]
	if d.worker != nil {
		d.typ = d.worker.typ
		d.earlierReport = call.report
		d.resumed = call.started && call.report == nil
		return d
	}
	var err error
	d.typ, err = r.Types.Get(in.Agent)
	if err != nil {
		d.obstacle = err.Error()
	}
	*j.agent.treeSize++
	return d
}

// notAdmitted returns the ids of the calls of a reply that were not admitted together with call.
func notAdmitted(call *admittedCall) (ids []string) {
	admitted := map[string]bool{}
	for _, other := range call.together {
		admitted[other.Call] = true
	}
	for _, other := range call.reply {
		if !admitted[other.ID] {
			ids = append(ids, other.ID)
		}
	}
	return ids
}

// reportsBeside returns the reports of the other tasks on the todo of call that the agent has had already.
func (j *job) reportsBeside(call *admittedCall, open []*admittedCall) (reports []workerReport) {
	for _, other := range call.together {
		if other.Todo == call.Todo && other.report != nil && !slices.Contains(open, other) {
			canChange := j.run.canChange(j.agent.children[other.Agent].typ)
			reports = append(reports, workerReport{Report: *other.report, id: other.Agent, canChange: canChange})
		}
	}
	return reports
}
