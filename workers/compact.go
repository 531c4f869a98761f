package workers

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Compaction is a shorter history in place of a long one.
type Compaction struct {
	// Kind is "trim" if only old output was removed, and "summary" if the model summarised the history.
	// It is "digest" if the model could not, so that a list of its last steps stands in for the summary.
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
	throughTask := min(len(c.messages), c.firstPrompt()+1)
	return max(w.sizes.floor, sumTokens(c.messages[:throughTask]))
}

// A compactionPlan holds sizes of the messages, by [Message.Tokens].
type compactionPlan struct {
	fixed    int // what no compaction removes
	target   int // what to shrink to
	capacity int // what would fill the window
}

// planCompaction reports whether the history should shrink now, and to what size.
// It frees at least half of what can be removed, since each rewrite loses the provider's cache.
func (w *Worker) planCompaction(ctx context.Context, overflowed bool) (compactionPlan, bool) {
	window := w.window(ctx)
	if window == 0 {
		return compactionPlan{}, false
	}
	c := &w.Conversation
	tools := w.toolTokens()
	estimate := c.estimate(tools)
	replyRoom := max(w.Settings.MaxOutputTokens, min(window/4, maxReplyRoom))
	promptRoom := window - min(replyRoom, window/2)
	if !overflowed && estimate <= promptRoom {
		return compactionPlan{}, false
	}

	// asSize turns the server's count for a request into a size of its messages.
	asSize := func(tokens int) int { return tokens*(c.size+tools)/estimate - tools }
	fixed := w.fixedSize()
	capacity := asSize(window)
	// If the fixed part is large, the reply's room gives way, or every turn would compact.
	limit := max(asSize(promptRoom), fixed+(capacity-fixed)*3/4)
	if !overflowed && (c.size <= limit || fixed >= capacity) {
		return compactionPlan{}, false
	}
	removable := max(0, min(limit, c.size)-fixed)
	return compactionPlan{fixed: fixed, target: fixed + removable/2, capacity: capacity}, true
}

// compact shrinks the history if it nears the window, or overflowed it. It trims old output
// first, and summarises only if that is not enough. It reports whether anything changed.
func (w *Worker) compact(ctx context.Context, overflowed bool) (bool, error) {
	plan, needed := w.planCompaction(ctx, overflowed)
	if !needed {
		return false, nil
	}
	c := &w.Conversation
	compaction := &Compaction{
		Kind:     "trim",
		Before:   c.size,
		Messages: w.trim(c.messages[c.firstPrompt():], (plan.target-plan.fixed)/2),
	}
	var usage *Usage
	trimmed := slices.Concat(c.system(), compaction.Messages)
	if sumTokens(trimmed) > plan.target {
		// The whole history is in the provider's cache, so it is cheaper to summarise if it still fits.
		source := c.messages
		if overflowed || c.size > plan.capacity*9/10 {
			source = trimmed
		}
		var err error
		usage, err = w.summarise(ctx, compaction, source, plan)
		if err != nil {
			return false, err
		}
	}
	compaction.After = sumTokens(c.system()) + sumTokens(compaction.Messages)
	gainsLittle := compaction.After > c.size*19/20
	if gainsLittle && usage == nil { // a summary that was paid for is recorded in any case
		w.sizes.floor = c.size
		return false, nil
	}
	return true, w.record(Event{Compaction: compaction, Usage: usage})
}

// Compact replaces the history by the model's notes now, between runs. It returns nil if that would gain too little.
func (w *Worker) Compact(ctx context.Context) (*Compaction, error) {
	if err := w.abandonCalls(); err != nil {
		return nil, err
	}
	c := &w.Conversation
	if len(c.messages) < 3 { // no more than a system message and a task
		return nil, nil
	}
	plan := compactionPlan{
		target:   w.fixedSize() + c.size/4,
		capacity: cmp.Or(w.window(ctx), math.MaxInt32) - w.toolTokens(),
	}
	compaction := &Compaction{Before: c.size, Messages: c.messages[c.firstPrompt():]}
	usage, err := w.summarise(ctx, compaction, c.messages, plan)
	if err != nil {
		return nil, err
	}
	if compaction.Kind == "" {
		return nil, nil
	}
	compaction.After = sumTokens(c.system()) + sumTokens(compaction.Messages)
	return compaction, w.record(Event{Compaction: compaction, Usage: usage})
}

