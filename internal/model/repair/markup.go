package repair

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// Every chat template writes a call in the same way: markers around the tool's name, then the arguments
// as JSON or as tags, then more markers. This file reads that shape, whatever the markers are called.

const (
	// maxMarker is the length of the longest marker that is looked for.
	maxMarker = 200

	patchTool  = "apply_patch"
	patchBegin = "*** Begin Patch"
	patchEnd   = "*** End Patch"
)

var (
	// markerPattern matches a tag, a special token, which may be cut short, or the address of a call.
	markerPattern = text.Regexp(`^(?:<[^<>\s][^<>\n]*>|<[|｜‖][^<>\s]+\s*$|\[/?[A-Z_]{4,}\]|to=[\w.-]+)`)
	// callWords tell a template's markers from those of HTML and XML.
	callWords = text.Regexp(`(?i)^(?:</?[|｜‖]|to=\w+\.\w|\W+(?:\w+:)?(?:\w+_)?(?:tool|function|invoke)s?[\W_])`)
	// givenName finds the name that a marker gives to a tool or an argument.
	givenName = text.Regexp(`(?:^to|\bname|^<\w+)=["']?([\w.-]+)`)
	// bareName matches what stands between markers, such as read, call:read or functions.read:0.
	bareName = text.Regexp(`^(?:call:)?([\w.-]+)(?::\d+)?`)
	// jsonStart matches the start of an object with a quoted key, or of a list of them.
	jsonStart = text.Regexp(`^\[?\s*\{\s*["']`)
)

// A callReader reads the calls that a server has left in a reply's text.
type callReader struct {
	scanner
	tools []workers.ToolSpec
	// arguments has those of each tool name that was asked about, since a reply may repeat a call thousands of times.
	arguments map[string][]string
}

func newCallReader(source string, tools []workers.ToolSpec) *callReader {
	return &callReader{scanner: scanner{rest: source}, tools: tools, arguments: map[string][]string{}}
}

// takes reports whether toolName means an offered tool that has the argument key.
func (r *callReader) takes(toolName, key string) bool {
	names, known := r.arguments[toolName]
	if !known {
		tool, _ := findTool(r.tools, toolName)
		names = argumentsOf(tool)
		r.arguments[toolName] = names
	}
	return slices.ContainsFunc(names, func(name string) bool { return means(key, name) })
}

func (r *callReader) offers(name string) bool {
	_, offered := findTool(r.tools, name)
	return offered
}

// marker returns the marker that comes next, after any white space, or "".
func (r *callReader) marker() string {
	ahead := r.ahead()
	if !hasPrefix(ahead, "<", "[", "to=") {
		return ""
	}
	return markerPattern().FindString(ahead)
}

func (r *callReader) ahead() string {
	rest := strings.TrimLeft(r.rest, space)
	return rest[:min(len(rest), maxMarker)]
}

// tagName returns the name of an opening or closing tag. It may hold a space, as in <｜DSML｜ parameter name="a">.
func tagName(marker string) string {
	name, _, hasValue := strings.Cut(strings.Trim(marker, "</>"), "=")
	if attribute := strings.LastIndex(name, " "); hasValue && attribute >= 0 {
		return name[:attribute]
	}
	return name
}

// ofCall reports whether a marker belongs to the frame of a call, which may be a tag with the tool's own name.
func (r *callReader) ofCall(marker string) bool {
	return marker != "" && (callWords().MatchString(marker) || r.offers(tagName(marker)))
}

func closes(marker string) bool { return hasPrefix(marker, "</", "[/") }

// closesFrame reports whether a marker ends a call, and not only the tool's name.
func closesFrame(marker string) bool {
	return closes(marker) && callWords().MatchString(marker) && !strings.Contains(marker, "name")
}

// startsCall reports whether a call may begin at the very next byte.
func (r *callReader) startsCall() bool {
	if !hasPrefix(r.rest, "<", "[", "{", "to=", patchBegin) {
		return false
	}
	return r.startsPatch() || r.ofCall(r.marker()) || jsonStart().MatchString(r.ahead())
}

func (r *callReader) startsPatch() bool {
	return r.sees(patchBegin) && (r.offers("edit") || r.offers(patchTool))
}

