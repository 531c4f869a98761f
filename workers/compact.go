package workers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Compaction is a shorter history in place of a long one.
type Compaction struct {
	// Kind is "trim" if only old output went, "summary" if the model summed up the rest,
	// and "digest" if it could not, and a list of its last steps stands in.
	Kind string `json:"kind"`
	// Before and After estimate the history's tokens.
	Before int `json:"before"`
	After  int `json:"after"`
	// Messages are all that follows the system message.
	Messages []Message `json:"messages"`
}

const (
	// minTrimmed is the shortest text that is worth replacing by a line.
	minTrimmed = 400
	// maxSummaryTokens holds the notes on hours of work.
	maxSummaryTokens = 3000
)

// fixedSize is the part of the messages that no compaction removes.
func (w *Worker) fixedSize() int {
	c := &w.Conversation
	return max(w.floor, sumTokens(c.messages[:min(len(c.messages), c.firstPrompt()+1)]))
}

// compact shrinks the history if it nears the window, or did not fit. It frees half of what can go
// at least, since each rewrite costs the provider's cache. It reports whether anything changed.
func (w *Worker) compact(ctx context.Context, overflowed bool) (bool, error) {
	c, tools := &w.Conversation, w.toolTokens()
	window, estimate := w.window(ctx), c.estimate(tools)
	replyRoom := min(window/2, max(w.Settings.MaxOutputTokens, min(window/4, maxReplyRoom)))
	if window == 0 || !overflowed && estimate <= window-replyRoom {
		return false, nil
	}
	// From here on sizes are those of messages, by our own count.
	own := func(tokens int) int { return tokens*(c.size+tools)/estimate - tools }
	fixed, full := w.fixedSize(), own(window)
	limit := max(own(window-replyRoom), fixed+(full-fixed)*3/4)
	if !overflowed && (c.size <= limit || fixed >= full) {
		return false, nil
	}
	target := fixed + max(0, min(limit, c.size)-fixed)/2

	system, rest := c.messages[:c.firstPrompt()], w.trim(c.messages[c.firstPrompt():], (target-fixed)/2)
	compaction, usage := &Compaction{Kind: "trim", Before: c.size, Messages: rest}, (*Usage)(nil)
	if trimmed := slices.Concat(system, rest); sumTokens(trimmed) > target {
		// The whole history is in the cache, so it is the cheaper one to sum up if it still fits.
		source := c.messages
		if overflowed || c.size > full*9/10 {
			source = trimmed
		}
		var err error
		if usage, err = w.summarise(ctx, compaction, source, target, full); err != nil {
			return false, err
		}
	}
	if compaction.After = sumTokens(system) + sumTokens(compaction.Messages); usage == nil && compaction.After > c.size*19/20 {
		w.floor = c.size
		return false, nil
	}
	return true, w.record(Event{Compaction: compaction, Usage: usage})
}

// Compact replaces the history by the model's notes now, between runs. It returns nil if that would gain too little.
func (w *Worker) Compact(ctx context.Context) (*Compaction, error) {
	c := &w.Conversation
	if err := w.abandonCalls(); err != nil || len(c.messages) < 3 {
		return nil, err
	}
	full := cmp.Or(w.window(ctx), math.MaxInt32) - w.toolTokens()
	compaction := &Compaction{Before: c.size, Messages: c.messages[c.firstPrompt():]}
	usage, err := w.summarise(ctx, compaction, c.messages, w.fixedSize()+c.size/4, full)
	if err != nil || compaction.Kind == "" {
		return nil, err
	}
	compaction.After = sumTokens(c.messages[:c.firstPrompt()]) + sumTokens(compaction.Messages)
	return compaction, w.record(Event{Compaction: compaction, Usage: usage})
}

// trim returns messages with a line in place of each long result and argument, except the
// newest, which keep about recent tokens. Results that the model has yet to see are only shortened.
func (w *Worker) trim(messages []Message, recent int) []Message {
	messages = slices.Clone(messages)
	calls := map[string]Call{}
	unseen := len(messages)
	for i, m := range messages {
		for _, call := range m.Calls {
			calls[call.ID] = call
		}
		if m.Role == RoleAssistant {
			unseen = i + 1
		}
	}
	share := 2 * recent / max(1, len(messages)-unseen)
	for i, m := range slices.Backward(messages) {
		if m.Opaque != nil {
			messages[i].Opaque = &Opaque{Model: m.Opaque.Model, Data: m.Opaque.Data, Stale: true}
		}
		switch recent -= m.Tokens(); {
		case m.Role == RoleAssistant && recent < 0:
			messages[i].Calls = trimArguments(m.Calls)
		case m.Role != RoleTool || m.Keep:
		case i >= unseen:
			messages[i].Text = w.bound(m.Text, share, calls[m.CallID])
		case recent < 0 && len(m.Text) >= minTrimmed:
			call := calls[m.CallID]
			first, _, _ := strings.Cut(m.Text, "\n")
			messages[i].Text = fmt.Sprintf("%.80s\n[Old output removed to save space. %s]", first, w.wayBack(m.Text, call, "Call "+call.Name+" again if you need it."))
		}
	}
	return messages
}

