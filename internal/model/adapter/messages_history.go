package adapter

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/muster/muster/workers"
)

// openTurns reach back to the user turn that ended the last request.
const openTurns = 3

var plainCallID = regexp.MustCompile(`^[\w-]{1,64}$`)

// messagesTurn is one message of the API. Its blocks are encoded.
type messagesTurn struct {
	role   workers.Role
	blocks [][]byte
}

// messagesHistory is a conversation as far as it has been encoded. Whatever it is given, its turns
// alternate from user to user, and every call has a result at the start of the next turn.
type messagesHistory struct {
	basis
	begun bool // it has been given a message
	// sealed holds the turns that can no longer change, each with a comma after it. It is only ever appended to.
	sealed []byte
	// open are the turns after those. The last is a user's, and may be empty.
	open []messagesTurn
	// awaited are the last reply's calls, in the order of their results.
	awaited []awaitedCall
	usedIDs map[string]bool
	// Whether the first and the last reply of the current run of tool calls begin with thinking.
	firstThinks, lastThinks bool
}

type awaitedCall struct {
	id, sentID string
	answered   bool
}

func newMessagesHistory(b basis) *messagesHistory {
	return &messagesHistory{basis: b, open: []messagesTurn{{role: workers.RoleUser}}, usedIDs: map[string]bool{}}
}

func (h *messagesHistory) add(m workers.Message) {
	switch {
	case m.Role == workers.RoleSystem && !h.begun: // it has a field of its own
	case m.Role == workers.RoleAssistant:
		h.addReply(m)
	default:
		h.addInput(m)
	}
	h.begun = true
}

// addInput adds to the last turn. The result of a call that is not awaited can only be text.
func (h *messagesHistory) addInput(m workers.Message) {
	turn := &h.open[len(h.open)-1]
	i := slices.IndexFunc(h.awaited, func(c awaitedCall) bool { return c.id == m.CallID && !c.answered })
	switch {
	case m.Role == workers.RoleTool && i >= 0:
		h.awaited[i].answered = true
		turn.blocks[i] = resultBlock(h.awaited[i].sentID, m.Text, m.Fault != "", m.Media...)
	case hasText(m.Text) || len(m.Media) > 0:
		for _, file := range m.Media {
			turn.blocks = append(turn.blocks, encode(mediaBlock(file)))
		}
		turn.blocks = append(turn.blocks, textBlock(textOrStandIn(m.Text)))
	}
}

// addReply adds an assistant's turn and the user's turn after it, where each call has failed until its result comes.
func (h *messagesHistory) addReply(m workers.Message) {
	if !hasText(m.Text) && len(m.Calls) == 0 {
		return // the API refuses an empty turn
	}
	amidCalls := len(h.awaited) > 0
	h.awaited = nil
	var calls, results [][]byte
	for _, call := range m.Calls {
		id := h.callID(call.ID)
		h.awaited = append(h.awaited, awaitedCall{id: call.ID, sentID: id})
		calls = append(calls, callBlock(id, call))
		results = append(results, resultBlock(id, "The call was interrupted.", true))
	}
	blocks, thinksFirst := arrange(h.recall(m.Opaque), m.Text, calls)
	h.lastThinks = thinksFirst
	if !amidCalls {
		h.firstThinks = thinksFirst
	}
	h.open = append(h.open,
		messagesTurn{role: workers.RoleAssistant, blocks: blocks},
		messagesTurn{role: workers.RoleUser, blocks: results},
	)
	for len(h.open) > openTurns {
		h.sealed = append(h.open[0].appendTo(h.sealed, ""), ',')
		h.open = slices.Delete(h.open, 0, 1)
	}
}

// callsWithoutThinking reports whether the model is amid tool calls that it has no thinking for.
func (h *messagesHistory) callsWithoutThinking() bool {
	return len(h.awaited) > 0 && (!h.firstThinks || !h.lastThinks)
}

// callID returns id if the API accepts it, and otherwise a substitute that is the same in every request.
func (h *messagesHistory) callID(id string) string {
	for !plainCallID.MatchString(id) || h.usedIDs[id] {
		sum := sha256.Sum256(fmt.Append(nil, len(h.usedIDs), id))
		id = fmt.Sprintf("toolu_%x", sum[:12])
	}
	h.usedIDs[id] = true
	return id
}

// tail returns the turns that follow sealed. Both user turns end in breakpoint, unless that is "". The last
// writes the cache. The other finds what the last request wrote, which after a reply with many
// calls is beyond the 20 blocks that a breakpoint looks back.
func (h *messagesHistory) tail(breakpoint string) []byte {
	var out []byte
	for i, turn := range h.open {
		if i > 0 {
			out = append(out, ',')
		}
		out = turn.appendTo(out, breakpoint)
	}
	return out
}

func (t messagesTurn) appendTo(out []byte, breakpoint string) []byte {
	if len(t.blocks) == 0 {
		t.blocks = [][]byte{textBlock("Continue.")}
	}
	out = fmt.Appendf(out, `{"role":%q,"content":[`, t.role)
	out = append(out, bytes.Join(t.blocks, []byte(","))...)
	if breakpoint != "" && t.role == workers.RoleUser {
		out = fmt.Appendf(out[:len(out)-len("}")], `,"cache_control":%s}`, breakpoint)
	}
	return append(out, "]}"...)
}

func textBlock(text string) []byte {
	return encode(map[string]string{"type": blockText, "text": text})
}

func callBlock(id string, call workers.Call) []byte {
	if !json.Valid(call.Args) || bytes.TrimSpace(call.Args)[0] != '{' {
		call.Args = json.RawMessage("{}")
	}
	return encode(map[string]any{"type": blockCall, "id": id, "name": call.Name, "input": call.Args})
}

func resultBlock(id, text string, failed bool, files ...workers.Media) []byte {
	content := []map[string]any{{"type": blockText, "text": textOrStandIn(text)}}
	for _, file := range files {
		content = append(content, mediaBlock(file))
	}
	block := map[string]any{
		"type":        blockResult,
		"tool_use_id": id,
		"content":     content,
	}
	if failed {
		block["is_error"] = true
	}
	return encode(block)
}
