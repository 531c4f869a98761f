package workers

import (
	"slices"
	"strings"
)

// Event is one thing that a worker did. One of Message, Call, Compaction and Text is set.
type Event struct {
	// Message joins the conversation. Tool results are recorded as they finish,
	// but join in the order of their calls.
	Message *Message
	// Why says what a user Message is for, and Reason explains a [WhyStop].
	Why    Why
	Reason string
	// Usage is what an assistant Message or a Compaction cost.
	Usage *Usage
	// Call is about to run.
	Call *Call
	// Compaction replaces the history.
	Compaction *Compaction
	// Text is a fragment of a streaming reply. Record's error is ignored for it.
	Text string
}

// Why is the purpose of a user message. A [Conversation] takes any other value for [WhyPrompt].
type Why string

// The purposes of a user message.
const (
	WhyPrompt Why = "prompt" // begins a [Worker.Run]
	WhyNudge  Why = "nudge"  // a warning or news within one
	WhyStop   Why = "stop"   // ends one, and asks what was found
	WhyAside  Why = "aside"  // from [Worker.Ask]
)

// Conversation is what a worker's events add up to. A worker keeps its own with [Conversation.Apply],
// so one that is built from the recorded events continues exactly where they end.
// The zero value is empty.
type Conversation struct {
	messages []Message
	size     int      // of messages, by [Message.Tokens]
	kept     []string // the results that must outlive any compaction
	// reported is the server's count for the last request, whose messages had the size counted.
	// rewritten says that the history no longer begins with those.
	reported, counted int
	rewritten         bool

	// reply is the latest one until a user message follows, with what became of its calls.
	reply   *Message
	started map[string]bool
	results map[string]Message

	stretch
}

// stretch is the part of a conversation since its latest prompt.
type stretch struct {
	prompt string
	start  int // in messages
	turns  int
	// answer or stopped, its reason, is set once it has ended.
	answer, stopped string
	// asking is the aside that awaits its reply, and asides are those that have one.
	asking string
	asides map[string]string
}

// Started reports whether the conversation has had a prompt.
func (c *Conversation) Started() bool { return len(c.messages) > 1 || c.prompt != "" }

// Turns counts the replies since the latest prompt, asides left out.
func (c *Conversation) Turns() int { return c.turns }

// Apply folds one event into c.
func (c *Conversation) Apply(e Event) {
	switch m := e.Message; {
	case e.Call != nil && c.reply != nil:
		c.started[e.Call.ID] = true
	case e.Compaction != nil:
		system := c.messages[:c.firstPrompt()]
		c.messages = slices.Concat(system, e.Compaction.Messages)
		c.size, c.rewritten, c.start = sumTokens(c.messages), true, 0
	case m == nil:
	case m.Role == RoleSystem:
		*c = Conversation{}
		c.append(*m)
	case m.Role == RoleUser:
		c.hear(*m, e)
	case m.Role == RoleAssistant:
		c.say(*m, e.Usage)
	case c.awaits(m.CallID):
		c.results[m.CallID] = *m
		if m.Keep && !slices.Contains(c.kept, m.Text) {
			c.kept = append(c.kept, m.Text)
		}
		if len(c.reply.Calls) == 1 && m.Answer != "" {
			c.answer = m.Answer
		}
		if len(c.results) == len(c.reply.Calls) {
			for _, call := range c.reply.Calls {
				c.append(c.results[call.ID])
			}
		}
	}
}

func (c *Conversation) hear(m Message, e Event) {
	switch c.reply, c.asking = nil, ""; e.Why {
	case WhyNudge:
	case WhyStop:
		c.stopped, c.asking = e.Reason, m.Text
	case WhyAside:
		c.asking = m.Text
	default:
		c.stretch = stretch{prompt: m.Text, start: len(c.messages)}
	}
	c.append(m)
}

func (c *Conversation) say(m Message, usage *Usage) {
	if usage != nil && usage.InputTokens > 0 && !usage.Estimated {
		c.reported, c.counted, c.rewritten = usage.InputTokens, c.size, false
	}
	c.reply, c.started, c.results = &m, map[string]bool{}, map[string]Message{}
	c.append(m)
	text := strings.TrimSpace(m.Text)
	if c.asking != "" {
		if c.asides == nil {
			c.asides = map[string]string{}
		}
		c.asides[c.asking], c.asking = text, ""
		return
	}
	if c.turns++; len(m.Calls) == 0 && !m.Cut {
		c.answer = text
	}
}

func (c *Conversation) append(m Message) {
	c.messages, c.size = append(c.messages, m), c.size+m.Tokens()
}

// awaits reports whether the latest reply has that call, and it has no result yet.
func (c *Conversation) awaits(id string) bool {
	_, answered := c.results[id]
	return c.reply != nil && !answered && slices.ContainsFunc(c.reply.Calls, func(call Call) bool { return call.ID == id })
}

// firstPrompt returns the index after the system message.
func (c *Conversation) firstPrompt() int {
	if len(c.messages) > 0 && c.messages[0].Role == RoleSystem {
		return 1
	}
	return 0
}

// scale turns this package's counts into the server's. fixed is what a request holds besides messages.
// The floor guards against servers that cut a prompt silently, and report what was left.
func (c *Conversation) scale(fixed int) float64 {
	if c.reported == 0 {
		return 1
	}
	return max(0.5, float64(c.reported)/float64(c.counted+fixed))
}

// estimate returns the input tokens of the next request. Only what the server has not counted yet is guessed.
func (c *Conversation) estimate(fixed int) int {
	scale := c.scale(fixed)
	switch {
	case c.reported == 0:
		return c.size + fixed
	case c.rewritten:
		return int(float64(c.size+fixed) * scale * 1.15)
	}
	return int(float64(c.counted+fixed)*scale + float64(c.size-c.counted)*min(max(scale, 1), 3))
}
