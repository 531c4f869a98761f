package workers

import (
	"encoding/json"
	"slices"
)

// redact returns m without secrets, and leaves the original unchanged.
func (w *Worker) redact(m Message) Message {
	if w.Redact == nil {
		return m
	}
	m.Text = w.Redact(m.Text)
	m.Answer = w.Redact(m.Answer)
	m.Calls = slices.Clone(m.Calls)
	for i, call := range m.Calls {
		m.Calls[i].Args = w.redactJSON(call.Args)
		m.Calls[i].Malformed = w.Redact(call.Malformed)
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
