package scripted

import (
	"fmt"
	"io"
	"strings"
)

// reasonedTag begins the tag in the item ids of a reply that has reasoning.
const reasonedTag = "why"

// itemStream writes the events of one response.
type itemStream struct {
	w        io.Writer
	tag      string
	sequence int
	done     []string // the finished items
}

func (s *itemStream) event(kind, format string, args ...any) {
	fmt.Fprintf(s.w, "event: %s\ndata: {\"type\":%[1]q,\"sequence_number\":%d,%s}\n\n", kind, s.sequence, fmt.Sprintf(format, args...))
	s.sequence++
}

func (s *itemStream) nextID(kind string) string {
	return fmt.Sprintf("%s_%s_%d", kind, s.tag, len(s.done))
}

// item streams the item whose fields are first added and in the end done.
// Its text goes in events named after part, which carry the fields in at.
func (s *itemStream) item(id, added, done, part, at, text string) {
	where := fmt.Sprintf(`"item_id":%q,"output_index":%d%s`, id, len(s.done), at)
	s.event("response.output_item.added", `"output_index":%d,"item":{"id":%q,%s}`, len(s.done), id, added)
	for _, piece := range fragments(text) {
		s.event("response."+part+".delta", `%s,"delta":%s`, where, quote(piece))
	}
	if part == "function_call_arguments" {
		s.event("response."+part+".done", `%s,"arguments":%s`, where, quote(text))
	} else if text != "" {
		s.event("response."+part+".done", `%s,"text":%s`, where, quote(text))
	}
	item := fmt.Sprintf(`{"id":%q,%s}`, id, done)
	s.event("response.output_item.done", `"output_index":%d,"item":%s`, len(s.done), item)
	s.done = append(s.done, item)
}

func (p responses) stream(w io.Writer, r *Request, reply Reply) {
	s := &itemStream{w: w, tag: seal(string(r.Body))}
	response := func(kind, status, more string) {
		s.event(kind, `"response":{"id":"resp_scripted","object":"response","created_at":1,"model":%s,"status":%q,"output":[%s]%s}`, quote(r.Model), status, strings.Join(s.done, ","), more)
	}
	response("response.created", "in_progress", `,"error":null,"usage":null`)
	if reply.Stall {
		return
	}
	if reply.Reasoning != "" || reply.Hidden {
		s.tag = reasonedTag + s.tag
		id, summary := s.nextID("rs"), ""
		if reply.Reasoning != "" {
			summary = fmt.Sprintf(`{"type":"summary_text","text":%s}`, quote(reply.Reasoning))
		}
		const format = `"type":"reasoning","summary":[%s],"encrypted_content":%q`
		secret := seal(r.Model, id)
		s.item(id, fmt.Sprintf(format, "", secret[:4]), fmt.Sprintf(format, summary, secret), "reasoning_summary_text", `,"summary_index":0`, reply.Reasoning)
	}
	if reply.Text != "" {
		const format = `"type":"message","role":"assistant","status":%q,"phase":%q,"content":[%s]`
		phase, part := "final_answer", fmt.Sprintf(`{"type":"output_text","annotations":[],"logprobs":[],"text":%s}`, quote(reply.Text))
		if len(reply.Calls) > 0 {
			phase = "commentary"
		}
		s.item(s.nextID("msg"), fmt.Sprintf(format, "in_progress", phase, ""), fmt.Sprintf(format, "completed", phase, part), "output_text", `,"content_index":0`, reply.Text)
	}
	for i, c := range reply.Calls {
		call := func(status, args string) string {
			return fmt.Sprintf(`"type":"function_call","status":%q,"call_id":%s,"name":%s,"arguments":%s`, status, quote(c.ID), quote(c.Name), quote(args))
		}
		status := "completed"
		if reply.Finish == "length" && i == len(reply.Calls)-1 {
			status = "incomplete"
		}
		s.item(s.nextID("fc"), call("in_progress", ""), call(status, c.Args), "function_call_arguments", "", c.Args)
	}

	usage := ""
	if u := reply.Usage; !reply.NoUsage {
		usage = fmt.Sprintf(`,"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d},"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":%d},"total_tokens":%d}`,
			u.Input, u.Cached, u.Written, u.Output, u.Output/2, u.Input+u.Output)
	}
	switch {
	case reply.Fail != "" && p.errorEvent:
		s.event("error", `"code":"server_error","message":%s,"param":null`, quote(reply.Fail))
	case reply.Fail != "":
		response("response.failed", "failed", fmt.Sprintf(`,"error":{"code":"server_error","message":%s}`, quote(reply.Fail)))
	case reply.unfinished():
	case reply.Finish == "stop" || reply.Finish == "tool_calls":
		response("response.completed", "completed", usage)
	default:
		reason := strings.Replace(reply.Finish, "length", "max_output_tokens", 1)
		response("response.incomplete", "incomplete", fmt.Sprintf(`,"incomplete_details":{"reason":%s}%s`, quote(reason), usage))
	}
}
