package workers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
)

// Ask adds prompt to the conversation and returns the text of one reply. No tool runs.
// Until the next [Worker.Run], the same prompt gets the same reply at no cost.
func (w *Worker) Ask(ctx context.Context, prompt string) (string, error) {
	return w.askAside(ctx, prompt, WhyAside, "")
}

// askAside asks a question whose reply is neither a turn nor the answer to the task.
// It skips the steps that the conversation already has.
func (w *Worker) askAside(ctx context.Context, question string, why Why, reason string) (string, error) {
	c := &w.Conversation
	question = w.redactText(question)
	if _, answered := c.asides[question]; !answered {
		if c.openAside != question {
			if err := w.tell(question, why, reason); err != nil {
				return "", err
			}
		}
		if err := w.nextReply(ctx, ChoiceNone); err != nil {
			return "", err
		}
	}
	return c.asides[question], w.abandonCalls()
}

// tell adds a user message. Servers want every call answered before one.
func (w *Worker) tell(text string, why Why, reason string) error {
	if err := w.abandonCalls(); err != nil {
		return err
	}
	m := Message{Role: RoleUser, Text: w.redactText(text)}
	if w.Attached != nil {
		m.Media = withSums(w.Attached(text))
	}
	return w.record(Event{Message: &m, Why: why, Reason: reason})
}

// nextReply requests the model's next reply, and adds it to the conversation.
func (w *Worker) nextReply(ctx context.Context, choice ToolChoice) error {
	resp, err := w.generateWithinWindow(ctx, choice)
	if err != nil {
		return err
	}
	m := w.redact(resp.Message)
	m.Role = RoleAssistant
	m.Cut = resp.Stop == StopLength
	m.Calls = withDistinctIDs(m.Calls)
	if resp.Free {
		return w.record(Event{Message: &m})
	}
	return w.record(Event{Message: &m, Usage: &resp.Usage})
}

// generate makes one request with the worker's tools, and counts its usage.
func (w *Worker) generate(ctx context.Context, req Request) (Response, error) {
	if err := ctx.Err(); err != nil {
		return Response{}, err
	}
	req.Shared = w.Shared
	for _, tool := range w.Tools {
		req.Tools = append(req.Tools, tool.Spec())
	}
	resp, err := w.Model.Generate(ctx, req)
	if err != nil || resp.Free {
		return resp, err
	}
	resp.Usage.Requests = cmp.Or(resp.Usage.Requests, 1)
	w.usage = w.usage.Add(resp.Usage)
	return resp, nil
}

// isRefusal reports whether err is the model's refusal of one request, which says nothing about others.
func isRefusal(err error) bool {
	modelErr, ok := errors.AsType[*ModelError](err)
	return ok && !modelErr.Fatal()
}

// record passes e to Record, and then applies it to the conversation. It is not safe for concurrent use.
func (w *Worker) record(e Event) error {
	if w.Record != nil {
		if err := w.Record(e); err != nil {
			return err
		}
	}
	w.Conversation.Apply(e)
	return nil
}

// redact returns m without secrets, and leaves the original unchanged.
func (w *Worker) redact(m Message) Message {
	m.Text = w.redactText(m.Text)
	m.Answer = w.redactText(m.Answer)
	m.Instructions = w.redactText(m.Instructions)
	m.Media = slices.Clone(m.Media)
	for i, file := range m.Media {
		m.Media[i].Name = w.redactText(file.Name)
		m.Media[i].Text = w.redactText(file.Text)
	}
	m.Calls = slices.Clone(m.Calls)
	for i, call := range m.Calls {
		m.Calls[i].Args = w.redactJSON(call.Args)
		m.Calls[i].Malformed = w.redactText(call.Malformed)
	}
	if m.Opaque != nil {
		m.Opaque = &Opaque{Model: m.Opaque.Model, Data: w.redactJSON(m.Opaque.Data)}
	}
	return m
}

func (w *Worker) redactText(text string) string {
	if w.Redact == nil {
		return text
	}
	return w.Redact(text)
}

// redactJSON returns data unchanged if hiding a secret would make it invalid.
func (w *Worker) redactJSON(data json.RawMessage) json.RawMessage {
	clean := w.redactText(string(data))
	if clean == string(data) || !json.Valid([]byte(clean)) {
		return data
	}
	return json.RawMessage(clean)
}
