package guided

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// A past is what the conversation says of the current task.
type past struct {
	system string
	// tries counts the writing steps of the whole task.
	tries int
	// paths are the files that it has read or written, or tried to. changed were written.
	paths, changed []string

	// The rest is about the current round, which begins with the opening or with a problem that came back.
	problem string
	// notes are the other messages of the round, and noted says that one came after the latest step.
	notes []string
	noted bool
	steps []step
}

// A step is one reply, with the outcome of each of its calls.
type step []outcome

type outcome struct {
	tool, path string
	result     workers.Message
}

func (s step) uses(tool string) bool { return len(s) > 0 && s[0].tool == tool }

func (s step) writes() bool { return s.uses("write") || s.uses("edit") }

// faults returns what went wrong, a line for each call.
func (s step) faults() string {
	var lines []string
	for _, o := range s {
		if o.result.Fault != "" {
			lines = append(lines, strings.TrimPrefix(o.result.Text, "Error: "))
		}
	}
	return strings.Join(lines, "\n")
}

// recall reads the messages from the latest one that begins with opening.
func recall(messages []workers.Message, opening string) past {
	var p past
	start := 0
	for i, m := range messages {
		switch {
		case m.Role == workers.RoleSystem:
			p.system = m.Text
		case m.Role == workers.RoleUser && m.Text == opening:
			start = i
		}
	}
	answered := false
	for i := start + 1; i < len(messages); i++ {
		switch m := messages[i]; {
		case m.Role == workers.RoleUser && answered:
			p.problem = m.Text
			p.steps = nil
			answered = false
		case m.Role == workers.RoleUser:
			p.notes = append(p.notes, m.Text)
			p.noted = true
		case m.Role == workers.RoleAssistant && len(m.Calls) == 0:
			answered = true
		case m.Role == workers.RoleAssistant:
			p.add(m.Calls, messages[i+1:])
		}
	}
	return p
}

// add takes in a step. Its results follow it, in the order of its calls.
func (p *past) add(calls []workers.Call, results []workers.Message) {
	var s step
	for i, c := range calls[:min(len(calls), len(results))] {
		var args struct{ Path string }
		_ = json.Unmarshal(c.Args, &args) // a task has no path
		s = append(s, outcome{tool: c.Name, path: args.Path, result: results[i]})
		p.paths = addPaths(p.paths, args.Path)
		if s.writes() && results[i].Fault == "" {
			p.changed = addPaths(p.changed, args.Path)
		}
	}
	if s.writes() {
		p.tries++
	}
	p.steps = append(p.steps, s)
	p.noted = false
}

// last returns the latest step of the round, or nil.
func (p *past) last() step {
	if len(p.steps) == 0 {
		return nil
	}
	return p.steps[len(p.steps)-1]
}

// writingSteps returns those of the round.
func (p *past) writingSteps() []step {
	return slices.DeleteFunc(slices.Clone(p.steps), func(s step) bool { return !s.writes() })
}

func (p *past) summary() string {
	if len(p.changed) == 0 {
		return "I changed no file."
	}
	return "I wrote " + text.List(p.changed) + "."
}

// addPaths appends those of more that are new.
func addPaths(paths []string, more ...string) []string {
	for _, path := range more {
		if path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}
