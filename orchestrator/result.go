package orchestrator

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// Status says how a run ended. It comes from what was measured, never from what a model said.
type Status string

// The ends of a run.
const (
	StatusDone        Status = "done"        // every todo is closed, and verification passed if there is any
	StatusPlanned     Status = "planned"     // the plan waits for approval, which is a resume without a message
	StatusIncomplete  Status = "incomplete"  // something is open or failed
	StatusInvalid     Status = "invalid"     // bad usage or configuration; no model was called
	StatusBudget      Status = "budget"      // a limit of the whole run was reached
	StatusFailed      Status = "failed"      // a fault that no agent can work around
	StatusInterrupted Status = "interrupted" // by the caller
)

// Resumable reports whether a run that ended so has work left that [Resume] continues.
func (s Status) Resumable() bool {
	return s == StatusBudget || s == StatusFailed || s == StatusInterrupted
}

// Result is the outcome of a run.
type Result struct {
	Run    string `json:"run"`
	Status Status `json:"status"`
	// Summary is the top agent's answer.
	Summary string `json:"summary"`
	// Error explains any status but [StatusDone] and [StatusPlanned].
	Error *string `json:"error"`
	// ModelFailed says that the run stopped because its model could not be used, as with a wrong key.
	ModelFailed bool `json:"model_failed,omitempty"`
	// Files are the paths of Changes.
	Files   []string               `json:"files"`
	Changes []changeset.FileChange `json:"changes"`
	// Dependencies are the packages that Changes add.
	Dependencies []changeset.Dependencies `json:"dependencies,omitempty"`
	// Unchanged says that a writer was given work, and that the run ended with no file changed.
	Unchanged bool `json:"unchanged,omitempty"`
	// Delivery says in words where they went, and Target names the branch or the patch, if it was one.
	// Patches keep the work that did not get there, and Undelivered says what muster apply could still bring.
	Delivery    string                `json:"delivery,omitempty"`
	Target      changeset.Target      `json:"target,omitzero"`
	Patches     []string              `json:"patches,omitempty"`
	Undelivered changeset.Undelivered `json:"undelivered,omitzero"`
	Verify      changeset.Verdict     `json:"verify"`
	Evidence    changeset.Evidence    `json:"evidence"`
	Todos       []Todo                `json:"todos"`
	Usage       workers.Usage         `json:"usage"`
	Agents      []AgentResult         `json:"agents"`
	// Types sums Agents by type, in the order in which they first started.
	Types []TypeResult `json:"types"`
	// Items are those of a batch.
	Items []ItemResult `json:"items,omitzero"`
	// Causes group those that failed, and Untried counts those that a limit left out of Items.
	Causes  []Cause `json:"causes,omitempty"`
	Untried int     `json:"untried,omitempty"`
	// NoModel says that items have failed, and that the batch had no model to give them to.
	NoModel bool `json:"no_model,omitempty"`
	// Parts are the branches of a batch that was split or published.
	Parts []Part `json:"parts,omitempty"`
	// Sandbox says in a line what was enforced on commands.
	Sandbox string `json:"sandbox,omitempty"`
	// Assumptions are what agents went on with when their questions got no answer.
	Assumptions []Assumption `json:"assumptions,omitempty"`
	// Findings are what reviews noted of the changes, and did not block. Notices have a line for each.
	Findings []Finding `json:"findings,omitempty"`
	// Notices are things that the user should know, such as a skipped file.
	Notices []string `json:"notices,omitempty"`
}

// AddProblem makes the result incomplete, and adds problem to its error. It ignores "".
func (r *Result) AddProblem(problem string) {
	if problem == "" {
		return
	}
	if r.Error != nil {
		problem = *r.Error + "; " + problem
	}
	r.Status = StatusIncomplete
	r.Error = &problem
}

// AgentResult is one agent's part of a [Result].
type AgentResult struct {
	ID     string         `json:"id"`
	Type   string         `json:"type"`
	Title  string         `json:"title"`
	Status workers.Status `json:"status"`
	Reason string         `json:"reason,omitempty"`
	Usage  workers.Usage  `json:"usage"`
	// Rungs divide Usage among the workers of a task that was escalated.
	Rungs []RungResult `json:"rungs,omitempty"`
}

// ItemStatus says what was measured of one item of a batch.
type ItemStatus string

// The states of an item.
const (
	ItemDone      ItemStatus = "done"      // its change landed, or a reader answered
	ItemUnchanged ItemStatus = "unchanged" // a writer left the files as they were
	ItemFailed    ItemStatus = "failed"
	ItemPending   ItemStatus = "pending" // it has not been done yet, or not to its end
	ItemDropped   ItemStatus = "dropped" // the user has taken it out of the batch
)

// ItemAuthor says who did an item.
type ItemAuthor string

// The authors of an item.
const (
	ByExec  ItemAuthor = "exec"  // the batch's codemod alone
	ByModel ItemAuthor = "model" // a worker, after the codemod if there is one
)

// PullState says what has become of a pull request.
type PullState string

// The states of a pull request.
const (
	PullOpen    PullState = "open"
	PullFailing PullState = "failing" // it is open, and a check of the forge has failed
	PullMerged  PullState = "merged"
	PullClosed  PullState = "closed" // without a merge
)

// PartAction says what a run has done to a part. It is empty if there was nothing to do, or if that failed.
type PartAction string

