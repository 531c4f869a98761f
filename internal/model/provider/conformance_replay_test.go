package provider_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

const privateThought = "PRIVATE: first <this> & then é"

var reasoned = scripted.Reply{Reasoning: privateThought, Hidden: true, Text: "Looking.", Calls: []scripted.Call{
	scripted.Tool("read", `{"path": "<a>.go", "offset": 1}`), scripted.Read("b.go"),
}}

// checkReplayed demands that the last n replies went back with their reasoning.
func (r *rig) checkReplayed(tt target, n int) {
	r.t.Helper()
	sent := r.sentReplies()
	for _, m := range sent[len(sent)-n:] {
		if m.Signatures != tt.signatures || !tt.noText && m.Reasoning != privateThought {
			r.t.Errorf("sent back %d signatures of %d, and the reasoning %q", m.Signatures, tt.signatures, m.Reasoning)
		}
	}
}

func TestConformanceReplay(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		r.req.Effort = "high"
		r.turn(reasoned)
		r.turn(reasoned)
		r.turn(done)
		r.checkReplayed(tt, 2)
		r.checkPrefixes()
	})
}

func TestConformanceReplayAfterResume(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		r.turn(reasoned)
		r.turn(reasoned)
		saved, err := json.Marshal(r.req.Messages)
		if err != nil {
			t.Fatal(err)
		}
		resumed := tt.start(t)
		resumed.req.Messages = nil
		if err := json.Unmarshal(saved, &resumed.req.Messages); err != nil {
			t.Fatal(err)
		}
		resumed.turn(done)
		resumed.checkReplayed(tt, 2)
	})
}

func TestConformanceReplayAfterCompaction(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		r.turn(reasoned)
		r.turn(reasoned)
		messages := slices.Clone(r.req.Messages)
		for i, m := range messages {
			if m.Opaque != nil {
				messages[i].Opaque = &workers.Opaque{Model: m.Opaque.Model, Data: m.Opaque.Data, Stale: true}
			}
		}
		messages[2].Calls = slices.Clone(messages[2].Calls)
		messages[2].Calls[0].Args, messages[3].Text = json.RawMessage(`{"path":"trimmed"}`), "[trimmed]"
		r.req.Messages = messages
		r.turn(reasoned)
		if args := r.sentReplies()[0].Calls[0].Args; args != `{"path":"trimmed"}` {
			t.Errorf("the trimmed arguments went as %s", args)
		}
		r.turn(done)
		r.checkReplayed(tt, 1)
	})
}

// The history passes through providers with every form of reasoning and of call id.
func TestConformanceSwitch(t *testing.T) {
	sources := []string{"openai", "anthropic", "gemini", "moonshot", "openrouter", "mistral", "deepseek", "ollama"}
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		r.turn(scripted.Reply{Reasoning: "own", Calls: reasoned.Calls})
		for _, name := range sources {
			if targets[name] == tt {
				continue
			}
			other, reply := targets[name].start(t), reasoned
			if name == "ollama" {
				reply.Calls = []scripted.Call{{ID: "chatcmpl-tool-0123456789abcdef0123456789abcdef", Name: "read", Args: `{"path":"c"}`}}
			}
			other.req.Messages = r.req.Messages
			other.turn(reply)
			r.req.Messages = other.req.Messages
		}
		r.turn(reasoned)
		if bytes.Contains(r.sent().Body, []byte("PRIVATE")) {
			t.Error("another model's reasoning was sent")
		}
		r.turn(done)
		r.checkReplayed(tt, 1)
	})
}

func TestConformanceReplayAfterThePrefixChanged(t *testing.T) {
	for _, name := range []string{"anthropic", "openrouter"} {
		r := targets[name].start(t)
		r.turn(reasoned)
		r.req.Tools = r.req.Tools[:len(r.req.Tools)-1]
		r.turn(reasoned)
		r.turn(done)
		r.checkReplayed(targets[name], 1)
	}
}

func TestConformanceModelsWithoutReasoning(t *testing.T) {
	for _, tt := range []target{{preset: "openai", model: "gpt-4o"}, {preset: "azure", model: "gpt-35-turbo"}} {
		r := tt.start(t)
		r.req.Effort = "high"
		r.turn(done)
	}
}
