// Package scripted is a model server for tests and benchmarks. A [Script] decides each
// reply. The server streams it as a provider would, and refuses what providers refuse.
package scripted

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// Script answers one valid request. It is called concurrently and may block,
// but must return once [Request.Context] is done.
type Script func(*Request) Reply

// Request is what a client sent. It is shared, so treat it as read-only.
type Request struct {
	Model    string
	Messages []Message
	// Tools are the names of the offered tools, in order.
	Tools      []string
	ToolChoice string
	Body       []byte
	Header     http.Header

	ctx context.Context
	// The wire forms of Tools and Messages, as slices of Body.
	rawTools    []byte
	rawMessages [][]byte
}

// Message is one entry of a conversation.
type Message struct {
	// Role is "system", "user", "assistant" or "tool".
	Role, Text string
	Calls      []Call
	// CallID names the call that a tool message answers.
	CallID string
}

// Call is one tool call. In a [Reply], an empty ID is filled in and Args is sent
// as it is, valid or not.
type Call struct{ ID, Name, Args string }

// Context is done when the client leaves or the server closes.
func (r *Request) Context() context.Context { return r.ctx }

// System returns the text of the system message, or "".
func (r *Request) System() string { return r.first("system") }

// Task returns the text of the first user message, or "".
func (r *Request) Task() string { return r.first("user") }

func (r *Request) first(role string) string {
	for _, m := range r.Messages {
		if m.Role == role {
			return m.Text
		}
	}
	return ""
}

// Last returns the last message, or the zero value if there is none.
func (r *Request) Last() Message {
	if len(r.Messages) == 0 {
		return Message{}
	}
	return r.Messages[len(r.Messages)-1]
}

// Turn counts the assistant messages so far: 0 in a conversation's first request.
func (r *Request) Turn() int {
	n := 0
	for _, m := range r.Messages {
		if m.Role == "assistant" {
			n++
		}
	}
	return n
}

// Results returns the texts of the tool results after the last assistant message, in call order.
func (r *Request) Results() []string {
	var texts []string
	for _, m := range r.Messages {
		switch m.Role {
		case "assistant":
			texts = nil
		case "tool":
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// Reply is what the server answers.
type Reply struct {
	Text, Reasoning string
	Calls           []Call
	// Finish is the finish reason. It defaults to "tool_calls" or "stop".
	Finish string
	// Usage defaults to an estimate of a token for every four bytes.
	Usage *Usage
	// NoUsage reports no token counts at all.
	NoUsage bool
	// Delay is waited out before the first byte.
	Delay time.Duration
	// Header is added to the response.
	Header http.Header

	// Status, if set, is sent with Body in place of a stream.
	// An empty Body becomes an error object that names the status.
	Status int
	Body   string
	// Raw, if set, is sent verbatim as the stream.
	Raw string
	// Cut breaks the connection after Raw, or else just before the finish reason.
	Cut bool
	// Reset resets the connection before any byte.
	Reset bool
	// Stall sends Raw, or else the first chunk, and then nothing until the client leaves.
	Stall bool
}

// Usage is the token counts that a reply reports. Input includes Cached.
type Usage struct{ Input, Cached, Output int }

// Say returns a final answer.
func Say(text string) Reply { return Reply{Text: text} }

// Use returns a reply that calls tools.
func Use(calls ...Call) Reply { return Reply{Calls: calls} }

// Tool returns a call. args is a string of JSON, nil for none, or a value to marshal;
// Tool panics if it cannot be.
func Tool(name string, args any) Call {
	switch args := args.(type) {
	case nil:
		return Call{Name: name, Args: "{}"}
	case string:
		return Call{Name: name, Args: args}
	}
	data, err := json.Marshal(args)
	if err != nil {
		panic(fmt.Sprintf("scripted: arguments of %s: %v", name, err))
	}
	return Call{Name: name, Args: string(data)}
}

// withDefaults fills in what a script may leave out of its answer to req.
func (r Reply) withDefaults(req *Request) Reply {
	const bytesPerToken = 4
	size := len(r.Text) + len(r.Reasoning)
	r.Calls = slices.Clone(r.Calls)
	for i, c := range r.Calls {
		if c.ID == "" {
			r.Calls[i].ID = fmt.Sprintf("call_%d_%d", req.Turn(), i)
		}
		size += len(c.Name) + len(c.Args)
	}
	if r.Usage == nil {
		r.Usage = &Usage{Input: len(req.Body) / bytesPerToken, Output: size/bytesPerToken + 1}
	}
	return r
}

// CheckPrefixes reports the first request that a prompt cache would miss: one whose tools
// and messages do not repeat those of its conversation's previous request byte for byte.
// Requests with the same system and first user message are one conversation.
func CheckPrefixes(reqs []*Request) error {
	latest := map[[2]string]*Request{}
	for i, r := range reqs {
		key := [2]string{r.System(), r.Task()}
		if prev := latest[key]; prev != nil {
			if err := r.extends(prev); err != nil {
				return fmt.Errorf("request %d, of the task %.60q: %w", i, r.Task(), err)
			}
		}
		latest[key] = r
	}
	return nil
}

func (r *Request) extends(prev *Request) error {
	if !bytes.Equal(prev.rawTools, r.rawTools) {
		return fmt.Errorf("the tools changed %s", difference(prev.rawTools, r.rawTools))
	}
	if len(r.rawMessages) < len(prev.rawMessages) {
		return fmt.Errorf("the history shrank from %d messages to %d", len(prev.rawMessages), len(r.rawMessages))
	}
	for i, was := range prev.rawMessages {
		if !bytes.Equal(was, r.rawMessages[i]) {
			return fmt.Errorf("message %d changed %s", i, difference(was, r.rawMessages[i]))
		}
	}
	return nil
}

func difference(was, is []byte) string {
	at := 0
	for at < min(len(was), len(is)) && was[at] == is[at] {
		at++
	}
	from := max(0, at-20)
	return fmt.Sprintf("at byte %d, from %.80q to %.80q", at, was[from:], is[from:])
}
