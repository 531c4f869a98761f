// Package guided leads a small model through fixed steps, in place of free tool calls.
//
// [Steps] is a [workers.Model]. It asks the real model one plain thing at a time, and turns
// the reply into ordinary tool calls. Hooks, the journal and the budget therefore work as
// for any agent. Each step follows from the conversation alone, so a resume can begin at any.
package guided

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/muster/muster/workers"
)

// Role says which steps an agent takes.
type Role int

// The roles.
const (
	Reader  Role = iota // choose files, read them, answer
	Writer              // choose files, read them, write those that must change
	Planner             // hand the request over, or split it by file
)

// Project is what the steps may know of the files without reading them.
type Project interface {
	// Files returns all their paths, in order.
	Files(ctx context.Context) ([]string, error)
	// Named returns the files that a text names, and Size the bytes of one.
	// Both leave out those that a model should see only if it asks for them.
	Named(text string) []string
	Size(path string) (size int, ok bool)
	// Private reports whether a file is hidden, ignored or named like a secret. It need not exist.
	Private(path string) bool
}

// Task is the work at hand.
type Task struct {
	// Opening is the user message that began it.
	Opening string
	// Asked, if set, is the part of Opening whose files are to be shown.
	Asked string
	// Mail has the messages that the agent was sent. They are no problem with its work, even after its answer.
	Mail []string
	// Files came with it, and an earlier worker changed Edited.
	Files, Edited []string
	// Part is set in a split. It is the one existing file that the task may change.
	Part string
	// Unwanted, if set, matches text in Files that is known to need a change.
	Unwanted *regexp.Regexp
	// FailedChecks counts the times that the work came back from its check.
	FailedChecks int
	// Window is the tokens that the model can hold.
	Window int
	// Code and Explorer are the types to which a planner gives changes and questions. Explorer may be "".
	Code, Explorer string
}

// Steps answers for one agent. It keeps no state of its own.
type Steps struct {
	Model   workers.Model
	Role    Role
	Project Project
	Task    func(context.Context) Task
	// Declines reports whether a reply says that the task cannot be done, or needs no change.
	Declines func(reply string) bool
	// Notify tells the user what was left out.
	Notify func(text string)
}

// Generate takes the next step.
func (s *Steps) Generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	task := s.Task(ctx)
	t := &turn{Steps: s, task: task, req: req, past: recall(req.Messages, task)}
	switch {
	case req.ToolChoice == workers.ChoiceNone: // the agent is being stopped
		return say(t.past.summary()), nil
	case s.Role == Planner:
		return t.plan(ctx)
	}
	return t.work(ctx)
}

// A turn is one call of Generate.
type turn struct {
	*Steps
	task Task
	req  workers.Request
	past past
}

//go:embed prompts
var prompts embed.FS

func prompt(name string) string {
	content, _ := prompts.ReadFile("prompts/" + name) // it is part of the program
	return string(content)
}

// A question is one request to the real model. It is a conversation of its own.
type question struct {
	system, text string
	// earlier are made-up turns that come before text, such as examples of the reply.
	earlier []exchange
	// schema constrains the reply, and until ends it. Either may be unset.
	schema      map[string]any
	until       string
	maxTokens   int
	temperature float64
}

type exchange struct{ request, reply string }

func (t *turn) ask(ctx context.Context, q question) (workers.Response, error) {
	req := workers.Request{Settings: t.req.Settings, OnStart: t.req.OnStart, Until: q.until}
	req.Temperature = cmp.Or(req.Temperature, &q.temperature)
	req.MaxOutputTokens = min(q.maxTokens, cmp.Or(req.MaxOutputTokens, q.maxTokens))
	if q.schema == nil {
		req.OnText = t.req.OnText
	} else {
		req.Schema, _ = json.Marshal(q.schema) // maps, strings and numbers
	}
	req.Messages = []workers.Message{{Role: workers.RoleSystem, Text: strings.TrimSpace(q.system)}}
	for _, e := range q.earlier {
		req.Messages = append(req.Messages,
			workers.Message{Role: workers.RoleUser, Text: strings.TrimSpace(e.request)},
			workers.Message{Role: workers.RoleAssistant, Text: strings.TrimSpace(e.reply)})
	}
	req.Messages = append(req.Messages, workers.Message{Role: workers.RoleUser, Text: strings.TrimSpace(q.text)})
	for _, m := range req.Messages {
		req.InputTokens += m.Tokens()
	}

	reply, err := t.generate(ctx, req)
	if overflow, ok := errors.AsType[*workers.ModelError](err); ok && overflow.Kind == workers.KindOverflow {
		// The loop would shorten the history, which is not what was sent.
		message := "the task and its files do not fit the model's window; name fewer files, or set the model's context: " + overflow.Message
		return reply, &workers.ModelError{Kind: workers.KindRefused, Status: overflow.Status, Message: message}
	}
	reply.Message = workers.Message{Text: reply.Message.Text}
	return reply, err
}

// say is a final answer that costs no request.
func say(text string) workers.Response {
	return workers.Response{Message: workers.Message{Text: text}, Free: true}
}

// with returns reply with calls added. A reply that the model did not write starts as say("").
func (t *turn) with(reply workers.Response, k kind, calls []workers.Call) workers.Response {
	for i := range calls {
		calls[i].ID = fmt.Sprintf("%s%s%d_%d", k, idMark, len(t.req.Messages), i)
	}
	reply.Message.Calls = calls
	reply.Stop = workers.StopEnd
	return reply
}

func call(name string, args map[string]any) workers.Call {
	encoded, _ := json.Marshal(args) // strings, numbers and lists of them
	return workers.Call{Name: name, Args: encoded}
}

// decode reads the JSON object in a reply. A server that ignores the schema may let prose around it.
// What cannot be read leaves into as it is, which each step takes as its safest choice.
func decode(reply string, into any) {
	if start := strings.IndexByte(reply, '{'); start >= 0 {
		_ = json.NewDecoder(strings.NewReader(reply[start:])).Decode(into)
	}
}