// The actions.
const (
	PartCreated PartAction = "created" // the branch, or with --pr its pull request
	PartUpdated PartAction = "updated"
	PartRemoved PartAction = "removed" // it has no item left
)

// Part is one branch of a batch that was split or published.
type Part struct {
	Branch string `json:"branch"`
	// Owners are those of its files, and Items the names of its items.
	Owners []string `json:"owners,omitempty"`
	Items  []string `json:"items"`
	// Number, URL and State are those of its pull request, if it has one.
	Number int       `json:"number,omitempty"`
	URL    string    `json:"url,omitempty"`
	State  PullState `json:"state,omitempty"`
	// Action is what this run did to it. Planned says that this is a dry run, which only would.
	Action  PartAction `json:"action,omitempty"`
	Planned bool       `json:"planned,omitempty"`
	// Problem says why the branch or its pull request could not be brought up to date.
	Problem string `json:"problem,omitempty"`
}

// ItemResult is one item's part of a [Result].
type ItemResult struct {
	Item   string     `json:"item"`
	Status ItemStatus `json:"status"`
	// By says who had the last hand in it. It is empty while it is pending.
	By ItemAuthor `json:"by,omitempty"`
	// Kept is the id of the earlier run that did the work, if this run has only taken it over.
	Kept string `json:"kept,omitempty"`
	// Files are those that its change touched, and Paths those that the item stands for.
	Files []string `json:"files"`
	Paths []string `json:"paths,omitempty"`
	// OtherFiles are those of Files that landed and are not its own. Matching are its files that the batch's Grep still matches.
	OtherFiles []string `json:"other_files,omitempty"`
	Matching   []string `json:"matching,omitempty"`
	// Unexplained says that its worker changed nothing, and gave no reason for that.
	Unexplained bool `json:"unexplained,omitempty"`
	// Warnings say what its worker had to do without, what it flagged, and what it said of OtherFiles.
	Warnings []string `json:"warnings,omitempty"`
	// Failure is the kind of its failure. Cause adds the error, in words that the items which failed alike share.
	Failure Failure `json:"failure,omitempty"`
	Cause   string  `json:"cause,omitempty"`
	// Agent is the worker of its latest attempt, and Summary that worker's own account.
	Agent   string `json:"agent,omitempty"`
	Summary string `json:"summary,omitempty"`
	// Answer is the summary as JSON, if a schema was given and it fits.
	Answer json.RawMessage `json:"answer,omitempty"`
	// Reason explains a failure in its first line, with any output after it. Patch keeps the change that did not land.
	Reason string `json:"reason,omitempty"`
	Patch  string `json:"patch,omitempty"`
	// Findings are those of the review of its change.
	Findings []Finding `json:"findings,omitempty"`
	// Usage covers all its attempts, and Seconds the latest.
	Usage   workers.Usage `json:"usage"`
	Seconds float64       `json:"seconds"`
}

// TypeResult is what the agents of one type cost.
type TypeResult struct {
	Type   string        `json:"type"`
	Agents int           `json:"agents"`
	Usage  workers.Usage `json:"usage"`
}

// Summarize returns the result of a run that ends now with the given status and,
// if that needs explaining, the given problem.
func (s *State) Summarize(status Status, problem string) Result {
	result := Result{
		Run:         s.Run.ID,
		Status:      status,
		Verify:      cmp.Or(s.Verify, changeset.VerifyNone),
		Evidence:    s.Evidence,
		Usage:       s.Usage,
		Notices:     s.Notices,
		Sandbox:     s.Run.Sandbox,
		Assumptions: s.Assumptions,
		Findings:    s.Findings,
		// In JSON, these are lists even when they are empty.
		Files:   []string{},
		Changes: []changeset.FileChange{},
		Todos:   []Todo{},
		Agents:  []AgentResult{},
		Types:   []TypeResult{},
	}
	if status != StatusDone && status != StatusPlanned {
		result.Error = &problem
	}
	for _, a := range s.Agents {
		result.addAgent(a)
	}
	result.Notices = append(slices.Clip(result.Notices), noticesOf(s.Findings)...)
	result.Notices = append(result.Notices, noticesOf(s.openBlockers())...)
	return result
}

func (r *Result) addAgent(a *AgentState) {
	report := cmp.Or(a.Report, &Report{Status: workers.Interrupted})
	if report.Draft != nil && a.Usage.Requests == 0 { // a program did the task, so there was no agent
		return
	}
	if a.ID == TopAgent {
		r.Summary = report.Summary
	}
	r.Agents = append(r.Agents, AgentResult{
		ID:     a.ID,
		Type:   a.Task.Type,
		Title:  a.Task.Title,
		Status: report.Status,
		Reason: report.Reason,
		Usage:  a.Usage,
		Rungs:  a.Rungs(),
	})

	i := slices.IndexFunc(r.Types, func(t TypeResult) bool { return t.Type == a.Task.Type })
	if i < 0 {
		i = len(r.Types)
		r.Types = append(r.Types, TypeResult{Type: a.Task.Type})
	}
	r.Types[i].Agents++
	r.Types[i].Usage = r.Types[i].Usage.Add(a.Usage)

	for _, todo := range a.Todos() {
		if a.ID != TopAgent {
			todo.ID = a.ID + "/" + todo.ID
		}
		r.Todos = append(r.Todos, todo)
	}
}
