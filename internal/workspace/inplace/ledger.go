package inplace

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/verify"
)

// ledger is the account of who changed what, which a workspace shares with those nested in it.
// What must outlive the process changes only by an [entry], so that reading the log restores it.
type ledger struct {
	tree *tree
	// restore reads the log of an earlier process, if there is one.
	restore  func() error
	followUp bool
	tracking sync.Mutex
	resolver resolver
	// scanning is held from the start of a scan until its findings are in the ledger.
	scanning sync.Mutex
	// treeLock ends the lock on the working tree, if that is held.
	treeLock atomic.Pointer[func()]

	// mu guards these fields. The others belong to the innermost writer that has the turn.
	mu      sync.Mutex
	log     *os.File
	logged  int64
	tasks   map[string]task
	working []string

	used   bool
	total  edits
	held   []string         // changes that wait for their dependents
	failed map[string]edits // what failed writers left behind
	// last is the latest verification, and stale says that the tree may have changed since.
	last  verify.Result
	stale bool
	// told says that Settle has given feedback on the tree, and reported that the run has gone on with that.
	told, reported bool
	ended          *ending
}

// task is a writer that has begun and not ended.
type task struct {
	// Busy says that its edits have no final answer.
	Busy bool `json:"busy,omitempty"`
	// Lenient says that the tree was failing before it began.
	Lenient bool `json:"lenient,omitempty"`
	// Returned says that the change has been sent back, and Touched that it was edited since.
	Returned bool `json:"returned,omitempty"`
	Touched  bool `json:"touched,omitempty"`
	// Answer is what became of the submission Seq, the latest that was decided.
	Seq    int               `json:"seq,omitempty"`
	Answer changeset.Landing `json:"answer,omitzero"`

	edits edits
}

// entry is one line of the log: a step that is taken whole or not at all.
type entry struct {
	// Version is on the first line.
	Version int `json:"version,omitempty"`
	// Files have changed, and Charged are the agents whose edits those are. Watched are files that scans include from now on.
	Files   []fileState `json:"files,omitempty"`
	Charged []string    `json:"charged,omitempty"`
	Watched []fileState `json:"watched,omitempty"`
	// Working, if set, are the agents to charge with what changes next, innermost first.
	Working *[]string `json:"working,omitempty"`

	// Task is Agent's new state. Begins gives it no edits but those that its Retries left.
	Agent   string   `json:"agent,omitempty"`
	Task    *task    `json:"task,omitempty"`
	Begins  bool     `json:"begins,omitempty"`
	Retries []string `json:"retries,omitempty"`
	Acted   bool     `json:"acted,omitempty"`
	Held    bool     `json:"held,omitempty"`
	Failed  bool     `json:"failed,omitempty"`
	Closed  bool     `json:"closed,omitempty"`
	// Released are the agents whose changes are held no longer.
	Released []string `json:"released,omitempty"`

	Verdict  changeset.Verdict `json:"verdict,omitempty"`
	Failure  string            `json:"failure,omitempty"`
	Reported bool              `json:"reported,omitempty"`
	Ended    *ending           `json:"ended,omitempty"`
}

// ending is all that a finished run keeps.
type ending struct {
	Files        []changeset.FileChange   `json:"files,omitempty"`
	Verify       changeset.Verdict        `json:"verify,omitempty"`
	Dependencies []changeset.Dependencies `json:"dependencies,omitempty"`
}

// fileState is the version of a file that a scan found.
type fileState struct {
	// Raw stands for a Path that is not UTF-8, which JSON would mangle.
	Path string   `json:"path,omitempty"`
	Raw  []byte   `json:"raw,omitempty"`
	Is   *version `json:"is,omitempty"`
}

func newFileState(path string, v *version) fileState {
	if !utf8.ValidString(path) {
		return fileState{Raw: []byte(path), Is: v}
	}
	return fileState{Path: path, Is: v}
}

func (s fileState) path() string { return cmp.Or(s.Path, string(s.Raw)) }

func newLedger(t *tree) *ledger {
	l := &ledger{tree: t, tasks: map[string]task{}, total: edits{}, failed: map[string]edits{}, stale: true}
	l.restore = sync.OnceValue(l.reopen)
	return l
}

func (l *ledger) task(agent string) (task, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t, ok := l.tasks[agent]
	return t, ok
}

func (l *ledger) isWorking(agent string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Contains(l.working, agent)
}

// interrupted reports whether the tree holds the half-done edits of another writer than agent.
func (l *ledger) interrupted(agent string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for other, t := range l.tasks {
		if other != agent && t.Busy && len(t.edits) > 0 {
			return true
		}
	}
	return false
}

// apply folds e into the ledger. The caller holds mu.
func (l *ledger) apply(e entry) {
	if e.Reported {
		l.told = false
		l.reported = true
	}
	if len(e.Files) > 0 || e.Acted {
		l.stale = true
		l.told = false
		l.reported = false
	}
	l.applyFiles(e)
	if e.Working != nil {
		l.working = *e.Working
	}
	if e.Task != nil {
		l.applyTask(e)
	}
	if e.Closed {
		delete(l.tasks, e.Agent)
	}
	if len(e.Released) > 0 {
		l.held = slices.DeleteFunc(slices.Clone(l.held), func(id string) bool { return slices.Contains(e.Released, id) })
	}
	if e.Verdict != "" {
		l.last = verify.Result{Verdict: e.Verdict, Failure: e.Failure}
	}
}

func (l *ledger) applyFiles(e entry) {
	for _, s := range e.Watched {
		l.tree.files[s.path()] = s.Is
	}
	found := edits{}
	for _, s := range e.Files {
		found[s.path()] = edit{before: l.tree.files[s.path()], after: s.Is}
		l.tree.files[s.path()] = s.Is
	}
	if len(e.Charged) > 0 {
		l.total.add(found)
	}
	for _, agent := range e.Charged {
		if t, ok := l.tasks[agent]; ok {
			t.Touched = true
			t.edits = t.edits.add(found)
			l.tasks[agent] = t
		}
	}
}

func (l *ledger) applyTask(e entry) {
	t := *e.Task
	t.edits = l.tasks[e.Agent].edits
	if e.Begins || t.edits == nil {
		t.edits = edits{}
	}
	for _, agent := range e.Retries {
		t.edits.add(l.failed[agent])
		delete(l.failed, agent)
	}
	l.tasks[e.Agent] = t
	if e.Failed {
		l.failed[e.Agent] = maps.Clone(t.edits)
	}
	if e.Held {
		l.held = append(l.held, e.Agent)
	}
}
