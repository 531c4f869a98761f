package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/muster/muster/workers"
)

// responsesEvent is one event of a reply. The SDK's types drop the encrypted reasoning and the phase.
type responsesEvent struct {
	Type     sdk.ResponseStreamEventType
	Index    int `json:"output_index"`
	Delta    loose
	Item     *responsesItem
	Response *responsesResult
	Error    loose
	// Object is "response" when a server does not stream.
	Object string
}

// responsesReply gathers events into one reply.
type responsesReply struct {
	*exchange
	limit int // the output cap that was sent

	size int
	// shown is the text that has streamed, and messageEnded says that the message it belonged to has ended.
	shown        strings.Builder
	messageEnded bool
	// opened are the calls that were announced, and done the items that were finished.
	opened []workers.Call
	done   []responsesItem
	result *responsesResult
}

func (r *responsesReply) receive(ctx context.Context, req sdk.CreateResponseRequest) (workers.Response, error) {
	stream, err := r.client().CreateResponseStream(ctx, req)
	if err != nil {
		return workers.Response{}, err
	}
	for r.result == nil {
		line, err := stream.RecvRaw()
		if err != nil {
			return workers.Response{}, err
		}
		if err := r.add(unwrap(line)); err != nil {
			return workers.Response{}, err
		}
		if r.shown.Len() > 0 || len(r.opened) > 0 { // an open reasoning item can be silent for minutes
			r.outputReached(r.size)
		}
	}
	r.drain()
	return r.response()
}

func (r *responsesReply) add(payload []byte) error {
	var e responsesEvent
	err := json.Unmarshal(payload, &e)
	if err == nil && e.Object == "response" {
		e.Type = sdk.ResponseStreamEventCompleted
		e.Error = "" // the response has it
		err = json.Unmarshal(payload, &e.Response)
	}
	switch {
	case e.Error != "", e.Type == sdk.ResponseStreamEventError, e.Object == "error", err != nil && payload[0] == '[':
		return r.classify(http.StatusOK, nil, payload)
	case err != nil:
		return r.unreadableEvent(string(payload))
	}
	switch e.Type {
	case sdk.ResponseStreamEventCompleted, sdk.ResponseStreamEventIncomplete, sdk.ResponseStreamEventFailed:
		r.result = cmp.Or(e.Response, &responsesResult{})
		if e.Type != sdk.ResponseStreamEventCompleted || r.result.Status == "" {
			r.result.Status = sdk.ResponseStatus(strings.TrimPrefix(string(e.Type), "response."))
		}
		if len(r.result.Output) > 0 || r.result.Status == sdk.ResponseStatusCompleted {
			r.start()
		}
	default:
		// response.created does not count: it comes before the prompt is read, and before a refusal of it.
		if e.Item != nil || e.Delta != "" {
			r.start()
			r.addOutput(e)
		}
	}
	if r.size > maxReply {
		return errTooLarge
	}
	return nil
}

func (r *responsesReply) addOutput(e responsesEvent) {
	r.size += len(e.Delta)
	switch {
	case e.Type == sdk.ResponseStreamEventOutputTextDelta, e.Type == sdk.ResponseStreamEventRefusalDelta:
		if r.messageEnded {
			r.show(messageGap)
		}
		r.messageEnded = false
		r.show(string(e.Delta))
	case e.Item == nil:
	case e.Type == sdk.ResponseStreamEventOutputItemAdded && e.Item.Type == itemCall:
		r.opened = append(r.opened, workers.Call{ID: string(e.Item.CallID), Name: e.Item.Name})
		r.size += entryCost + len(e.Item.raw)
	case e.Type == sdk.ResponseStreamEventOutputItemDone:
		e.Item.index = e.Index
		if e.Item.Type == itemMessage && r.shown.Len() > 0 {
			r.messageEnded = true
		}
		r.done = append(r.done, *e.Item)
		r.size += entryCost + len(e.Item.raw)
	}
}

func (r *responsesReply) show(text string) {
	r.shown.WriteString(text)
	r.stream(text)
}
