package orchestrator

import (
	"context"
	"regexp"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// Leader is a program that hands out the tasks of a run, in the top agent's place.
type Leader interface {
	// Lead returns once none of its calls to d is under way. An error leaves the run resumable.
	Lead(ctx context.Context, d *Dispatcher) error
	// Conclude completes the result, however the run ended.
	Conclude(r *Result)
}

// Dispatcher is a run as its [Leader] sees it. It is safe for concurrent use.
type Dispatcher struct {
	run *run
	// root stands in for the parent of the leader's workers. Its children are those of an earlier process.
	root *agent
}

// Assignment is one task for a worker of the type [Config.Agent].
type Assignment struct {
	// Agent is the worker's id. After a resume, the same id continues the same task.
	Agent         string
	Title, Prompt string
	// Subject is [changeset.Submission.Subject].
	Subject string
	// Files are the paths that the task is about. Show, if set, returns what the first message
	// holds of them in up to room bytes, given the folder in which the worker sees the project.
	Files []string
	Show  func(dir string, room int) string
	// Draft, if set, works in dir before any worker, on files that no earlier call has touched.
	Draft func(ctx context.Context, dir string) (Draft, error)
	// DraftOnly says that no worker follows the draft, and that nobody reviews it.
	DraftOnly bool
	// Checks judge the work before it is handed in. The first problem goes back to the worker for repair.
	Checks []Check
	// Matching, if set, returns the files in dir that still have what a writer is to get rid of. It refuses nothing.
	Matching func(dir string) ([]string, error)
	// Unwanted, if set, matches what Draft was to get rid of in Files. Guided steps go straight to those lines.
	Unwanted *regexp.Regexp
	// OnStart, if set, is called once the worker has a place, and perhaps again later.
	OnStart func()
}

// Work is what a worker has made of an [Assignment].
type Work struct {
	Answer string
	// Dir is the folder that has its files, which only Try may change.
	Dir string
	// Try runs a command on its files, and Changes measures them. See [changeset.Slot].
	Try     func(ctx context.Context, run func(dir string) error) error
	Changes func(context.Context) ([]changeset.FileChange, error)

	follows func(path string, changed []string) bool // see [Config.Follows]
}

// Parallel is the run's [Limits.Parallel].
func (d *Dispatcher) Parallel() int { return max(1, d.run.Limits.Parallel) }

// Do carries out a task to its end. A failure is in the report; an error means that the run is stopping.
func (d *Dispatcher) Do(ctx context.Context, assignment Assignment) (Report, error) {
	r := d.run
	r.mu.Lock()
	a := d.root.children[assignment.Agent]
	delete(d.root.children, assignment.Agent)
	r.mu.Unlock()

	resumed := a != nil
	if !resumed {
		a = r.newAgent(assignment.Agent, r.Agent, d.root)
	} else if report := r.stateOf(a.id).Report; report != nil {
		return *report, nil
	}
	j := newJob(a, taskSpec{
		prompt:     assignment.Prompt,
		title:      assignment.Title,
		subject:    assignment.Subject,
		files:      assignment.Files,
		assignment: &assignment,
		resumed:    resumed,
		onStart:    assignment.OnStart,
	})
	report, err := j.perform(ctx)
	if j.stopsRun(err) {
		return report, err
	}
	return report, nil
}

// Agent reports whether a worker has started in this run, and what it and its own workers have used.
func (d *Dispatcher) Agent(id string) (used workers.Usage, started bool) {
	d.run.mu.Lock()
	defer d.run.mu.Unlock()
	if a := d.run.state.Agent(id); a != nil {
		return a.withWorkers, true
	}
	return used, false
}

// Item returns the latest [EventItem] of that name.
func (d *Dispatcher) Item(name string) (ItemResult, bool) {
	d.run.mu.Lock()
	defer d.run.mu.Unlock()
	item, ok := d.run.state.items[name]
	if !ok { // the name may hold a value that has become a secret since the batch began
		item, ok = d.run.state.items[d.run.Redact(name)]
	}
	return item, ok
}

// Emit records an [EventBatch], [EventItem] or [EventNotice], or an event of a worker that worked elsewhere, whose time stays.
func (d *Dispatcher) Emit(e Event) error { return d.run.emit(e) }

// runLeader has the run's leader work, and then verifies all that landed.
func (r *run) runLeader(h *History) (Report, error) {
	root := &agent{run: r, depth: -1, job: &job{nested: r.workspace}, children: map[string]*agent{}}
	// The changes of a worker's own workers are one item's, and land as one.
	if r.canChange(r.Agent) {
		r.Agent.Writes = new(true)
	}
	if _, err := r.restore(h, root); err != nil {
		return Report{}, err
	}
	if err := r.chooseRunSkills(r.request); err != nil {
		return Report{}, err
	}
	if preparer, ok := r.workspace.(changeset.Preparer); ok && r.Agent.Writer() {
		if err := preparer.Ready(r.ctx); err != nil {
			return Report{}, err
		}
	}
	stopListening := r.listen()
	err := r.Leader.Lead(r.ctx, &Dispatcher{run: r, root: root})
	stopListening()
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
