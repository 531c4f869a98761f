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
	"time"

	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Page gathers one run. The zero value is an empty one. It is not safe for concurrent use.
type Page struct {
	run     orchestrator.RunInfo
	clock   clock
	parts   parts
	agents  ordered[*agent]
	todos   ordered[orchestrator.Todo]
	items   ordered[orchestrator.ItemResult]
	prompts ordered[string]
	files   []*file
	notes   []string
	rounds  int
	// total counts a batch's items, of which the events name only those that have ended.
	total int
	// priced is the cost of the requests whose price is known.
	priced float64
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
	place // of its transcript
}

// index is the first part, which every view needs.
type index struct {
	Run     orchestrator.RunInfo `json:"run"`
	Result  orchestrator.Result  `json:"result"`
	Started time.Time            `json:"started"`
	Length  int64                `json:"length"`
	Marks   []mark               `json:"marks,omitempty"`
	Agents  []*agent             `json:"agents,omitempty"`
	Files   []*file              `json:"files,omitempty"`
	Prompts []string             `json:"prompts,omitempty"`
	Rounds  int                  `json:"rounds"`
	Total   int                  `json:"total"`
	Priced  float64              `json:"priced"`
}

// Add takes the run's next event, which must be [orchestrator.Event.Whole].
func (p *Page) Add(e orchestrator.Event) {
	if e.Type == orchestrator.EventRunResumed {
		p.stopLanes() // a killed process left them open
	}
	now := p.clock.advance(e)
	switch e.Type {
	case orchestrator.EventRunStarted, orchestrator.EventRunResumed:
		p.run = *e.Run
	case orchestrator.EventBatch:
		p.total = e.Batch.Total
	case orchestrator.EventItem:
		p.items.put(e.Item.Item, *e.Item)
		if a, ok := p.agents.get(e.Agent); ok && a.Type == "" { // the journal has only its usage
			a.Title, a.Status = e.Item.Item, workers.Status(e.Item.Status)
		}
		return
	case orchestrator.EventTodos:
		p.addTodos(e)
	case orchestrator.EventSettled:
		e.Agent = orchestrator.TopAgent
	}
	a, known := p.agents.get(e.Agent)
	if !known && (e.Type == orchestrator.EventAgentStarted || e.Usage != nil) {
		a = &agent{ID: e.Agent}
		p.agents.put(e.Agent, a)
	}
	if a != nil {
		p.account(a, e)
		a.follow(e, now)
		p.transcribe(a, e, now)
	}
}

// Note adds something that the reader should know about the page, such as why it has no diff.
func (p *Page) Note(s string) { p.notes = append(p.notes, s) }

func (p *Page) account(a *agent, e orchestrator.Event) {
	if e.Usage != nil {
		if a.Usage = a.Usage.Add(*e.Usage); e.Usage.CostUSD != nil {
			p.priced += *e.Usage.CostUSD
		}
	}
	if e.Request != nil && !slices.Contains(a.Models, e.Request.Model) {
		a.Models = append(a.Models, e.Request.Model)
	}
	switch e.Type {
	case orchestrator.EventAgentStarted:
		a.TaskInfo, a.Status, a.Reason = *e.Task, "", ""
	case orchestrator.EventAgentFinished:
		a.Status, a.Reason = e.Report.Status, bound(e.Report.Reason, maxBrief)
	case orchestrator.EventAgentPaused: // a resume continues it, so its status is the run's
		a.Status = ""
	}
}

// addTodos names those of a worker's own list as the result does, and their references too.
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
		todo.ID, todo.After, todo.Replaces = prefix+todo.ID, qualified(todo.After), qualified(todo.Replaces)
		p.todos.put(todo.ID, todo)
	}
}

func (p *Page) stopLanes() {
	for _, a := range p.agents.values {
		a.enter(idle, p.clock.now)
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
	if p.rounds == 0 {
		for _, change := range result.Changes {
			p.files = append(p.files, &file{FileChange: change})
		}
	}
	if result.Items == nil {
		result.Items = p.items.values
	}
	result.Items = slices.Clone(result.Items)
	for i := range result.Items {
		item := &result.Items[i]
		if len(item.Answer) > maxBrief {
			item.Answer = nil // the summary is the same text
		}
		item.Summary, item.Reason, item.Paths = bound(item.Summary, maxBrief), bound(item.Reason, maxBrief), nil
	}
	result.Summary, p.run.Task = bound(result.Summary, maxText), bound(p.run.Task, maxText)
	result.Todos, result.Notices = p.todos.values, slices.Concat(p.notes, result.Notices)
	result.Agents, result.Files, result.Changes = nil, nil, nil // the index has fuller ones
	return p.document(w, index{
		Run: p.run, Result: result, Started: p.clock.started, Length: p.clock.now, Marks: p.clock.marks,
		Agents: p.agents.values, Files: p.files, Prompts: p.prompts.values,
		Rounds: p.rounds, Total: max(p.total, len(result.Items)), Priced: p.priced,
	})
}

// ordered is a map that keeps its values in the order in which their keys first came.
type ordered[V any] struct {
	values []V
	at     map[string]int
}

func (o *ordered[V]) get(key string) (v V, ok bool) {
	if i, ok := o.at[key]; ok {
		return o.values[i], true
	}
	return v, false
}

// put returns the position of v.
func (o *ordered[V]) put(key string, v V) int {
	if i, ok := o.at[key]; ok {
		o.values[i] = v
		return i
	}
	if o.at == nil {
		o.at = map[string]int{}
	}
	o.at[key], o.values = len(o.values), append(o.values, v)
	return len(o.values) - 1
}
