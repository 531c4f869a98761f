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

// outputItem is one item of a response. Its fields hold JSON members, without the braces around them.
type outputItem struct {
	id string
	// added and done are its members at its start and at its end.
	added, done string
	// text is streamed in events that are named after part, and that carry the members in partIndex.
	text, part, partIndex string
}

func (s *itemStream) item(it outputItem) {
	index := len(s.done)
	where := fmt.Sprintf(`"item_id":%q,"output_index":%d%s`, it.id, index, it.partIndex)
	s.event("response.output_item.added", `"output_index":%d,"item":{"id":%q,%s}`, index, it.id, it.added)
	for _, piece := range fragments(it.text) {
		s.event("response."+it.part+".delta", `%s,"delta":%s`, where, quote(piece))
	}
	if it.part == "function_call_arguments" {
		s.event("response."+it.part+".done", `%s,"arguments":%s`, where, quote(it.text))
	} else if it.text != "" {
		s.event("response."+it.part+".done", `%s,"text":%s`, where, quote(it.text))
	}
	finished := fmt.Sprintf(`{"id":%q,%s}`, it.id, it.done)
	s.event("response.output_item.done", `"output_index":%d,"item":%s`, index, finished)
	s.done = append(s.done, finished)
}

func (s *itemStream) reasoning(model, text string) {
	const format = `"type":"reasoning","summary":[%s],"encrypted_content":%q`
	summary := ""
	if text != "" {
		summary = fmt.Sprintf(`{"type":"summary_text","text":%s}`, quote(text))
	}
	id := s.nextID("rs")
	encrypted := sign(model, id)
	s.item(outputItem{
		id:        id,
		added:     fmt.Sprintf(format, "", encrypted[:4]), // only the finished item has all of it
		done:      fmt.Sprintf(format, summary, encrypted),
		text:      text,
		part:      "reasoning_summary_text",
		partIndex: `,"summary_index":0`,
	})
}

func (s *itemStream) message(reply Reply) {
	const format = `"type":"message","role":"assistant","status":%q,"phase":%q,"content":[%s]`
	phase := "final_answer"
	if len(reply.Calls) > 0 {
		phase = "commentary"
	}
	part := fmt.Sprintf(`{"type":"output_text","annotations":[],"logprobs":[],"text":%s}`, quote(reply.Text))
	s.item(outputItem{
		id:        s.nextID("msg"),
		added:     fmt.Sprintf(format, "in_progress", phase, ""),
		done:      fmt.Sprintf(format, "completed", phase, part),
		text:      reply.Text,
		part:      "output_text",
		partIndex: `,"content_index":0`,
	})
}

func (s *itemStream) call(c Call, finalStatus string) {
	const format = `"type":"function_call","status":%q,"call_id":%s,"name":%s,"arguments":%s`
	s.item(outputItem{
		id:    s.nextID("fc"),
		added: fmt.Sprintf(format, "in_progress", quote(c.ID), quote(c.Name), quote("")),
		done:  fmt.Sprintf(format, finalStatus, quote(c.ID), quote(c.Name), quote(c.Args)),
		text:  c.Args,
		part:  "function_call_arguments",
	})
}

func (p responses) stream(w io.Writer, r *Request, reply Reply) {
	s := &itemStream{w: w, tag: sign(string(r.Body))}
	response := func(kind, status, more string) {
		s.event(kind, `"response":{"id":"resp_scripted","object":"response","created_at":1,"model":%s,"status":%q,%s"output":[%s]%s}`,
			quote(r.Model), status, reply.tierField(), strings.Join(s.done, ","), more)
	}
	response("response.created", "in_progress", `,"error":null,"usage":null`)
	if reply.Stall {
		return
	}
	if reply.Reasoning != "" || reply.Hidden {
		s.tag = reasonedTag + s.tag
		s.reasoning(r.Model, reply.Reasoning)
	}
	if reply.Text != "" {
		s.message(reply)
	}
	for i, c := range reply.Calls {
		status := "completed"
		if reply.Finish == "length" && i == len(reply.Calls)-1 {
			status = "incomplete"
		}
		s.call(c, status)
	}

	switch {
	case reply.Fail != "" && p.errorEvent:
		s.event("error", `"code":"server_error","message":%s,"param":null`, quote(reply.Fail))
	case reply.Fail != "":
		response("response.failed", "failed", fmt.Sprintf(`,"error":{"code":"server_error","message":%s}`, quote(reply.Fail)))
	case reply.unfinished():
	case reply.Finish == "stop" || reply.Finish == "tool_calls":
		response("response.completed", "completed", responseUsage(reply))
	default:
		reason := strings.Replace(reply.Finish, "length", "max_output_tokens", 1)
		response("response.incomplete", "incomplete", fmt.Sprintf(`,"incomplete_details":{"reason":%s}%s`, quote(reason), responseUsage(reply)))
	}
}

func responseUsage(reply Reply) string {
	if reply.NoUsage {
		return ""
	}
	const format = `,"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d},` +
		`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":%d},"total_tokens":%d}`
	u := reply.Usage
	return fmt.Sprintf(format, u.Input, u.Cached, u.Written, u.Output, u.Output/2, u.Input+u.Output)
}
