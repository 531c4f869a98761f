package repair

import (
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// The refusals of a call that was left in the text, and that cannot be run as it stands.
const (
	doubtfulAdvice = "your reply has this call in its text, where it may be an example, so it was not run. If you meant it, make it a real tool call. " +
		"If not, give your answer again, with the example in a code block and a sentence after it."
	unreadAdvice = "your reply has this call in its text, so it was not run. Make it a real tool call. " +
		"If it is only an example, give your answer again, with the example in a code block and a sentence after it."
)

// textCalls finds the calls that are written in a reply, and returns the prose around them.
// Calls in quotations, in mid-sentence, or in code that more prose follows are examples. One that may be an
// example is refused, unless the model has had that refusal before, and so knows how to mark an example.
func textCalls(reply string, req workers.Request) (string, []workers.Call) {
	if calls := onlyCalls(unfence(reply), req.Tools); calls != nil {
		return "", calls
	}
	found := callsInProse(reply, req.Tools)
	if req.ToolChoice == workers.ChoiceNone && !found.marked { // notes and findings quote calls, and must stay whole
		return reply, nil
	}
	if found.marked && !found.proseFollows {
		return found.prose, found.calls
	}
	block, isCode := lastBlock(reply)
	doubtful := found.calls
	if doubtful == nil {
		doubtful = onlyCalls(block, req.Tools)
	}
	if doubtful == nil {
		if calls := strayCall(reply, found.stray, req.Tools); calls != nil {
			return reply, calls
		}
		return reply, unreadCall(block, isCode, req.Tools)
	}
	if !slices.ContainsFunc(req.Messages, wasDoubted) {
		for i := range doubtful {
			doubtful[i].Malformed = doubtfulAdvice
		}
	}
	return reply, doubtful
}

// wasDoubted reports whether a reply was refused for a call that may have been an example.
func wasDoubted(m workers.Message) bool {
	return len(m.Calls) > 0 && m.Calls[0].Malformed == doubtfulAdvice
}

// onlyCalls returns the calls of a text that is nothing else.
func onlyCalls(source string, tools []workers.ToolSpec) []workers.Call {
	var calls []workers.Call
	r := newCallReader(source, tools)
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

// findings are what a reply has outside code and quotations.
type findings struct {
	// calls each end a line, and prose is the rest of the reply. marked says that some have a template's markers.
	prose  string
	calls  []workers.Call
	marked bool
	// proseFollows says that the reply goes on after the last of them.
	proseFollows bool
	// stray is the reply from the first of a call's markers that led to no call, and that is no word of a sentence.
	stray string
}

func callsInProse(reply string, tools []workers.ToolSpec) (f findings) {
	var (
		prose strings.Builder
		marks = markdown{lineStart: true}
	)
	addProse := func(s string) {
		prose.WriteString(s)
		f.proseFollows = f.proseFollows || strings.Trim(s, space) != ""
	}
	r := newCallReader(reply, tools)
	for r.rest != "" {
		from := r.rest
		if marks.quoting() || !r.startsCall() {
			n := marks.step(from)
			addProse(from[:n])
			r.rest = from[n:]
			continue
		}
		found, marked := r.calls()
		read := from[:len(from)-len(r.rest)]
		if found != nil && r.endsLine() {
			f.calls = append(f.calls, found...)
			f.marked = f.marked || marked
			f.proseFollows = false
			continue
		}
		if marked && f.stray == "" && isStray(prose.String(), read, from[len(read):]) {
			f.stray = from
		}
		addProse(read)
	}
	f.prose = strings.TrimSpace(prose.String())
	return f
}

// lastBlock returns the code block that ends a reply, or else its last paragraph.
func lastBlock(reply string) (block string, isCode bool) {
	reply = strings.TrimRight(reply, space)
	if before, closed := strings.CutSuffix(reply, "```"); closed {
		start := strings.LastIndex("\n"+before, "\n```")
		return unfence(reply[max(start, 0):]), true
	}
	return reply[strings.LastIndex(reply, "\n\n")+1:], false
}
