package guided

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// A kind says what a step was for. It begins the ids of the step's calls.
type kind string

const (
	kindLook  kind = "look"  // reads files to show
	kindDraft kind = "draft" // records that the reply with the whole change could not be used
	kindPick  kind = "pick"  // reads the files that are to change
	kindPlace kind = "place" // records which definitions of a long file are to change
	kindMark  kind = "mark"  // records the passages of a file that are known to need a change
	kindWrite kind = "write" // changes files
	kindKeep  kind = "keep"  // reads one that the model left as it was
	kindUndo  kind = "undo"  // takes a failed attempt back
	kindTask  kind = "task"  // starts workers
)

// The faults of the file tools that the steps tell apart.
const (
	faultNotFound = "not_found"
	faultStale    = "stale"
)

// idMark follows the kind. Calls without it were made while the model called tools freely.
const idMark = "_step"

// A past is what the conversation says of the current task.
type past struct {
	system string
	// instructions are those of the folders that it has been in. The tools give each only once.
	instructions []string
	// problem is the latest that came back, and notes are the task's other messages.
	problem string
	notes   []string
	// sentBack says that the latest message was a problem.
	sentBack bool
	// earlier are the steps before the latest message, and steps those of the round that it began.
	earlier, steps []step
}

// A step is one reply, with the outcome of each of its calls.
type step struct {
	kind     kind
	reply    string
	outcomes []outcome
}

// An outcome is a call with its result. The exported fields are the call's arguments, of which each tool has some.
type outcome struct {
	Path string
	// Content is that of a whole file which was written, and Create says that the file had to be new.
	Content string
	Create  bool
	// Agent and Files are those of a task.
	Agent string
	Files []string

	tool   string
	result workers.Message
}

// faults returns what went wrong, a line for each call.
func (s step) faults() string {
	var lines []string
	for _, o := range s.outcomes {
		if o.result.Fault != "" {
			lines = append(lines, strings.TrimPrefix(o.result.Text, "Error: "))
		}
	}
	return strings.Join(lines, "\n")
}

// unseen returns the files whose content is unknown after a step that writes: those that it edited, and those that it failed to write.
func (s step) unseen() []string {
	if s.kind != kindWrite {
		return nil
	}
	var paths []string
	for _, o := range s.outcomes {
		if o.tool == "edit" || o.result.Fault != "" {
			paths = addNew(paths, o.Path)
		}
	}
	return paths
}

// recall reads the messages. The task begins at the latest one that is its opening.
func recall(messages []workers.Message, task Task) past {
	var p past
	answered := false
	for i, m := range messages {
		switch {
		case m.Role == workers.RoleSystem:
			p.system = m.Text
		case m.Role == workers.RoleUser && m.Text == task.Opening:
			p = past{system: p.system, instructions: p.instructions}
		case m.Role == workers.RoleUser:
			isMail := slices.ContainsFunc(task.Mail, func(mail string) bool { return strings.HasPrefix(m.Text, mail) })
			p.hear(m.Text, answered && !isMail)
		case m.Role == workers.RoleAssistant && len(m.Calls) > 0:
			p.add(m, messages[i+1:])
		}
		answered = m.Answer != "" || m.Role == workers.RoleAssistant && len(m.Calls) == 0
	}
	return p
}

// hear begins a new round. What follows the agent's answer is a problem with its work.
func (p *past) hear(message string, answered bool) {
	p.sentBack = answered
	if answered {
		p.problem = message
	} else {
		p.notes = append(p.notes, message)
	}
	p.earlier = append(p.earlier, p.steps...)
	p.steps = nil
}

