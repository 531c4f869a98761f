package page

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	orderedmap "github.com/pb33f/ordered-map/v2"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

const (
	// maxText keeps nearly every message whole, and is still laid out at once.
	maxText = 32 << 10
	// maxBrief bounds what the index holds for each of thousands of agents and items.
	maxBrief = 2 << 10
)

// entry is one step of a transcript.
type entry struct {
	// Kind is a message's role, or "note" for what muster measured or did.
	Kind string `json:"kind"`
	At   int64  `json:"at"`
	// Label is why a user message was sent, a tool's fault, or a note's heading.
	Label string `json:"label,omitempty"`
	// Status, Outcome and Verify are what a note measured. The script colours it by them.
	Status  workers.Status    `json:"status,omitempty"`
	Outcome changeset.Outcome `json:"outcome,omitempty"`
	Verify  changeset.Verdict `json:"verify,omitempty"`
	// Prompt is the position, counted from 1, of the shared prompt that goes before Text.
	Prompt int            `json:"prompt,omitempty"`
	Text   string         `json:"text,omitempty"`
	Calls  []call         `json:"calls,omitempty"`
	CallID string         `json:"call_id,omitempty"`
	Usage  *workers.Usage `json:"usage,omitempty"`
	// Clipped says that the journal has more.
	Clipped bool `json:"clipped,omitempty"`
}

type call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Args are names and values in the model's order.
	Args [][2]string `json:"args,omitempty"`
}

// excerpt keeps the start and the end of s, within about limit bytes.
func excerpt(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	head := text.RuneStart(s, limit/2)
	tail := text.RuneStart(s, len(s)-limit/2)
	return fmt.Sprintf("%s\n[%d bytes left out here; muster show --output jsonl has them]\n%s", s[:head], tail-head, s[tail:])
}

// shorten returns s within maxText, and marks the entry if that cut anything.
func (n *entry) shorten(s string) string {
	n.Clipped = n.Clipped || len(s) > maxText
	return excerpt(s, maxText)
}

// transcribe adds to an agent's transcript the entry for e, if it has one.
func (p *Page) transcribe(a *agent, e orchestrator.Event, now int64) {
	n := entry{Kind: "note", At: now, Usage: e.Usage}
	switch e.Type {
	case orchestrator.EventMessage:
		p.fillMessage(&n, e)
	case orchestrator.EventCall:
		if !e.Outside { // its reply has shown it
			return
		}
		p.fillMessage(&n, orchestrator.Event{Message: &workers.Message{Role: workers.RoleAssistant, Text: e.Text, Calls: []workers.Call{*e.Call}}})
	case orchestrator.EventCompacted:
		n.Label = ui.Compaction(e)
	case orchestrator.EventUsage:
		if a.Type == "" {
			return // its conversation is not in the journal, and these are whole requests
		}
		n.Label = "a request broke off"
	case orchestrator.EventEscalated:
		n.Label = e.Escalation.String()
		n.Text = e.Escalation.Failure
	case orchestrator.EventNotice:
		n.Label = "notice"
		n.Text = e.Text
	case orchestrator.EventSent, orchestrator.EventQuestion, orchestrator.EventStopping:
		label, details, _ := strings.Cut(ui.Supervision(e), ": ")
		if label == "" {
			return
		}
		n.Label = label
		n.Text = details
	case orchestrator.EventLanding:
		n.Label = "change " + string(e.Landing.Outcome) + verdict(e.Landing)
		n.Text = landingDetails(e.Landing)
		n.Outcome = e.Landing.Outcome
		n.Verify = e.Landing.Verify
	case orchestrator.EventSettled:
		if verdict(e.Landing) == "" {
			return
		}
		n.Label = "whole tree" + verdict(e.Landing)
		n.Text = landingDetails(e.Landing)
		n.Verify = e.Landing.Verify
	case orchestrator.EventAgentFinished, orchestrator.EventAgentPaused:
		n.Label = string(e.Report.Status)
		n.Status = e.Report.Status
		n.Text = strings.TrimSpace(e.Report.Reason + "\n" + strings.Join(e.Report.Warnings, "\n"))
	default:
		return
	}
	n.Text = n.shorten(n.Text)
	p.parts.add(&a.location, n)
}

func (p *Page) fillMessage(n *entry, e orchestrator.Event) {
	m := e.Message
	n.Kind = string(m.Role)
	n.Label = cmp.Or(string(e.Why), m.Fault)
	n.Text = m.Text
	n.CallID = m.CallID
	if m.Cut {
		n.Label = "cut at the output limit"
	}
	if m.Role == workers.RoleSystem {
		shared := len(m.Text)
		if e.Shared > 0 && e.Shared < shared {
			shared = text.RuneStart(m.Text, e.Shared)
		}
		prompt := n.shorten(m.Text[:shared])
		n.Prompt = 1 + p.prompts.put(prompt, prompt)
		n.Text = m.Text[shared:]
	}
	for _, c := range m.Calls {
		n.Calls = append(n.Calls, call{ID: c.ID, Name: c.Name, Args: n.arguments(c.Args)})
	}
}

// arguments lists an object's fields, with strings as the tool received them and other values as JSON.
func (n *entry) arguments(object json.RawMessage) (args [][2]string) {
	var fields orderedmap.OrderedMap[string, json.RawMessage]
	if err := json.Unmarshal(object, &fields); err != nil {
		return [][2]string{{"arguments", n.shorten(string(object))}}
	}
	for name, raw := range fields.FromOldest() {
		value := string(raw)
		_ = json.Unmarshal(raw, &value) // anything but a string stays as it is
		args = append(args, [2]string{name, n.shorten(value)})
	}
	return args
}

func verdict(l *changeset.Landing) string {
	if l.Verify == "" || l.Verify == changeset.VerifyNone {
		return ""
	}
	return ", verification " + string(l.Verify)
}

func landingDetails(l *changeset.Landing) string {
	var lines []string
	for _, f := range l.Files {
		lines = append(lines, f.Kind+" "+f.Path)
	}
	if l.Patch != "" {
		lines = append(lines, "kept in "+l.Patch)
	}
	for _, s := range []string{l.Note, changeset.WithoutAdvice(l.Feedback)} {
		if s != "" {
			lines = append(lines, s)
		}
	}
	return strings.Join(lines, "\n")
}
