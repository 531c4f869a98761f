// Package page turns a run's events and its diff into one self-contained HTML file.
//
// The file holds data and a script that draws it. The data is JSON in compressed parts, and the script
// unpacks only the parts that a view needs, so a page of 10,000 items opens about as fast as it is read.
// Nothing from a run is ever parsed as markup: the script makes text nodes of it.
package page

import (
	"cmp"
	"io"
	"slices"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Page gathers one run. The zero value is an empty one. It is not safe for concurrent use.
type Page struct {
	// Turns are the messages that began the run's turns, and Undone the files whose change was taken back. The caller may set both.
	Turns, Undone []string

	index   index
	parts   parts
	agents  orderedMap[*agent]
	todos   orderedMap[orchestrator.Todo]
	items   orderedMap[orchestrator.ItemResult]
	prompts orderedMap[string]
	notes   []string
}

// agent is one row of the timeline and of the costs.
type agent struct {
	ID string `json:"id"`
	orchestrator.TaskInfo
	Status workers.Status `json:"status"`
	Reason string         `json:"reason,omitempty"`
	Models []string       `json:"models,omitempty"`
	Usage  workers.Usage  `json:"usage"`
	lane
	location // of its transcript
}

// index is the first part, which every view needs.
type index struct {
	Run    orchestrator.RunInfo `json:"run"`
	Result orchestrator.Result  `json:"result"`
	// Evidence is that of Result, in words.
	Evidence []string `json:"evidence,omitempty"`
	// Authors says how many items a codemod did, if it did any.
	Authors string `json:"authors,omitempty"`
	clock
	Agents  []*agent `json:"agents,omitempty"`
	Files   []*file  `json:"files,omitempty"`
	Turns   []string `json:"turns,omitempty"`
	Undone  []string `json:"undone,omitempty"`
	Prompts []string `json:"prompts,omitempty"`
	// Rounds counts the diffs that were added.
	Rounds int `json:"rounds"`
	// Total counts a batch's items, of which the events name only those that have ended.
	Total int `json:"total"`
	// Priced is the cost of the requests whose price is known.
	Priced float64 `json:"priced"`
}

// Add takes the run's next event, which must be [orchestrator.Event.Whole].
func (p *Page) Add(e orchestrator.Event) {
	if e.Type == orchestrator.EventRunResumed {
		p.stopLanes() // a killed process left them open
	}
	now := p.index.advance(e)
	switch e.Type {
	case orchestrator.EventRunStarted, orchestrator.EventRunResumed:
		p.index.Run = *e.Run
	case orchestrator.EventBatch:
		p.index.Total = e.Batch.Total
	case orchestrator.EventItem:
		p.items.put(e.Item.Item, *e.Item)
		if a, ok := p.agents.get(e.Agent); ok && a.Type == "" { // the journal has only its usage
			a.Title = e.Item.Item
			a.Status = workers.Status(e.Item.Status)
		}
		return
	case orchestrator.EventTodos:
		p.addTodos(e)
	case orchestrator.EventSettled:
		e.Agent = orchestrator.TopAgent
	case orchestrator.EventSent:
		e.Agent = cmp.Or(e.Agent, orchestrator.TopAgent)
	}
	a, known := p.agents.get(e.Agent)
	if !known && (e.Type == orchestrator.EventAgentStarted || e.Usage != nil) {
		a = &agent{ID: e.Agent}
		p.agents.put(e.Agent, a)
	}
	if a != nil {
		p.record(a, e)
		a.follow(e, now)
		p.transcribe(a, e, now)
	}
}

// Note adds something that the reader should know about the page, such as why it has no diff.
func (p *Page) Note(s string) { p.notes = append(p.notes, s) }

// record keeps an agent's usage, models and status up to date.
func (p *Page) record(a *agent, e orchestrator.Event) {
	if e.Usage != nil {
		a.Usage = a.Usage.Add(*e.Usage)
		if e.Usage.CostUSD != nil {
			p.index.Priced += *e.Usage.CostUSD
		}
	}
	if e.Request != nil && !slices.Contains(a.Models, e.Request.Model) {
		a.Models = append(a.Models, e.Request.Model)
	}
	switch e.Type {
	case orchestrator.EventAgentStarted:
		a.TaskInfo = *e.Task
		a.Status = ""
		a.Reason = ""
	case orchestrator.EventAgentFinished:
		a.Status = e.Report.Status
		a.Reason = excerpt(e.Report.Reason, maxBrief)
	case orchestrator.EventAgentPaused: // a resume continues it, so its status is the run's
		a.Status = ""
	}
}

// addTodos records changed todos. As in the result, the ids in a worker's own list get the worker's id in front.
func (p *Page) addTodos(e orchestrator.Event) {
	prefix := e.Agent + "/"
	if e.Agent == orchestrator.TopAgent {
		prefix = ""
	}
	qualified := func(ids []string) (all []string) {
		for _, id := range ids {
			all = append(all, prefix+id)
		}
		return all
	}
	for _, todo := range e.Todos {
		todo.ID = prefix + todo.ID
		todo.After = qualified(todo.After)
		todo.Replaces = qualified(todo.Replaces)
		p.todos.put(todo.ID, todo)
	}
}

func (p *Page) stopLanes() {
	for _, a := range p.agents.values {
		a.enter(idle, p.index.Now)
		a.calls = nil
	}
}

// Write writes the page, after which p must not be used. result is the run's, or what it comes to
// so far; running says that its process is alive.
func (p *Page) Write(w io.Writer, result orchestrator.Result, running bool) error {
	p.stopLanes()
	unfinished := workers.Interrupted
	if running {
		unfinished = "running"
	}
	for _, a := range p.agents.values {
		a.Status = cmp.Or(a.Status, unfinished)
	}
	if p.index.Rounds == 0 {
		for _, change := range result.Changes {
			p.index.Files = append(p.index.Files, &file{FileChange: change})
		}
	}
	p.index.Run.Task = excerpt(p.index.Run.Task, maxText)
	for _, message := range p.Turns {
		p.index.Turns = append(p.index.Turns, excerpt(message, maxText))
	}
	p.index.Result = p.resultForIndex(result)
	p.index.Evidence = result.Evidence.Lines()
	p.index.Authors = report.Authors(p.index.Result.Items)
	p.index.Agents = p.agents.values
	p.index.Undone = p.Undone
	p.index.Prompts = p.prompts.values
	p.index.Total = max(p.index.Total, len(p.index.Result.Items))
	return p.writeDocument(w)
}

// resultForIndex completes r from the events, shortens its texts, and removes what the index has elsewhere.
func (p *Page) resultForIndex(r orchestrator.Result) orchestrator.Result {
	if r.Items == nil {
		r.Items = p.items.values
	}
	r.Items = report.WithCauses(r.Items)
	r.Causes = orchestrator.CausesOf(r.Items)
	for i := range r.Items {
		item := &r.Items[i]
		if len(item.Answer) > maxBrief {
			item.Answer = nil // the summary is the same text
		}
		item.Summary = excerpt(item.Summary, maxBrief)
		item.Reason = excerpt(item.Reason, maxBrief)
		item.Paths = nil
	}
	r.Summary = excerpt(r.Summary, maxText)
	r.Todos = p.todos.values
	r.Notices = slices.Concat(p.notes, r.Notices)
	// The index's own list of agents has everything but their rungs.
	r.Agents = slices.DeleteFunc(slices.Clone(r.Agents), func(a orchestrator.AgentResult) bool { return len(a.Rungs) == 0 })
	r.Files = nil
	r.Changes = nil
	return r
}

// orderedMap is a map that keeps its values in the order in which their keys first came.
type orderedMap[V any] struct {
	values []V
	at     map[string]int
}

func (o *orderedMap[V]) get(key string) (v V, ok bool) {
	if i, ok := o.at[key]; ok {
		return o.values[i], true
	}
	return v, false
}

// put sets the value of key, and returns its position.
func (o *orderedMap[V]) put(key string, v V) int {
	if i, ok := o.at[key]; ok {
		o.values[i] = v
		return i
	}
	if o.at == nil {
		o.at = map[string]int{}
	}
	o.at[key] = len(o.values)
	o.values = append(o.values, v)
	return len(o.values) - 1
}