// add takes in a step. Its results follow it, in the order of its calls.
func (p *past) add(reply workers.Message, results []workers.Message) {
	calls := reply.Calls
	name, _, guided := strings.Cut(calls[0].ID, idMark)
	if !guided {
		return
	}
	s := step{kind: kind(name), reply: reply.Text}
	for i, c := range calls[:min(len(calls), len(results))] {
		o := outcome{tool: c.Name, result: results[i]}
		_ = json.Unmarshal(c.Args, &o) // the steps wrote them
		s.outcomes = append(s.outcomes, o)
		if _, after, ok := unfence(results[i].Text); ok && c.Name == "read" {
			p.instructions = addNew(p.instructions, after)
		}
	}
	p.steps = append(p.steps, s)
}

// last returns the latest step of the round. Its kind is "" if there is none.
func (p *past) last() step {
	if len(p.steps) == 0 {
		return step{}
	}
	return p.steps[len(p.steps)-1]
}

// outcomes returns those of the steps of the given kinds.
func outcomes(steps []step, kinds ...kind) []outcome {
	var found []outcome
	for _, s := range steps {
		if slices.Contains(kinds, s.kind) {
			found = append(found, s.outcomes...)
		}
	}
	return found
}

// pathsOf returns the different files that the steps of the given kinds were about.
func pathsOf(steps []step, kinds ...kind) []string {
	var paths []string
	for _, o := range outcomes(steps, kinds...) {
		paths = addNew(paths, o.Path)
	}
	return paths
}

// count returns how many of the steps are of the given kinds.
func count(steps []step, kinds ...kind) int {
	n := 0
	for _, s := range steps {
		if slices.Contains(kinds, s.kind) {
			n++
		}
	}
	return n
}

// attempts returns the round's steps that were about a file to change, with only their outcomes for it.
func (p *past) attempts(path string) []step {
	var found []step
	for _, s := range p.steps {
		s.outcomes = slices.DeleteFunc(slices.Clone(s.outcomes), func(o outcome) bool { return o.Path != path })
		if len(s.outcomes) > 0 && (s.kind == kindWrite || s.kind == kindKeep) {
			found = append(found, s)
		}
	}
	return found
}

// progress returns how many writes of a file are done, and the steps that have failed since.
func (p *past) progress(path string) (done int, failed []step) {
	for _, s := range p.attempts(path) {
		if s.kind == kindWrite && s.faults() != "" {
			failed = append(failed, s)
		} else {
			done++
			failed = nil
		}
	}
	return done, failed
}

// places returns those that the round has last chosen in a file, and how often it has chosen.
func (p *past) places(path string) (chosen places, choices int) {
	for _, s := range p.steps {
		if len(s.outcomes) == 0 || s.outcomes[0].Path != path {
			continue
		}
		switch s.kind {
		case kindPlace:
			chosen = parsePlaces(s.reply)
			choices++
		case kindMark:
			decode(s.reply, &chosen)
			choices++
		}
	}
	return chosen, choices
}

// pending returns the next file that was picked or drafted, and is not yet written, or "".
func (p *past) pending() string {
	for _, path := range pathsOf(p.steps, kindPick, kindWrite) {
		done, _ := p.progress(path)
		chosen, _ := p.places(path)
		if done < max(1, len(chosen.Names), len(chosen.Passages)) {
			return path
		}
	}
	return ""
}

// changed returns the files that the whole task has written, and has not taken back.
func (p *past) changed() []string {
	var paths []string
	for _, s := range slices.Concat(p.earlier, p.steps) {
		for _, o := range s.outcomes {
			switch {
			case o.result.Fault != "":
			case s.kind == kindWrite:
				paths = addNew(paths, o.Path)
			case s.kind == kindUndo:
				paths = slices.DeleteFunc(paths, func(path string) bool { return path == o.Path })
			}
		}
	}
	return paths
}

func (p *past) summary() string {
	if len(p.changed()) == 0 {
		return "I changed no file."
	}
	return "I wrote " + text.List(p.changed()) + "."
}

// addNew appends those of more that are neither empty nor in the list.
func addNew(list []string, more ...string) []string {
	for _, s := range more {
		if s != "" && !slices.Contains(list, s) {
			list = append(list, s)
		}
	}
	return list
}
