package adapter

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/tidwall/gjson"

	"github.com/muster/muster/workers"
)

// messagesReply gathers events into one reply. The SDK's accumulator would turn arguments that were cut short into {}.
type messagesReply struct {
	*exchange
	prefix    string // the fingerprint of the system message and tools
	forAnHour bool   // the request's breakpoints last that long

	ended       bool
	blocks      []*partialBlock
	open        map[int64]*partialBlock
	size        int
	stop        anthropic.StopReason
	explanation string
	tokens      map[string]int // by the API's name for each count
}

type partialBlock struct {
	Type, ID, Name, Text, Thinking, Signature, Data string
	// Input stands unless the arguments come in fragments.
	Input json.RawMessage

	fragments []byte
	signed    []byte // the fragments of Signature
	closed    bool
}

func (b *partialBlock) is(blockType string) bool { return b != nil && b.Type == blockType }

func (r *messagesReply) add(event anthropic.MessageStreamEventUnion) error {
	var err error
	switch event.Type {
	case "message_start":
		r.start()
		r.count(event.Message.Usage.RawJSON())
	case "content_block_start":
		err = r.addBlock(event.Index, []byte(event.ContentBlock.RawJSON()))
	case "content_block_delta":
		err = r.addDelta(event)
	case "content_block_stop":
		if block := r.open[event.Index]; block != nil {
			block.closed = true
		}
	case "message_delta":
		r.stop = cmp.Or(event.Delta.StopReason, r.stop)
		r.explanation = cmp.Or(event.Delta.StopDetails.Explanation, r.explanation)
		r.count(event.Usage.RawJSON())
	case "message_stop":
		r.ended = true
	case "message":
		err = r.addWhole(event.RawJSON())
	case "error", "":
		err = r.classify(http.StatusOK, nil, []byte(event.RawJSON()))
	}
	if err == nil && r.size > maxReply {
		return errTooLarge
	}
	return err
}

// count takes running totals. One that is left out stands, but a zero replaces it.
func (r *messagesReply) count(usage string) {
	counts := gjson.Parse(usage).Map()
	maps.Copy(counts, counts["cache_creation"].Map())
	for name, n := range counts {
		if n.Type != gjson.Null && n.Float() >= 0 {
			r.tokens[name] = int(min(n.Float(), maxCount))
		}
	}
}

// addWhole takes the reply of a server that did not stream.
func (r *messagesReply) addWhole(raw string) error {
	var whole anthropic.Message
	if json.Unmarshal([]byte(raw), &whole) != nil {
		return r.unreadableEvent(raw)
	}
	r.start()
	for _, block := range whole.Content {
		if err := r.addBlock(0, []byte(block.RawJSON())); err != nil {
			return err
		}
		r.open[0].closed = true
	}
	r.count(whole.Usage.RawJSON())
	r.stop = whole.StopReason
	r.explanation = whole.StopDetails.Explanation
	r.ended = true
	return nil
}

func (r *messagesReply) addBlock(index int64, raw []byte) error {
	block := &partialBlock{}
	if json.Unmarshal(raw, block) != nil {
		return r.unreadableEvent(string(raw))
	}
	r.start()
	r.blocks = append(r.blocks, block)
	r.open[index] = block
	r.size += entryCost + len(raw)
	r.show(block, block.Text)
	return nil
}

func (r *messagesReply) addDelta(event anthropic.MessageStreamEventUnion) error {
	d := event.Delta
	block := r.open[event.Index]
	var fragment string
	var valid bool
	switch d.Type {
	case "text_delta":
		fragment = d.Text
		valid = block.is(blockText) && d.JSON.Text.Valid()
	case "thinking_delta":
		fragment = d.Thinking
		valid = block.is(blockThinking)
	case "signature_delta":
		valid = block.is(blockThinking)
	case "input_json_delta":
		fragment = d.PartialJSON
		valid = block != nil && d.JSON.PartialJSON.Valid()
	default:
		return nil // such as citations
	}
	if !valid {
		return r.unreadableEvent(event.RawJSON())
	}
	block.fragments = append(block.fragments, fragment...)
	block.signed = append(block.signed, d.Signature...)
	r.size += len(fragment) + len(d.Signature)
	r.show(block, fragment)
	return nil
}

func (r *messagesReply) show(block *partialBlock, text string) {
	if block.is(blockText) {
		r.stream(text)
	}
}

// outcome maps the stop reason. Only a reason that is known to mean a whole reply lets its calls run.
func (r *messagesReply) outcome() (workers.Stop, error) {
	switch r.stop {
	case anthropic.StopReasonEndTurn, anthropic.StopReasonToolUse, anthropic.StopReasonStopSequence, "stop", "tool_calls":
		return workers.StopEnd, nil
	case anthropic.StopReasonMaxTokens, anthropic.StopReasonPauseTurn, "length":
		return workers.StopLength, nil
	case anthropic.StopReasonModelContextWindowExceeded:
		return "", r.classify(http.StatusOK, nil, []byte(r.stop))
	case anthropic.StopReasonRefusal:
		err := r.filtered()
		if r.explanation != "" {
			err.Message += serverSaid(r.quote(r.explanation))
		}
		return "", err
	default:
		return "", r.brokeOff(cmp.Or(string(r.stop), "no reason given"))
	}
}

func (r *messagesReply) response() (workers.Response, error) {
	stop, err := r.outcome()
	if err != nil {
		return workers.Response{}, err
	}
	var text strings.Builder
	var calls []workers.Call
	kept := keptThinking{Prefix: r.prefix}
	for _, b := range r.blocks {
		place := keptBlock{Type: b.Type}
		switch b.Type {
		case blockText:
			place.Bytes, _ = text.WriteString(b.Text + string(b.fragments))
		case blockThinking:
			place.Thinking = b.Thinking + string(b.fragments)
			place.Signature = b.Signature + string(b.signed)
		case blockRedacted:
			place.Data = b.Data
		case blockCall:
			if !b.closed && stop == workers.StopEnd {
				return workers.Response{}, failure(workers.KindUnavailable, "%s ended its reply in the middle of a tool call", r.base)
			}
			args := cmp.Or(string(b.fragments), string(b.Input), "{}")
			calls = append(calls, workers.Call{ID: b.ID, Name: b.Name, Args: json.RawMessage(args)})
		default:
			continue
		}
		kept.Blocks = append(kept.Blocks, place)
	}
	return workers.Response{
		Message: workers.Message{Role: workers.RoleAssistant, Text: text.String(), Calls: calls, Opaque: kept.opaque(r.Name)},
		Stop:    stop,
		Usage:   r.usage(),
	}, nil
}

func (r *messagesReply) usage() workers.Usage {
	read := r.tokens["cache_read_input_tokens"]
	written := r.tokens["cache_creation_input_tokens"]
	prompt := r.tokens["input_tokens"] + read + written // the API counts the cache apart
	usage := promptUsage(prompt, read, written, r.tokens["output_tokens"])
	long := r.tokens["ephemeral_1h_input_tokens"]
	if r.forAnHour { // only the first event splits the writes by their lifetime, and a gateway may not at all
		long = written - r.tokens["ephemeral_5m_input_tokens"]
	}
	usage.LongCacheWriteTokens = min(max(long, 0), usage.CacheWriteTokens)
	return usage
}