// trim returns messages with a line in place of each long result and argument, except the
// newest, which keep about recent tokens. Results that the model has yet to see are only shortened.
func (w *Worker) trim(messages []Message, recent int) []Message {
	messages = slices.Clone(messages)
	calls := map[string]Call{}
	firstUnseen := len(messages)
	for i, m := range messages {
		for _, call := range m.Calls {
			calls[call.ID] = call
		}
		if m.Role == RoleAssistant {
			firstUnseen = i + 1
		}
	}
	unseenShare := 2 * recent / max(1, len(messages)-firstUnseen)
	for i, m := range slices.Backward(messages) {
		messages[i].Opaque = m.Opaque.AsStale()
		recent -= m.Tokens()
		isOld := recent < 0
		isRemovableResult := m.Role == RoleTool && !m.Keep
		switch {
		case m.Role == RoleAssistant && isOld:
			messages[i].Calls = trimArguments(m.Calls)
		case isRemovableResult && i >= firstUnseen:
			messages[i] = m.fitMedia(unseenShare, mediaCapacity)
			messages[i].Text = w.shorten(messages[i].Text, unseenShare, calls[m.CallID])
		case isRemovableResult && isOld && len(m.Text) >= minTrimmed:
			messages[i].Text = w.trimResult(m.Text, calls[m.CallID]) + m.standingInstructions()
		}
		if isOld && i < firstUnseen {
			messages[i] = messages[i].withoutMedia()
		}
	}
	return messages
}

// trimResult returns the start of a result's first line, and how to see the rest again.
func (w *Worker) trimResult(text string, call Call) string {
	firstLine, _, _ := strings.Cut(text, "\n")
	advice := w.recoveryAdvice(text, call, "Call "+call.Name+" again if you need it.")
	return fmt.Sprintf("%.80s\n[Old output removed to save space. %s]", firstLine, advice)
}

func trimArguments(calls []Call) []Call {
	calls = slices.Clone(calls)
	for i, call := range calls {
		calls[i].Args = trimStrings(call.Args)
	}
	return calls
}

// trimStrings shortens the long strings in a JSON value, at any depth.
func trimStrings(value json.RawMessage) json.RawMessage {
	if len(value) < minTrimmed {
		return value
	}
	var (
		text    string
		items   []json.RawMessage
		members map[string]json.RawMessage
		trimmed any = value
	)
	switch {
	case json.Unmarshal(value, &text) == nil:
		trimmed = fmt.Sprintf("%.80s… %s", text, TrimmedMark)
	case json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			items[i] = trimStrings(item)
		}
		trimmed = items
	case json.Unmarshal(value, &members) == nil:
		for name, member := range members {
			members[name] = trimStrings(member)
		}
		trimmed = members
	}
	encoded, _ := json.Marshal(trimmed) // it was just decoded
	return encoded
}

// summarise replaces the messages of compaction, all but the task and the latest step, by the model's
// notes on source and what must be restated. It leaves them alone if that would gain too little.
func (w *Worker) summarise(ctx context.Context, compaction *Compaction, source []Message, plan compactionPlan) (*Usage, error) {
	system := w.Conversation.system()
	messages := compaction.Messages
	task := messages[0]
	stepStart := latestStep(messages)
	step := messages[stepStart:]
	restated, err := w.restate(ctx, slices.Concat(system, []Message{task}, step), plan.capacity/5)
	if err != nil {
		return nil, err
	}

	floor := sumTokens(system) + task.Tokens() + restated.Tokens()
	stepRoom := plan.capacity*4/5 - floor
	if sumTokens(step) > stepRoom {
		step = w.collapseStep(step, stepRoom/2)
	}
	staying := floor + sumTokens(step)
	removed := sumTokens(system) + sumTokens(messages) - staying
	if removed < 2*minResultTokens {
		return nil, nil
	}
	w.sizes.floor = floor

	notesRoom := min(max(plan.target-staying, minResultTokens), removed/2, maxSummaryTokens)
	notes, usage, err := w.askForNotes(ctx, source, notesRoom, plan.capacity)
	if err != nil {
		return nil, err
	}
	compaction.Kind = "summary"
	if notes == "" {
		compaction.Kind = "digest"
		notes = digestAsNotes(messages, stepStart)
	}
	if tokens := countTokens(notes); tokens > notesRoom {
		notes = strings.ToValidUTF8(notes[:len(notes)*notesRoom/tokens], "")
	}
	summary := Message{Role: RoleAssistant, Text: notesHeading + notes}
	compaction.Messages = slices.Concat([]Message{task, summary, restated}, step)
	return usage, nil
}

