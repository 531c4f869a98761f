package repair

import (
	"encoding/json"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const thinkOpen, thinkClose = "<think>", "</think>"

// These match the marks around thinking in every template. For gpt-oss, the final channel ends it.
var (
	thinkingStart = text.Regexp(`^\s*(?:<(?:\w+:)?think(?:ing)?>|\[THINK\])`)
	thinkingEnd   = text.Regexp(`</(?:\w+:)?think(?:ing)?>|\[/THINK\]|<\|channel\|>final<\|message\|>`)
)

// dropThinking removes the thinking that a server left at the start of a reply.
func dropThinking(reply string, tools []workers.ToolSpec, cut bool) string {
	inside := reply[len(thinkingStart().FindString(reply)):]
	opened := inside != reply
	end := thinkingEnd().FindString(inside)
	thought, answer, _ := strings.Cut(inside, end)
	closed := end != ""
	switch {
	case closed && (opened || endsThinking(thought, answer, tools)):
		return strings.TrimLeft(answer, space)
	case opened && cut:
		return ""
	case opened:
		// The model finished without closing the tag, so its answer is in there.
		return strings.TrimLeft(inside, space)
	}
	return reply
}

// sentenceGoesOn matches what follows a tag that is a word of a sentence.
var sentenceGoesOn = text.Regexp(`^(?:["'),.:;*_/|\]-]| \p{Ll}|$)`)

func endsSentence(s string) bool {
	s = strings.TrimRight(s, " \t")
	return s == "" || strings.TrimRight(s, "\n.:!?。") != s
}

// endsThinking tells a closing tag whose opening one was in the prompt from one that the
// model only mentions: in a sentence, in code, or in the arguments of a call.
func endsThinking(before, after string, tools []workers.ToolSpec) bool {
	inSentence := strings.TrimRight(before, ` "'(*_[/|`) != before && !endsSentence(before)
	calls := callsInProse(before+thinkClose, tools).calls
	inCall := len(calls) > 0 && calls[len(calls)-1].Malformed != ""
	return !inSentence && !inCode(before, after) && !inCall && !strings.Contains(before, "<think")
}

// inCode reports whether the place between before and after is in code, in a string or in JSON.
func inCode(before, after string) bool {
	line := before[strings.LastIndex(before, "\n")+1:]
	restOfLine, _, _ := strings.Cut(after, "\n")
	opened := func(quote string) bool { return strings.Count(line, quote)%2 == 1 }
	inString := opened(`"`) && strings.Count(restOfLine, `"`)%2 == 1 || opened("'") && strings.HasPrefix(after, "'")
	return strings.Count(before, "```")%2 == 1 || opened("`") || inString || json.Valid([]byte(before+thinkClose+after))
}

// thinkFilter keeps a leading think block out of streamed text, however its tags are split.
type thinkFilter struct {
	emit func(string)
	// held may be the start of the tag that comes next.
	held     string
	thinking bool // inside the think block
	passing  bool // past the point where one could begin
}

func (f *thinkFilter) write(fragment string) {
	if f.passing {
		f.emit(fragment)
		return
	}
	f.held += fragment
	for {
		if f.thinking {
			_, answer, closed := strings.Cut(f.held, thinkClose)
			if !closed {
				f.held = f.held[max(0, len(f.held)-len(thinkClose)):]
				return
			}
			f.held = answer
		}
		f.held, f.thinking = strings.CutPrefix(strings.TrimLeft(f.held, space), thinkOpen)
		if !f.thinking {
			break
		}
	}
	if !strings.HasPrefix(thinkOpen, f.held) {
		f.flush()
	}
}

// flush passes on what is held, unless it is thinking.
func (f *thinkFilter) flush() {
	if f.held != "" && !f.thinking {
		f.emit(f.held)
	}
	f.held = ""
	f.passing = true
}
