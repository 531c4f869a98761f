package adapter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// basis is all that the encoding of a conversation depends on, besides its messages.
type basis struct {
	*endpoint
	shared int    // the [workers.Request.Shared]
	prefix string // the fingerprint of the system message and tools
}

// history is a conversation in the form of one protocol.
type history interface{ add(workers.Message) }

// transcript is a conversation as far as it has been encoded. It lives in [workers.Request.Memo].
type transcript[H history] struct {
	basis   basis
	source  []workers.Message
	history H
}

// encodeHistory returns req's messages, encoding only those that the conversation's last request did not have.
func encodeHistory[H history](e *endpoint, req workers.Request, newHistory func(basis) H) H {
	memo := cmp.Or(req.Memo, new(any))
	b := basis{endpoint: e, shared: req.Shared, prefix: e.fingerprint(req)}
	t, ok := (*memo).(*transcript[H])
	if !ok || t.basis != b || !startsWith(req.Messages, t.source) {
		t = &transcript[H]{basis: b, history: newHistory(b)}
	}
	for _, m := range req.Messages[len(t.source):] {
		t.history.add(m)
	}
	t.source = req.Messages
	*memo = t
	return t.history
}

func startsWith(messages, prefix []workers.Message) bool {
	return len(prefix) <= len(messages) && slices.EqualFunc(prefix, messages[:len(prefix)], sameMessage)
}

// recall returns what model left in o: nothing, if another model or protocol made it.
func recall[T any](o *workers.Opaque, model string) T {
	var kept, nothing T
	if o == nil || o.Model != model || json.Unmarshal(o.Data, &kept) != nil {
		return nothing
	}
	return kept
}

// elements is the inside of a JSON array. It is only ever appended to.
type elements struct{ bytes.Buffer }

// put adds one element, and returns where it starts. Like [encode], it cannot fail.
func (e *elements) put(v any) int {
	if e.Len() > 0 {
		e.WriteByte(',')
	}
	start := e.Len()
	_ = writeUnescaped(&e.Buffer, v)
	return start
}

// encode returns as JSON a value that holds only strings, numbers and valid JSON, and so cannot fail.
func encode(v any) []byte {
	var out bytes.Buffer
	_ = writeUnescaped(&out, v)
	return out.Bytes()
}

// writeUnescaped writes v as JSON without the escapes for HTML, which would bloat source code.
func writeUnescaped(b *bytes.Buffer, v any) error {
	encoder := json.NewEncoder(b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	b.Truncate(b.Len() - len("\n"))
	return nil
}

// sameMessage is quick for a message and itself: strings that share their bytes compare at once.
func sameMessage(a, b workers.Message) bool {
	sameCalls := len(a.Calls) == len(b.Calls) && (len(a.Calls) == 0 || &a.Calls[0] == &b.Calls[0])
	sameMedia := slices.EqualFunc(a.Media, b.Media, func(a, b workers.Media) bool { return bytes.Equal(a.Data, b.Data) })
	return sameCalls && sameMedia && a.Role == b.Role && a.Text == b.Text && a.CallID == b.CallID && a.Opaque == b.Opaque
}

func hasText(s string) bool { return strings.TrimSpace(s) != "" }

// textOrStandIn returns something for a blank text, because servers refuse a message without content.
func textOrStandIn(s string) string {
	if hasText(s) {
		return s
	}
	return "(empty)"
}