// latestStep returns the index of the last reply if that has calls, and otherwise the index after it.
// The first message is the task, which belongs to no step.
func latestStep(messages []Message) int {
	for i := len(messages) - 1; i > 0; i-- {
		if messages[i].Role != RoleAssistant {
			continue
		}
		if len(messages[i].Calls) > 0 {
			return i
		}
		return i + 1
	}
	return 1
}

// digestAsNotes stands in for the model's notes on the messages before end. It keeps those of an earlier summary.
func digestAsNotes(messages []Message, end int) string {
	if earlier, ok := strings.CutPrefix(messages[1].Text, notesHeading); ok {
		return earlier + "\n" + digest(messages[2:max(2, end)])
	}
	return digest(messages[:end])
}

// collapseStep replaces the latest reply and its results by one message of about room tokens.
func (w *Worker) collapseStep(step []Message, room int) []Message {
	if len(step) == 0 || len(step[0].Calls) == 0 {
		return step
	}
	calls := step[0].Calls
	// The results in step may have been trimmed, so they are taken from the conversation.
	history := w.Conversation.messages
	untrimmed := history[len(history)-len(step):]
	var results strings.Builder
	for _, m := range untrimmed[1 : 1+len(calls)] {
		results.WriteString(m.fitMedia(0, 0).Text + "\n\n")
	}
	shortened := w.shorten(results.String(), room, calls[len(calls)-1])
	text := fmt.Sprintf("The results of your latest %d calls, in order:\n\n%s", len(calls), shortened)
	return append([]Message{{Role: RoleUser, Text: text}}, step[1+len(calls):]...)
}

// restate returns a message with the texts that must survive a summary, apart from those that are in staying.
func (w *Worker) restate(ctx context.Context, staying []Message, room int) (Message, error) {
	texts := slices.Concat(w.Conversation.kept, w.Conversation.instructionsWithin(room))
	if w.Restate != nil {
		more, err := w.Restate(ctx, room)
		if err != nil {
			return Message{}, err
		}
		texts = append(texts, more...)
	}
	m := Message{Role: RoleUser, Text: restatedNote}
	for _, text := range append(texts, w.Conversation.prompt) {
		text = w.redactText(text)
		holds := func(m Message) bool { return strings.Contains(m.Text, text) }
		if !holds(m) && !slices.ContainsFunc(staying, holds) {
			m.Text += "\n\n" + text
		}
	}
	return m, nil
}

// askForNotes returns no notes, and no error, if the model cannot give any.
func (w *Worker) askForNotes(ctx context.Context, history []Message, room, capacity int) (string, *Usage, error) {
	words := room / 2
	history = append(slices.Clip(history), Message{Role: RoleUser, Text: fmt.Sprintf(summaryNote, words)})
	size := sumTokens(history)
	if size+minResultTokens > capacity {
		return "", nil, nil
	}
	c := &w.Conversation
	tools := w.toolTokens()
	resp, err := w.generate(ctx, Request{
		Settings:    w.Settings,
		Messages:    history,
		ToolChoice:  ChoiceNone,
		InputTokens: c.estimate(tools) * (size + tools) / (c.size + tools),
	})
	if isRefusal(err) {
		return "", nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	return strings.TrimSpace(w.redactText(resp.Message.Text)), &resp.Usage, nil
}