func trimArguments(calls []Call) []Call {
	calls = slices.Clone(calls)
	for i, call := range calls {
		var args map[string]json.RawMessage
		if len(call.Args) < minTrimmed || json.Unmarshal(call.Args, &args) != nil {
			continue
		}
		for name, value := range args {
			var text string
			if len(value) >= minTrimmed && json.Unmarshal(value, &text) == nil {
				args[name], _ = json.Marshal(fmt.Sprintf("%.80s… %s", text, TrimmedMark)) // a string always encodes
			}
		}
		calls[i].Args, _ = json.Marshal(args) // it was just decoded
	}
	return calls
}

// summarise replaces the trimmed messages of compaction, all but the task and the latest step, by
// the model's notes and what must be restated. It leaves them alone if that would gain too little.
func (w *Worker) summarise(ctx context.Context, compaction *Compaction, source []Message, target, full int) (*Usage, error) {
	c, trimmed := &w.Conversation, compaction.Messages
	step := len(trimmed)
	for step > 1 && trimmed[step-1].Role != RoleAssistant {
		step--
	}
	if step > 1 && len(trimmed[step-1].Calls) > 0 {
		step--
	}
	system, task, tail := c.messages[:c.firstPrompt()], trimmed[0], trimmed[step:]
	restated, err := w.restate(ctx, slices.Concat(system, []Message{task}, tail), full/5)
	if err != nil {
		return nil, err
	}
	floor := sumTokens(system) + task.Tokens() + restated.Tokens()
	if floor+sumTokens(tail) > full*4/5 {
		tail = w.fold(tail, (full*4/5-floor)/2)
	}
	least, most := floor+sumTokens(tail), sumTokens(system)+sumTokens(trimmed)
	if most-least < 2*minResultTokens {
		return nil, nil
	}
	w.floor = floor
	room := min(max(target-least, minResultTokens), (most-least)/2, maxSummaryTokens)

	notes, usage, err := w.askForNotes(ctx, source, room, full)
	if compaction.Kind = "summary"; notes == "" {
		compaction.Kind, notes = "digest", digest(trimmed[:step])
		if earlier, ok := strings.CutPrefix(trimmed[1].Text, notesHeading); ok {
			notes = earlier + "\n" + digest(trimmed[2:max(2, step)])
		}
	}
	if tokens := countTokens(notes); tokens > room {
		notes = strings.ToValidUTF8(notes[:len(notes)*room/tokens], "")
	}
	compaction.Messages = slices.Concat([]Message{task, {Role: RoleAssistant, Text: notesHeading + notes}, restated}, tail)
	return usage, err
}

// fold puts a step that is too wide to keep into one message of about room tokens.
func (w *Worker) fold(step []Message, room int) []Message {
	if len(step) == 0 || len(step[0].Calls) == 0 {
		return step
	}
	calls, c := step[0].Calls, &w.Conversation
	var results strings.Builder
	for _, m := range c.messages[len(c.messages)-len(step)+1:][:len(calls)] {
		results.WriteString(m.Text + "\n\n")
	}
	text := fmt.Sprintf("The results of your latest %d calls, in order:\n\n%s", len(calls), w.bound(results.String(), room, calls[len(calls)-1]))
	return append([]Message{{Role: RoleUser, Text: text}}, step[1+len(calls):]...)
}

// restate gathers what must survive a summary, less what staying messages hold.
func (w *Worker) restate(ctx context.Context, staying []Message, room int) (Message, error) {
	texts := slices.Clone(w.Conversation.kept)
	if w.Restate != nil {
		more, err := w.Restate(ctx, room)
		if err != nil {
			return Message{}, err
		}
		texts = append(texts, more...)
	}
	m := Message{Role: RoleUser, Text: restatedNote}
	for _, text := range append(texts, w.Conversation.prompt) {
		text = w.redact(Message{Text: text}).Text
		holds := func(m Message) bool { return strings.Contains(m.Text, text) }
		if !holds(m) && !slices.ContainsFunc(staying, holds) {
			m.Text += "\n\n" + text
		}
	}
	return m, nil
}

// askForNotes returns no notes, and no error, if the model cannot give any.
func (w *Worker) askForNotes(ctx context.Context, history []Message, room, full int) (string, *Usage, error) {
	c, tools := &w.Conversation, w.toolTokens()
	history = append(slices.Clip(history), Message{Role: RoleUser, Text: fmt.Sprintf(summaryNote, room/2)})
	size := sumTokens(history)
	if size+minResultTokens > full {
		return "", nil, nil
	}
	reply, err := w.generate(ctx, Request{
		Settings: w.Settings, Messages: history, ToolChoice: ChoiceNone, InputTokens: c.estimate(tools) * (size + tools) / (c.size + tools),
	})
	if refusal, ok := errors.AsType[*ModelError](err); ok && !refusal.Fatal() {
		return "", nil, nil
	} else if err != nil {
		return "", nil, err
	}
	return strings.TrimSpace(w.redact(reply.Message).Text), &reply.Usage, nil
}
