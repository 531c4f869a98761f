package adapter

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// transcript is a conversation as far as it has been encoded. It lives in [workers.Request.Memo].
type transcript struct {
	owner   *endpoint
	source  []workers.Message
	encoded bytes.Buffer // the inside of a JSON array; only ever appended to
}

// leadsTo reports whether e can encode messages by adding to t.
func (t *transcript) leadsTo(e *endpoint, messages []workers.Message) bool {
	return t.owner == e && startsWith(messages, t.source)
}

func startsWith(messages, prefix []workers.Message) bool {
	return len(prefix) <= len(messages) && slices.EqualFunc(prefix, messages[:len(prefix)], sameMessage)
}

// put adds one element to the array, and returns where it starts.
func (t *transcript) put(v any) (int, error) {
	if t.encoded.Len() > 0 {
		t.encoded.WriteByte(',')
	}
	start := t.encoded.Len()
	return start, writeUnescaped(&t.encoded, v)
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
	return sameCalls && a.Role == b.Role && a.Text == b.Text && a.CallID == b.CallID && a.Opaque == b.Opaque
}

func hasText(s string) bool { return strings.TrimSpace(s) != "" }

// textOrStandIn returns something for a blank text, because servers refuse a message without content.
func textOrStandIn(s string) string {
	if hasText(s) {
		return s
	}
	return "(empty)"
}
