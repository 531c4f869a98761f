package workers

import (
	"encoding/json"
	"slices"
)

func (w *Worker) redact(m Message) Message {
	if w.Redact == nil {
		return m
	}
	inJSON := func(data json.RawMessage) json.RawMessage {
		if clean := w.Redact(string(data)); clean != string(data) && json.Valid([]byte(clean)) {
			return json.RawMessage(clean)
		}
		return data
	}
	m.Text = w.Redact(m.Text)
	m.Answer = w.Redact(m.Answer)
	m.Calls = slices.Clone(m.Calls)
	for i, call := range m.Calls {
		m.Calls[i].Args, m.Calls[i].Malformed = inJSON(call.Args), w.Redact(call.Malformed)
	}
	if m.Opaque != nil {
		m.Opaque = &Opaque{Model: m.Opaque.Model, Data: inJSON(m.Opaque.Data)}
	}
	return m
}
