package repair

import (
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// This file recognises the calls that cannot be read, so that the model is asked for them again.

// nameReach is how far after a call's first marker the tool's name may stand.
const nameReach = 400

var (
	// callMarker matches a marker that speaks of a call, as those of channels and turns do not.
	callMarker = text.Regexp(`(?i)[<\[][^<>\n]*(?:tool|function|invoke)|to=\w+\.`)
	// markupWord matches what stands between the punctuation of markup.
	markupWord = text.Regexp(`functions\.[\w-]+|[\w.\s-]+`)
	// onlyTokens matches special tokens, of which the last may be cut short.
	onlyTokens = text.Regexp(`^(?:</?[|｜‖][^<>\n]*>?\s*)+$`)
	// labelledName matches a name that opens a tag or is labelled as a tool's, and quotedArgument a key with a text as its value.
	labelledName   = text.Regexp(`(?:^<|[{\[][^{\[]*\b(?:name|tool)"?\s*:\s*"?)([\w.]+)`)
	quotedArgument = text.Regexp(`(\w+)"?\s*[:=]\s*"`)
	// callNotation matches a line that begins with a name, and then a first argument by its name: read(path="a"),
	// print(api.read(path="a")), read {"path": "a"}, or the two under labels such as Action and Input.
	callNotation = text.Regexp(`(?m)^[ \t\[]*(?:(?i:tool call|calling tool|\w+)(?:\(|: ?))?([\w.]+)(?::\d+)?\s*(?:[\w ]+:\s*)?[({]+\s*["']?(\w+)["']?\s*[:=]`)
)

// isStray reports whether markers that stand between before and after were meant as a call, and are not words of a sentence.
func isStray(before, markers, after string) bool {
	if !callMarker().MatchString(markers) {
		return false
	}
	if strings.HasPrefix(markers, "to=") { // which follows the name of a channel
		return endsInMarkup(after)
	}
	amidSentence := strings.HasSuffix(before, " ") && !endsSentence(before)
	goesOn := after != "" && sentenceGoesOn().MatchString(after)
	return !amidSentence && (!goesOn || endsInMarkup(after))
}

func endsInMarkup(s string) bool {
	s = strings.TrimRight(s, space)
	return strings.TrimRight(s, ">]}") != s
}

// strayCall returns a refused call if stray, the end of reply, names an offered tool or is made with special tokens. Otherwise it is nil.
func strayCall(reply, stray string, tools []workers.ToolSpec) []workers.Call {
	if stray == "" {
		return nil
	}
	start := strings.LastIndexAny(reply[:len(reply)-len(stray)], space) + 1 // a server may have eaten the markers before the name
	near := reply[start:min(len(reply), len(reply)-len(stray)+nameReach)]
	for _, word := range markupWord().FindAllString(near, -1) {
		if tool, offered := findTool(tools, strings.TrimSpace(word)); offered {
			return []workers.Call{{Name: tool.Name, Malformed: unreadAdvice}}
		}
	}
	if onlyTokens().MatchString(stray) || hasPrefix(stray, "<|", "<｜") && endsInMarkup(stray) {
		return []workers.Call{{Malformed: unreadAdvice}}
	}
	return nil
}

// unreadCall returns a refused call for a block that ends with one in a notation which is not read, or nil.
// Code must also begin with it, or it is a program that has a function of that name.
func unreadCall(block string, isCode bool, tools []workers.ToolSpec) []workers.Call {
	if strings.TrimRight(block, ")]}>") == block {
		return nil
	}
	r := newCallReader(block, tools)
	for _, match := range callNotation().FindAllStringSubmatch(block, -1) {
		if (!isCode || strings.HasPrefix(block, match[0])) && r.takes(match[1], match[2]) {
			tool, _ := findTool(tools, match[1])
			return []workers.Call{{Name: tool.Name, Malformed: unreadAdvice}}
		}
	}
	line := block[strings.LastIndex(block, "\n")+1:]
	if isCode || hasPrefix(line, ">", "    ", "\t") {
		return nil
	}
	return r.namedWithArgument(line)
}

// namedWithArgument returns a refused call if line is markup in which a tool's name is soon followed by one of its arguments, or nil.
func (r *callReader) namedWithArgument(line string) []workers.Call {
	line = line[:min(len(line), nameReach)]
	match := labelledName().FindStringSubmatch(line)
	if match == nil {
		return nil
	}
	for _, key := range quotedArgument().FindAllStringSubmatch(line, -1) {
		if r.takes(match[1], key[1]) {
			return []workers.Call{{Name: match[1], Malformed: unreadAdvice}}
		}
	}
	return nil
}
