package acpserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strconv"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// Kind says what choosing an [Option] means, so that the editor can mark it.
type Kind string

// The kinds of options.
const (
	AllowOnce    = Kind(acp.PermissionOptionKindAllowOnce)
	AllowAlways  = Kind(acp.PermissionOptionKindAllowAlways)
	RejectOnce   = Kind(acp.PermissionOptionKindRejectOnce)
	RejectAlways = Kind(acp.PermissionOptionKindRejectAlways)
)

// Request is a decision for the user.
type Request struct {
	// Title is one line, and Detail is Markdown.
	Title, Detail string
	// Command, if set, is what Agent wants to run.
	Agent, Command string
	Options        []Option
}

// Option is one answer to a [Request].
type Option struct {
	ID, Label string
	Kind      Kind
}

// Ask returns the ID of the option that the user chooses, or "" if they choose none or ctx ends.
// An editor expects requests only while a prompt is open, so it first waits for one.
func (s *Session) Ask(ctx context.Context, r Request) string {
	s.mu.Lock()
	prompted := s.prompted
	s.mu.Unlock()
	select {
	case <-prompted:
	case <-ctx.Done():
		return ""
	}

	call, isOwn := s.callFor(r)
	request := acp.RequestPermissionRequest{SessionId: s.id, ToolCall: call}
	for _, o := range r.Options {
		option := acp.PermissionOption{OptionId: acp.PermissionOptionId(o.ID), Name: oneLine(o.Label), Kind: acp.PermissionOptionKind(o.Kind)}
		request.Options = append(request.Options, option)
	}
	response, err := s.conn.RequestPermission(ctx, request)
	if err != nil && ctx.Err() == nil {
		s.Say("The editor could not ask you, so there is no answer to this:\n" + text.Fence(r.Title+"\n"+err.Error()))
	}
	var chosen Option
	if selected := response.Outcome.Selected; err == nil && selected != nil {
		i := slices.IndexFunc(r.Options, func(o Option) bool { return o.ID == string(selected.OptionId) })
		if i >= 0 {
			chosen = r.Options[i]
		}
	}

	allowed := chosen.Kind == AllowOnce || chosen.Kind == AllowAlways
	switch {
	case isOwn && chosen.ID == "":
		s.send(acp.UpdateToolCall(call.ToolCallId, acp.WithUpdateStatus(acp.ToolCallStatusFailed)))
	case isOwn:
		s.send(acp.UpdateToolCall(call.ToolCallId, acp.WithUpdateStatus(acp.ToolCallStatusCompleted)))
	case allowed: // the run's events end an agent's call
		s.send(acp.UpdateToolCall(call.ToolCallId, acp.WithUpdateStatus(acp.ToolCallStatusInProgress)))
	}
	return chosen.ID
}

// callFor returns the tool call that a request is about. If no agent has one open, it starts one of its own.
func (s *Session) callFor(r Request) (call acp.ToolCallUpdate, isOwn bool) {
	title := oneLine(r.Title)
	kind := acp.ToolKindOther
	if r.Command != "" {
		kind = acp.ToolKindExecute
		input, _ := json.Marshal(map[string]string{"command": r.Command}) // it is only strings
		call.RawInput = acp.PatchSet(json.RawMessage(input))
	}
	call.Title = acp.PatchSet(title)
	call.Kind = acp.PatchSet(kind)
	if r.Detail != "" {
		call.Content = acp.PatchSet([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(text.Printable(r.Detail)))})
	}

	id, open := s.view.CallOf(r.Agent)
	if r.Agent != "" && open {
		call.ToolCallId = id
		return call, false
	}
	call.ToolCallId = acp.ToolCallId("question-" + rand.Text())
	s.send(acp.StartToolCall(call.ToolCallId, title, acp.WithStartKind(kind), acp.WithStartStatus(acp.ToolCallStatusPending)))
	return call, true
}

// AskForAgent puts the top agent's question to the user, and returns the choice, or "" for the agent's assumption.
// A permission request takes no text. So for an answer in the user's own words it ends the open prompt, which frees
// the editor's input, and waits until ctx ends: the next message answers the question.
func (s *Session) AskForAgent(ctx context.Context, q orchestrator.Question) string {
	const ownWords = "own-words"
	options := []Option{{ID: "assume", Label: "Go on, assuming: " + q.Assume, Kind: AllowOnce}}
	choices := map[string]string{}
	for i, choice := range q.Choices {
		id := "choice-" + strconv.Itoa(i+1)
		choices[id] = choice
		options = append(options, Option{ID: id, Label: choice, Kind: AllowOnce})
	}
	options = append(options, Option{ID: ownWords, Label: "Answer in my own words", Kind: RejectOnce})
	chosen := s.Ask(ctx, Request{Title: q.Text, Detail: q.Text, Options: options})
	if chosen != ownWords {
		return choices[chosen]
	}
	s.Say(q.Text + "\n\nYour next message is the answer.")
	s.mu.Lock()
	s.typing = true
	if ctx.Err() == nil {
		s.answer(ending{reason: acp.StopReasonEndTurn})
	}
	s.mu.Unlock()
	<-ctx.Done()
	s.mu.Lock()
	s.typing = false
	s.mu.Unlock()
	return ""
}

// AskAgain frees the editor's input again after a prompt that was not the awaited answer in the user's own words.
// It does nothing if no such answer is awaited.
func (s *Session) AskAgain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.typing && len(s.messages) == 0 && s.work != nil && s.work.ctx.Err() == nil {
		s.Say("The question is still open. Your next message is the answer.")
		s.answer(ending{reason: acp.StopReasonEndTurn})
	}
}

func oneLine(s string) string { return text.OneLine(text.Printable(s)) }
