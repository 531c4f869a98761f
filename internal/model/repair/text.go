package repair

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// The refusals of a call that was left in the text, and that cannot be run as it stands.
const (
	doubtfulAdvice = "your reply has this call in its text, where it may be an example, so it was not run. If you meant it, make it a real tool call. " +
		"If not, give your answer again, with the example in a code block and a sentence after it."
	unreadAdvice = "your reply has this call in its text, so it was not run. Make it a real tool call. " +
		"If it is only an example, give your answer again, with a sentence after the example."
)

// textCalls finds the calls that are written in a reply, and returns the prose around them.
// Calls in quotations, in mid-sentence, or in code that more prose follows are examples. One that may be an
// example is refused, unless the model insists, having had that refusal just before.
func textCalls(reply string, tools []workers.ToolSpec, insists bool) (string, []workers.Call) {
	if calls := onlyCalls(unfence(reply), tools); calls != nil {
		return "", calls
	}
	prose, calls, doubtful := callsInProse(reply, tools)
	if calls != nil {
		return prose, calls
	}
	if doubtful == nil {
		doubtful = onlyCalls(lastBlock(reply), tools)
	}
	if doubtful == nil {
		return reply, unreadCall(lastBlock(reply), tools)
	}
	if !insists {
		for i := range doubtful {
			doubtful[i].Malformed = doubtfulAdvice
		}
	}
	return reply, doubtful
}

// insists reports whether the model's latest reply was refused for a call that may have been an example.
func insists(history []workers.Message) bool {
	for _, m := range slices.Backward(history) {
		if m.Role == workers.RoleAssistant {
			return len(m.Calls) > 0 && m.Calls[0].Malformed == doubtfulAdvice
		}
	}
	return false
}

// onlyCalls returns the calls of a text that is nothing else.
func onlyCalls(source string, tools []workers.ToolSpec) []workers.Call {
	var calls []workers.Call
	r := callReader{scanner: scanner{rest: source}, tools: tools}
	for !r.atEnd() {
		r.skipSpace()
		found, _ := r.calls()
		if found == nil {
			return nil
		}
		calls = append(calls, found...)
	}
	return calls
}

// callsInProse returns the calls that end a line outside code and quotations, and the rest of the reply.
// Those without a template's markup are doubtful if prose follows them.
func callsInProse(reply string, tools []workers.ToolSpec) (_ string, calls, doubtful []workers.Call) {
	var (
		prose    strings.Builder
		unmarked []workers.Call // since the last prose
		marks    = markdown{lineStart: true}
	)
	addProse := func(s string) {
		prose.WriteString(s)
		if strings.Trim(s, space) != "" {
			doubtful = append(doubtful, unmarked...)
			unmarked = nil
		}
	}
	r := callReader{scanner: scanner{rest: reply}, tools: tools}
	for r.rest != "" {
		from := r.rest
		if marks.quoting() || !r.startsCall() {
			n := marks.step(from)
			addProse(from[:n])
			r.rest = from[n:]
			continue
		}
		found, marked := r.calls()
		switch {
		case found == nil || !r.endsLine():
			addProse(from[:len(from)-len(r.rest)])
		case marked:
			calls = slices.Concat(calls, unmarked, found)
			unmarked = nil
		default:
			unmarked = append(unmarked, found...)
		}
	}
	if calls == nil && doubtful != nil {
		return reply, nil, append(doubtful, unmarked...)
	}
	return strings.TrimSpace(prose.String()), append(calls, unmarked...), nil
}

// lastBlock returns the code block that ends a reply, or else its last paragraph.
func lastBlock(reply string) string {
	reply = strings.TrimRight(reply, space)
	if before, closed := strings.CutSuffix(reply, "```"); closed {
		start := strings.LastIndex("\n"+before, "\n```")
		return unfence(reply[max(start, 0):])
	}
	return reply[strings.LastIndex(reply, "\n\n")+1:]
}

// callNotation matches a line that begins with a name, and then a first argument by its name: read(path="a"),
// print(api.read(path="a")), read {"path": "a"}, or the two under labels such as Action and Input.
var callNotation = text.Regexp(`(?m)^[ \t\[]*(?:\w+(?:\(|: ?))?([\w.]+)\s*(?:[\w ]+:\s*)?[({]+\s*["']?(\w+)["']?\s*[:=]`)

// unreadCall returns a refused call for a block that ends with one in a notation which is not read, or nil.
func unreadCall(block string, tools []workers.ToolSpec) []workers.Call {
	if strings.TrimRight(block, ")]}") == block {
		return nil
	}
	for _, match := range callNotation().FindAllStringSubmatch(block, -1) {
		tool, offered := findTool(tools, match[1])
		if offered && hasArgument(tool, match[2]) {
			return []workers.Call{{Name: tool.Name, Malformed: unreadAdvice}}
		}
	}
	return nil
}