func (r *callReader) endsLine() bool {
	r.rest = strings.TrimLeft(r.rest, " \t\r")
	return r.rest == "" || r.rest[0] == '\n' || r.startsCall()
}

// calls consumes as much of a call, or of a JSON list of calls, as comes next. marked says that it has a template's markers.
func (r *callReader) calls() (calls []workers.Call, marked bool) {
	switch {
	case r.startsPatch():
		calls = r.patch()
	case r.ofCall(r.marker()):
		calls = r.markedCalls()
		marked = true
	case r.sees("{", "["):
		calls = r.bareCalls()
	}
	if n := len(calls); n > 0 && calls[n-1].Malformed != "" {
		r.rest = "" // where a broken call ends is unknown, and what it holds must not be read as more calls
	}
	return calls, marked
}

func (r *callReader) patch() []workers.Call {
	from := r.rest
	r.accept(patchBegin)
	if !r.sees("*** ") {
		return nil
	}
	body, rest, closed := strings.Cut(from, "\n"+patchEnd)
	if !closed {
		return []workers.Call{{Name: patchTool, Malformed: advice(errCut)}}
	}
	r.rest = rest
	return []workers.Call{{Name: patchTool, Args: patchArgs(body + "\n" + patchEnd)}}
}

func patchArgs(patch string) []byte {
	args := &value{kind: "object"}
	args.add("patch", stringValue(patch))
	return args.encode(nil)
}

// bareCalls reads JSON that no marker calls a call. It may be an answer, so it must have just the shape of a call to an offered tool.
func (r *callReader) bareCalls() []workers.Call {
	from := r.rest
	v, err := r.value(0)
	if err != nil {
		read := from[:len(from)-len(r.rest)]
		name := v.get("name")
		if name.is("string") && r.offers(name.text) && strings.Contains(read, `"arguments"`) {
			return []workers.Call{{Name: name.text, Malformed: advice(err)}}
		}
		return nil
	}
	r.skipExtraBraces()
	calls := jsonCalls(v, false)
	if slices.ContainsFunc(calls, func(c workers.Call) bool { return !r.fits(c) }) {
		return nil
	}
	return calls
}

// fits tells a call from data that has a name and parameters too. It has an argument of an offered tool, or else its very name.
func (r *callReader) fits(call workers.Call) bool {
	tool, offered := findTool(r.tools, call.Name)
	args, err := parseArgs(string(call.Args))
	if err == nil && args.is("string") {
		args, err = parseArgs(args.text)
	}
	if !offered || err != nil || !args.is("object") {
		return false
	}
	return tool.Name == call.Name || slices.ContainsFunc(args.keys, func(key string) bool { return r.takes(call.Name, key) })
}

