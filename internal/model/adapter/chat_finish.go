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
	// Servers have many words for a normal end, so it is the others that are listed.
	lengthReasons = []string{"length", "max_", "token_limit"}
	outageReasons = []string{"error", "abort", "insufficient_system_resource", "timeout", "cancel", "fail"}
	earlyReasons  = []string{"other", "language", "malformed", "missing", "incomplete", "interrupt"}
	callReasons   = []string{"tool", "function"}
)

// judge returns reply with its stop, or the failure that the finish reason stands for.
func (r *chatReply) judge(reply workers.Response) (workers.Response, error) {
	reason := strings.ToLower(r.finish)
	both := reason + " " + strings.ToLower(r.nativeFinish)
	hasCalls := len(reply.Message.Calls) > 0
	switch {
	case mentions(both, brokenCallReasons):
		return workers.Response{}, r.brokenCall(strings.TrimSpace(r.finish+" "+r.nativeFinish), reply)
	case mentions(both, filterReasons):
		return workers.Response{}, r.filtered()
	case reason == "model_context_window_exceeded":
		return workers.Response{}, r.classify(http.StatusOK, nil, []byte(r.finish))
	case mentions(reason, lengthReasons):
		reply.Stop = workers.StopLength
	case mentions(reason, outageReasons):
		return workers.Response{}, r.brokeOff(r.finish)
	case mentions(reason, earlyReasons):
		return workers.Response{}, r.endedEarly(r.finish)
	case mentions(reason, callReasons) && !hasCalls && !r.refused && len(r.req.Tools) > 0:
		return workers.Response{}, r.brokenCall("it ended for a call, and had none", reply)
	}
	if r.refused && !hasCalls {
		return workers.Response{}, r.declined(reply.Message.Text)
	}
	return reply, nil
}

func mentions(reason string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(reason, word) })
}

// failed explains an error inside the stream.
func (r *chatReply) failed(payload []byte) error {
	err := r.classify(http.StatusOK, nil, payload)
	if refusal, ok := errors.AsType[*Refusal](err); ok && len(r.calls.calls) > 0 {
		refusal.Broken = workers.Response{} // that call must not run without those before it
	}
	return err
}
