package repair

import (
	"strings"

	"github.com/muster/muster/workers"
)

// openers are how chat templates begin a call. A server that fails to parse one leaves it in the text.
var openers = []string{"<tool_call>", "<function=", "[TOOL_CALLS]", "[TOOL_REQUEST]"}

// textCalls finds the calls to offered tools that are written in text, and returns the
// prose around them. Calls in code blocks, in quotations or in mid-sentence are examples.
func textCalls(text string, tools []workers.ToolSpec) (string, []workers.Call) {
	if calls := onlyCalls(unfence(text)); allOffered(calls, tools) {
		return "", calls
	}
	var (
		prose strings.Builder
		calls []workers.Call
		marks = markdown{lineStart: true}
	)
	s := scanner{rest: text}
	for s.rest != "" {
		from := s.rest
		if marks.quoting() || !hasPrefix(from, openers...) {
			n := marks.step(from)
			prose.WriteString(from[:n])
			s.rest = from[n:]
			continue
		}
		found := s.taggedCalls()
		if allOffered(found, tools) && s.endsLine() {
			calls = append(calls, found...)
		} else {
			prose.WriteString(from[:len(from)-len(s.rest)])
		}
	}
	if calls == nil {
		return text, nil
	}
	return strings.TrimSpace(prose.String()), calls
}

func allOffered(calls []workers.Call, tools []workers.ToolSpec) bool {
	for _, c := range calls {
		if _, offered := findTool(tools, c.Name); !offered {
			return false
		}
	}
	return len(calls) > 0
}

// onlyCalls returns the calls of a text that is nothing else. There, plain JSON counts too.
func onlyCalls(text string) []workers.Call {
	var calls []workers.Call
	s := scanner{rest: text}
	for !s.atEnd() {
		var found []workers.Call
		switch {
		case s.sees(openers...):
			found = s.taggedCalls()
		case s.sees("{", "["):
			found = s.jsonCalls(false)
		}
		if found == nil {
			return nil
		}
		calls = append(calls, found...)
	}
	return calls
}

func (s *scanner) endsLine() bool {
	rest := strings.TrimLeft(s.rest, " \t\r")
	return rest == "" || rest[0] == '\n' || hasPrefix(rest, openers...) || hasPrefix(rest, "<|")
}

// taggedCalls consumes the opener that s is at, and as much of a call as follows it.
func (s *scanner) taggedCalls() []workers.Call {
	var calls []workers.Call
	closer := "</tool_call>"
	switch {
	case s.accept("[TOOL_REQUEST]"):
		calls = s.jsonCalls(true)
		closer = "[END_TOOL_REQUEST]"
	case s.accept("[TOOL_CALLS]"), s.accept("<tool_call>"), s.sees("<function="):
		calls = s.callBody()
	}
	if n := len(calls); n > 0 && calls[n-1].Malformed != "" {
		// Where a broken call ends is unknown, and what it holds must not be read as more calls.
		s.rest = ""
	}
	s.accept(closer)
	return calls
}

func (s *scanner) callBody() []workers.Call {
	if s.sees("{", "[") {
		return s.jsonCalls(true)
	}
	var calls []workers.Call
	for s.accept("<function=") {
		name := s.word()
		if !s.accept(">") {
			return nil
		}
		call := s.arguments(name)
		calls = append(calls, call)
		if call.Malformed != "" {
			break
		}
		s.accept("</function>")
	}
	if calls != nil {
		return calls
	}
	name := s.word()
	if !s.accept("[ARGS]") && !s.sees("{", "<arg_key>", "</tool_call>") {
		return nil
	}
	return []workers.Call{s.arguments(name)}
}

