package adapter

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/muster/muster/workers"
)

// The types of content block that muster reads and writes.
const (
	blockText     = "text"
	blockThinking = "thinking"
	blockRedacted = "redacted_thinking"
	blockCall     = "tool_use"
	blockResult   = "tool_result"
)

// keptThinking is the [workers.Opaque.Data] of a reply that has thinking. Journals hold it, so its shape must not change.
type keptThinking struct {
	// Blocks are the reply's, in order. Text and calls are only places, which the message fills.
	Blocks []keptBlock `json:"anthropic_blocks"`
	// Prefix is the fingerprint of the system message and tools that the signatures are bound to, if they are.
	Prefix string `json:"prefix,omitempty"`
}

type keptBlock struct {
	Type      string `json:"type"`
	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"`
	// Bytes is the length of a text block.
	Bytes int `json:"bytes,omitempty"`
}

func (b keptBlock) thought() bool { return b.Type == blockThinking || b.Type == blockRedacted }

func (k keptThinking) opaque(model string) *workers.Opaque {
	if !slices.ContainsFunc(k.Blocks, keptBlock.thought) {
		return nil
	}
	return &workers.Opaque{Model: model, Data: encode(k)}
}

// fingerprint identifies what precedes the messages, for a model that refuses its own
// thinking once that has changed, as it may between a run and its resumption.
func (e *endpoint) fingerprint(req workers.Request) string {
	if !e.traits.adaptive() {
		return ""
	}
	hash := sha256.New()
	fmt.Fprint(hash, systemText(req))
	for _, tool := range req.Tools {
		fmt.Fprintf(hash, "\x00%s\x00%s\x00%s", tool.Name, tool.Description, tool.Schema)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// recall returns the blocks that o keeps, if the model will take them back.
func (h *messagesHistory) recall(o *workers.Opaque) []keptBlock {
	kept := recall[keptThinking](o, h.Name)
	if o == nil || o.Stale || (kept.Prefix != "" && kept.Prefix != h.prefix) {
		return nil
	}
	// Claude's thinking is unsigned only when it was cut short. Other servers may never sign.
	return slices.DeleteFunc(kept.Blocks, func(b keptBlock) bool {
		return b.Type == blockThinking && b.Signature == "" && h.traits.claude()
	})
}

// arrange lays a message's text and encoded calls out among its thinking, as they came.
// They may have been repaired since, so places can be left over or missing.
func arrange(kept []keptBlock, text string, calls [][]byte) (blocks [][]byte, thinksFirst bool) {
	textPlaces := 0
	for _, b := range kept {
		if b.Type == blockText {
			textPlaces++
		}
	}
	contentEnd := 0 // the index after the last block that is not thinking
	// takeText moves the first n bytes of text to a block, or all of it if it cannot be cut there.
	takeText := func(n int) {
		if n < 0 || n >= len(text) || !utf8.RuneStart(text[n]) {
			n = len(text)
		}
		if hasText(text[:n]) {
			blocks = append(blocks, textBlock(text[:n]))
			contentEnd = len(blocks)
		}
		text = text[n:]
	}
	for _, b := range kept {
		if len(blocks) == 0 && b.thought() {
			thinksFirst = true
		}
		switch {
		case b.Type == blockThinking:
			blocks = append(blocks, encode(map[string]string{"type": b.Type, "thinking": b.Thinking, "signature": b.Signature}))
		case b.Type == blockRedacted:
			blocks = append(blocks, encode(map[string]string{"type": b.Type, "data": b.Data}))
		case b.Type == blockText && textPlaces > 1:
			textPlaces--
			takeText(b.Bytes)
		case b.Type == blockText: // the last place takes all that is left
			takeText(len(text))
		case b.Type == blockCall && len(calls) > 0:
			if textPlaces == 0 {
				takeText(len(text))
			}
			blocks = append(blocks, calls[0])
			calls = calls[1:]
			contentEnd = len(blocks)
		}
	}
	takeText(len(text))
	if len(calls) == 0 {
		return blocks[:contentEnd], thinksFirst // a turn may not end in thinking
	}
	return append(blocks, calls...), thinksFirst
}
