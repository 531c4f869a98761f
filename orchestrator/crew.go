package orchestrator

import (
	"context"
	"sync"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// Leader is a program that hands out the tasks of a run, in the top agent's place.
type Leader interface {
	// Lead returns once none of its calls to crew is under way. An error leaves the run resumable.
	Lead(ctx context.Context, crew *Crew) error
	// Conclude completes the result, however the run ended.
	Conclude(r *Result)
}

// Crew is a run as its [Leader] sees it. It is safe for concurrent use.
type Crew struct {
	run *run
	// root stands in for the parent of the leader's workers.
	root *agent
	mu   sync.Mutex // guards root.children, the workers of an earlier process
}

// Assignment is one task for a worker of the type [Config.Agent].
type Assignment struct {
	// Agent is the worker's id. After a resume, the same id continues the same task.
	Agent, Title string
	// Prompt returns the brief, given the folder in which the worker will see the project.
	Prompt func(dir string) string
	// Files are the paths that the task is about. Show, if set, returns what the brief holds of them, in up to room bytes.
	Files []string
	Show  func(dir string, room int) string
	// Check, if set, judges the work before it is handed in. A problem goes back to the worker, twice at most.
	Check func(ctx context.Context, w Work) (problem string, err error)
	// OnStart, if set, is called once the worker has a place, and perhaps again later.
	OnStart func()
}

// Work is what a worker has made of an [Assignment].
type Work struct {
	Answer string
	// Try runs a command on its files, and Changes measures them. See [Slot].
	Try     func(ctx context.Context, run func(dir string) error) error
	Changes func(context.Context) ([]changeset.FileChange, error)
}

// Parallel is the run's [Limits.Parallel].
func (c *Crew) Parallel() int { return max(1, c.run.Limits.Parallel) }

// Do carries out a task to its end. A failure is in the report; an error means that the run is stopping.
func (c *Crew) Do(ctx context.Context, task Assignment) (Report, error) {
	c.mu.Lock()
	a := c.root.children[task.Agent]
	delete(c.root.children, task.Agent)
	c.mu.Unlock()
	if a == nil {
		a = c.run.newAgent(task.Agent, c.run.Agent, c.root)
	} else if report := a.state().Report; report != nil {
		return *report, nil
	}
	report, err := a.perform(ctx, &job{title: task.Title, files: task.Files, assignment: &task, onStart: task.OnStart, progress: a.unfinished})
	if a.stops(err) {
		return report, err
	}
	return report, nil
}

// Agent reports whether a worker has started in this run, and what it and its own workers have used.
func (c *Crew) Agent(id string) (used workers.Usage, started bool) {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	if a := c.run.state.Agent(id); a != nil {
		return a.withWorkers, true
	}
	return used, false
}

// Item returns the latest [EventItem] of that name.
func (c *Crew) Item(name string) (ItemResult, bool) {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	item, ok := c.run.state.items[name]
	return item, ok
}

// Emit records an [EventBatch], [EventItem] or [EventNotice], or an event of a worker that worked elsewhere, whose time stays.
func (c *Crew) Emit(e Event) error { return c.run.emit(e) }

// follow has the run's leader work, and then verifies all that landed.
func (r *run) follow(h *History) (Report, error) {
	root := &agent{run: r, depth: -1, nested: r.workspace, children: map[string]*agent{}}
	// The changes of a worker's own workers are one item's, and land as one.
	if r.canChange(r.Agent) {
		r.Agent.Writes = new(true)
	}
	_, err := r.restore(h, root)
	if err == nil {
		err = r.wishRunSkills(r.task, []string{r.task})
	}
	if err == nil {
		err = r.Leader.Lead(r.ctx, &Crew{run: r, root: root})
	}
	if err != nil {
		return Report{}, err
	}
	landing, err := r.workspace.Settle(r.ctx)
	if err != nil {
		return Report{}, err
	}
	landing.Feedback = r.Redact(landing.Feedback)
	return Report{Status: workers.Done, Landing: landing}, r.emit(Event{Type: EventSettled, Landing: &landing})
}

// inspect applies an assignment's check, and returns what to tell a worker who may try again.
func (a *agent) inspect(ctx context.Context, j *job) (string, error) {
	if j.assignment == nil || j.assignment.Check == nil || j.submitted || j.report.Status != workers.Done {
		return "", nil
	}
	problem, err := j.assignment.Check(ctx, Work{Answer: j.report.Summary, Changes: a.slot.Changes, Try: a.slot.Try})
	switch problem = a.run.Redact(problem); {
	case err != nil:
		return "", fatalError{err}
	case problem == "":
		return "", nil
	case a.outOfRepairs(j) || !a.mayContinue(j) || a.typ.Writer() && j.repairs > 0 && !a.acted.Load() && j.checked == problem:
		j.report.Status, j.report.Reason = workers.Failed, problem
		return "", nil
	}
	j.repairs, j.checked, a.why = j.repairs+1, problem, whyRepair
	a.acted.Store(false)
	return a.sendBack(problem, "Put that right, then give your whole answer again."), nil
}