// jsonCalls reads {"name": …, "arguments": …} or a list of them. With marked, the arguments may also stand beside the name.
func jsonCalls(v *value, marked bool) []workers.Call {
	list := []*value{v}
	if wrapped := v.get("tool_calls", "tool_uses"); wrapped != nil {
		v = wrapped
	}
	if v.is("array") {
		list = v.items
	}
	var calls []workers.Call
	for _, v := range list {
		if inner := v.get("function"); inner.is("object") {
			v = inner
		}
		name := v.get("name", "tool", "tool_name", "function", "recipient_name")
		args := v.get(argsKeys...)
		shapedLikeCall := args != nil && v.get("description") == nil // a tool's definition has a description
		if !name.is("string") || (!marked && !shapedLikeCall) {
			return nil
		}
		if args == nil {
			args = without(v, name)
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

// markedCalls reads from a call's first marker to its last.
func (r *callReader) markedCalls() []workers.Call {
	name := r.head()
	fenced := r.accept("```json")
	var calls []workers.Call
	switch {
	case r.startsPatch():
		calls = r.patch()
	case r.sees("{") || jsonStart().MatchString(r.ahead()):
		calls = r.jsonBody(name)
	case name == "":
	case r.argument(name) != "":
		args, err := r.taggedArgs(name)
		calls = []workers.Call{newCall(name, args, err)}
	case r.offers(name) && closesFrame(r.marker()):
		calls = []workers.Call{{Name: name}}
	}
	if fenced {
		r.accept("```")
	}
	for r.endsCall(r.marker()) {
		r.accept(r.marker())
	}
	return calls
}

func newCall(name string, args *value, err error) workers.Call {
	if err != nil {
		return workers.Call{Name: name, Malformed: advice(err)}
	}
	return workers.Call{Name: name, Args: args.encode(nil)}
}

// endsCall reports whether a marker belongs to the call before it. A special token does, unless it begins the next.
func (r *callReader) endsCall(marker string) bool {
	if !r.ofCall(marker) {
		return false
	}
	lower := strings.ToLower(marker)
	return closes(marker) || strings.Contains(lower, "end") || lower == "<|call|>" || lower == "<tool_call|>"
}

// head consumes the markers before a call's arguments, and a word after each. It returns the tool that they name, or "".
func (r *callReader) head() (name string) {
	for {
		marker := r.marker()
		if marker == "" || name != "" && (closes(marker) || r.argument(name) != "") {
			return name
		}
		r.accept(marker)
		if given := givenName().FindStringSubmatch(marker); given != nil {
			name = given[1]
		} else if r.offers(tagName(marker)) && !closes(marker) {
			name = tagName(marker)
		}
		word := bareName().FindStringSubmatch(r.ahead())
		if word != nil && r.marker() == "" {
			r.accept(word[0])
			if r.offers(word[1]) || strings.HasPrefix(word[1], "functions.") {
				name = word[1]
			}
		}
	}
}

// jsonBody reads the arguments of the named tool, or a whole call if the markers gave no name.
func (r *callReader) jsonBody(name string) []workers.Call {
	v, err := r.value(0)
	r.skipExtraBraces()
	if name != "" {
		return []workers.Call{newCall(name, v, err)}
	}
	if err == nil {
		return jsonCalls(v, true)
	}
	if inside := v.get("name"); inside.is("string") {
		return []workers.Call{newCall(inside.text, nil, err)}
	}
	return nil
}

// argument returns the name in the next marker, if that opens an argument of the tool, or "".
func (r *callReader) argument(toolName string) string {
	marker := r.marker()
	tag := tagName(marker)
	if !strings.HasPrefix(marker, "<") || closes(marker) {
		return ""
	}
	if given := givenName().FindStringSubmatch(marker); given != nil && strings.Contains(tag, "param") {
		return given[1]
	}
	if tag == keyTag || r.takes(toolName, tag) {
		return tag
	}
	return ""
}

// keyTag holds an argument's name, where the next tag holds its value.
const keyTag = "arg_key"

// taggedArgs reads every value as a string. The tool's schema gives them their types later.
func (r *callReader) taggedArgs(toolName string) (*value, error) {
	args := &value{kind: "object"}
	for {
		key := r.argument(toolName)
		if key == "" {
			return args, r.checkEnd()
		}
		if key == keyTag {
			r.accept(r.marker())
			key = r.word()
			r.accept("</" + keyTag + ">")
		}
		opener := r.marker()
		r.accept(opener)
		content, closed := r.until("</"+tagName(opener)+">", toolName)
		if !closed {
			return nil, r.expected("a closing tag")
		}
		if !strings.Contains(opener, `"`) && tagName(opener) != "arg_value" { // these templates put each tag on a line of its own
			content = strings.TrimSuffix(strings.TrimPrefix(content, "\n"), "\n")
		}
		args.add(key, stringValue(content))
	}
}

// checkEnd refuses a call whose arguments go on with a tag that the tool does not have.
func (r *callReader) checkEnd() error {
	if marker := r.marker(); marker != "" && !r.ofCall(marker) {
		return r.expected("an argument of the tool")
	}
	return nil
}

// until consumes a value and its closing tag. Values are not escaped, so
// the tag counts only where the call's own structure follows it.
func (r *callReader) until(tag, toolName string) (string, bool) {
	from := r.rest
	for {
		_, after, found := strings.Cut(r.rest, tag)
		r.rest = after
		if !found {
			return "", false
		}
		if r.atEnd() || r.argument(toolName) != "" || r.ofCall(r.marker()) {
			return from[:len(from)-len(r.rest)-len(tag)], true
		}
	}
}