// jsonCalls reads {"name": …, "arguments": …} or a list of them. If no tag marks it as
// a call, an object must be readable and have just that shape, or it may be an answer in JSON.
func (s *scanner) jsonCalls(tagged bool) []workers.Call {
	v, err := s.value(0)
	if err != nil {
		if name := v.get("name"); tagged && name.is("string") {
			return []workers.Call{{Name: name.text, Malformed: advice(err)}}
		}
		return nil
	}
	s.skipExtraBraces()
	list := []*value{v}
	if v.is("array") {
		list = v.items
	}
	var calls []workers.Call
	for _, v := range list {
		if inner := v.get("function"); inner.is("object") {
			v = inner
		}
		name := v.get("name", "tool")
		args := v.get(argsKeys...)
		shapedLikeCall := args != nil && v.get("description") == nil // a tool's definition has a description
		if !name.is("string") || (!tagged && !shapedLikeCall) {
			return nil
		}
		if args == nil {
			args = without(v, name) // the arguments stand beside the name
		}
		calls = append(calls, workers.Call{Name: name.text, Args: args.encode(nil)})
	}
	return calls
}

func without(object, member *value) *value {
	rest := &value{kind: "object"}
	for i, item := range object.items {
		if item != member {
			rest.add(object.keys[i], item)
		}
	}
	return rest
}

func (s *scanner) skipExtraBraces() {
	for s.sees("}") {
		s.accept("}")
	}
}

// arguments reads what follows a call's name: a JSON object, or tags.
func (s *scanner) arguments(name string) workers.Call {
	var args *value
	var err error
	if s.sees("{") {
		args, err = s.value(0)
		s.skipExtraBraces()
	} else {
		args, err = s.taggedArgs()
	}
	if err != nil {
		return workers.Call{Name: name, Malformed: advice(err)}
	}
	return workers.Call{Name: name, Args: args.encode(nil)}
}

// taggedArgs reads every value as a string. The tool's schema gives them their types later.
func (s *scanner) taggedArgs() (*value, error) {
	args := &value{kind: "object"}
	for {
		var key, text string
		var ok bool
		switch {
		case s.accept("<parameter="):
			key = s.word()
			if s.accept(">") {
				text, ok = s.until("</parameter>")
			}
			// The template puts each tag on a line of its own.
			text = strings.TrimSuffix(strings.TrimPrefix(text, "\n"), "\n")
		case s.accept("<arg_key>"):
			key = s.word()
			if s.accept("</arg_key>") && s.accept("<arg_value>") {
				text, ok = s.until("</arg_value>")
			}
		default:
			return args, nil
		}
		if !ok {
			return nil, s.expected("a closing tag")
		}
		args.add(key, stringValue(text))
	}
}

// until consumes a value and its closing tag. Values are not escaped, so
// the tag counts only where the call's own structure follows it.
func (s *scanner) until(tag string) (string, bool) {
	from := s.rest
	for {
		_, after, found := strings.Cut(s.rest, tag)
		s.rest = after
		if !found {
			return "", false
		}
		if s.atEnd() || s.sees("<parameter=", "<arg_key>", "</function>", "</tool_call>") {
			return from[:len(from)-len(s.rest)-len(tag)], true
		}
	}
}

// markdown follows whether prose is inside code or a quotation.
type markdown struct {
	lineStart  bool
	blockQuote bool
	fence      string // that opened the code block
	span       string // that opened the inline code
}

func (m *markdown) quoting() bool { return m.blockQuote || m.fence != "" || m.span != "" }

// step takes in the start of text, and returns how many bytes that was.
func (m *markdown) step(text string) int {
	c := text[0]
	wasStart := m.lineStart
	isIndent := wasStart && (c == ' ' || c == '\t')
	m.lineStart = c == '\n' || isIndent
	switch c {
	case '\n':
		m.blockQuote = false
		m.span = ""
	case '>':
		m.blockQuote = m.blockQuote || wasStart
	case '`', '~':
		run := text[:len(text)-len(strings.TrimLeft(text, text[:1]))]
		switch {
		case m.fence != "":
			if wasStart && strings.HasPrefix(run, m.fence) {
				m.fence = ""
			}
		case len(run) >= 3 && m.span == "":
			m.fence = run
		case run == m.span:
			m.span = ""
		case c == '`' && m.span == "":
			m.span = run
		}
		return len(run)
	}
	return 1
}
