package adapter

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// Gemini's reasons come bare or after a word of its own, as in "content_filter: RECITATION".
var (
	brokenCallReasons = []string{"malformed_function_call", "function_call_filter", "unexpected_tool_call", "too_many_tool_calls"}
	filterReasons     = []string{"content_filter", "sensitive", "safety", "recitation", "prohibited_content", "blocklist", "spii", "refusal"}
)

// judge returns reply with its stop, or the failure that the finish reason stands for. Only a known reason is a normal end.
func (r *chatReply) judge(reply workers.Response) (workers.Response, error) {
	reason := strings.ToLower(r.finish)
	mentions := func(words []string) bool {
		both := reason + " " + strings.ToLower(r.nativeFinish)
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(both, word) })
	}
	switch {
	case mentions(brokenCallReasons):
		return workers.Response{}, r.brokenCall(strings.TrimSpace(r.finish+" "+r.nativeFinish), reply)
	case mentions(filterReasons):
		return workers.Response{}, r.filtered()
	}

	hasCalls := len(reply.Message.Calls) > 0
	switch reason {
	case "stop", "end", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed":
	case "tool_calls", "tool_call", "tool_use", "function_call":
		if !hasCalls && !r.refused {
			return workers.Response{}, r.brokenCall("it ended for a call, and had none", reply)
		}
	case "length", "max_tokens", "max_output_tokens", "model_length":
		reply.Stop = workers.StopLength
	case "model_context_window_exceeded":
		return workers.Response{}, r.classify(http.StatusOK, nil, []byte(r.finish))
	case "error", "network_error", "abort", "insufficient_system_resource":
		return workers.Response{}, r.brokeOff(r.finish)
	default:
		return workers.Response{}, r.unknownEnd(r.finish)
	}
	if r.refused && !hasCalls {
		return workers.Response{}, r.declined(reply.Message.Text)
	}
	return reply, nil
}

// failed explains an error inside the stream.
func (r *chatReply) failed(payload []byte) error {
	err := r.classify(http.StatusOK, nil, payload)
	if refusal, ok := errors.AsType[*Refusal](err); ok && len(r.calls.calls) > 0 {
		refusal.Broken = workers.Response{} // that call must not run without those before it
	}
	return err
}
