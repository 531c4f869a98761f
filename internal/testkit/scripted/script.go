// Package scripted is a model server for tests and benchmarks. A [Script] decides each
// reply. The server streams it as a provider would, and refuses what providers refuse.
package scripted

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Script answers one valid request. It is called concurrently and may block,
// but must return once [Request.Context] is done.
type Script func(*Request) Reply

// The values of [Request.Protocol].
const (
	Chat      = "chat"
	Responses = "responses"
	Anthropic = "anthropic"
)

// Request is what a client sent. It is shared, so treat it as read-only.
type Request struct {
	Protocol string
	Model    string
	Messages []Message
	// Media are its images and PDFs. In Messages and Body, text such as <image/png> stands for each.
	Media []Media
	// Tools are the names of the offered tools, in order.
	Tools []string
	// ToolChoice is "auto", "none", "required" or "", in every protocol.
	ToolChoice string
	Body       []byte
	Header     http.Header
	// Arrived is when its last byte was read.
	Arrived time.Time

	ctx context.Context
	// The wire forms of Tools and Messages.
	rawTools    []byte
	rawMessages [][]byte
	// prompt is set for the models that have Claude's cache.
	prompt prompt
	// noUsage says that the client did not ask for token counts.
	noUsage bool
}

// Message is one entry of a conversation.
type Message struct {
	// Role is "system", "user", "assistant" or "tool".
	Role, Text string
	Calls      []Call
	// CallID names the call that a tool message answers.
	CallID string
	// Reasoning is the text of the reasoning that came back with an assistant message,
	// and Signatures counts its signed or encrypted pieces, all of which were verified.
	Reasoning  string
	Signatures int
}

// Call is one tool call. In a [Reply], an empty ID is filled in and Args is sent
// as it is, valid or not.
type Call struct{ ID, Name, Args string }

// Context is done when the client leaves or the server closes.
func (r *Request) Context() context.Context { return r.ctx }

// System returns the text of the system message, or "".
func (r *Request) System() string { return r.first("system") }

// Opening returns the text of the first user message, or "".
func (r *Request) Opening() string { return r.first("user") }

// Task returns the opening from the agent's own task on, without the facts about the project.
// What comes before that is the same for siblings, and cannot tell them apart.
func (r *Request) Task() string {
	opening := "\n" + r.Opening()
	if _, own, ok := strings.Cut(opening, "\n# Your task\n"); ok {
		return own
	}
	own, _, _ := strings.Cut(r.Opening(), "\n\n# The project\n")
	return own
}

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
	// Hidden adds reasoning that has a signature and no text, where the provider has such a thing.
	Hidden bool
	// Finish is the finish reason in chat's terms, which other protocols translate.
	// It defaults to "tool_calls" or "stop".
	Finish string
	// Usage defaults to an estimate of a token for every four bytes, and to what Claude's cache holds.
	Usage *Usage
	// NoUsage reports no token counts at all.
	NoUsage bool
	// Delay is waited out before the first byte.
	Delay time.Duration
	// Header is added to the response.
	Header http.Header

	// Status, if set, is sent with Body in place of a stream.
	// An empty Body becomes the provider's error for the status.
	Status int
	Body   string
	// Overflow, if set, is the window that the provider's overflow error is sent for.
	Overflow int
	// Throttled sends the provider's passing limit that looks most like an empty account, and NoCapacity its refusal of a flex request.
	Throttled, NoCapacity bool
	// BrokenCall, if set, is a call that the model wrote and the provider could not read. Only some providers show it.
	BrokenCall string
	// Tier, if set, is the service tier that the reply names.
	Tier string
	// Raw, if set, is sent verbatim as the stream.
	Raw string
	// Cut breaks the connection after Raw, or else just before the finish reason.
	Cut bool
	// Quit ends the response cleanly just before the finish reason.
	Quit bool
	// Fail, if set, is the message of a transient error that takes the finish reason's place.
	Fail string
	// Reset resets the connection before any byte.
	Reset bool
	// Stall sends Raw, or else the first chunk, and then nothing until the client leaves.
	Stall bool
}

func (r Reply) unfinished() bool { return r.Cut || r.Quit || r.Fail != "" }

// Usage is the token counts that a reply reports. Input includes Cached and Written,
// which were read from a cache and written to it.
type Usage struct{ Input, Cached, Written, Output int }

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

// withDefaults fills in what a script may leave out of its answer to req. input has the prompt's token counts.
func (r Reply) withDefaults(req *Request, d *dialect, input Usage) Reply {
	outputBytes := len(r.Text) + len(r.Reasoning)
	finish := "stop"
	if len(r.Calls) > 0 {
		finish = "tool_calls"
	}
	r.Finish = cmp.Or(r.Finish, finish)
	r.Calls = slices.Clone(r.Calls)
	for i, c := range r.Calls {
		switch {
		case c.ID != "":
		case d.newID != nil:
			r.Calls[i].ID = d.newID(req.Turn(), i, c.Name)
		default:
			r.Calls[i].ID = fmt.Sprintf("call_%d_%d", req.Turn(), i)
		}
		outputBytes += len(c.Name) + len(c.Args)
	}
	if r.Usage == nil {
		usage := input
		usage.Input = cmp.Or(input.Input, len(req.Body)/bytesPerToken)
		usage.Output = outputBytes/bytesPerToken + 1
		r.Usage = &usage
	}
	return r
}
