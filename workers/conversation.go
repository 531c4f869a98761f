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
	// instructions are the [Result.Instructions] so far.
	instructions []string

	// serverTokens is the server's count for the last request, and sentSize the size of its messages.
	serverTokens, sentSize int
	// compacted says that the history no longer begins with that request's messages.
	compacted bool

	// reply is the latest reply, until a user message follows it.
	reply *Message
	// started and results say what became of its calls, by their IDs.
	started map[string]bool
	results map[string]Message

	currentRun
}

// currentRun is the part of a conversation since its latest prompt.
type currentRun struct {
	prompt string
	start  int // the prompt's index in messages
	turns  int // the replies, apart from those to asides
	// One of answer and stopReason is set once the run has ended.
	answer, stopReason string
	// openAside is the question that awaits its reply, and asides holds the replies to earlier ones.
	openAside string
	asides    map[string]string
}

// Started reports whether the conversation has had a prompt.
func (c *Conversation) Started() bool { return len(c.messages) > 1 || c.prompt != "" }

// Apply updates c with one event.
func (c *Conversation) Apply(e Event) {
	switch {
	case e.Call != nil && c.reply != nil:
		c.started[e.Call.ID] = true
	case e.Compaction != nil:
		c.messages = slices.Concat(c.system(), e.Compaction.Messages)
		c.size = sumTokens(c.messages)
		c.compacted = true
		c.start = 0
	case e.Message != nil:
		c.addMessage(e)
	}
}

func (c *Conversation) addMessage(e Event) {
	m := *e.Message
	switch m.Role {
	case RoleSystem:
		*c = Conversation{}
		c.append(m)
	case RoleUser:
		c.addUserMessage(m, e.Why, e.Reason)
	case RoleAssistant:
		c.addReply(m, e.Usage)
	default:
		c.addResult(m)
	}
}

func (c *Conversation) addUserMessage(m Message, why Why, reason string) {
	c.reply = nil
	c.openAside = ""
	switch why {
	case WhyNudge: // the run goes on
	case WhyStop:
		c.stopReason = reason
		c.openAside = m.Text
	case WhyAside:
		c.openAside = m.Text
	default:
		c.currentRun = currentRun{prompt: m.Text, start: len(c.messages)}
	}
	c.append(m)
}

func (c *Conversation) addReply(m Message, usage *Usage) {
	if usage != nil && usage.InputTokens > 0 && !usage.Estimated {
		c.serverTokens = usage.InputTokens
		c.sentSize = c.size
		c.compacted = false
	}
	c.reply = &m
	c.started = map[string]bool{}
	c.results = map[string]Message{}
	c.append(m)

	text := strings.TrimSpace(m.Text)
	if c.openAside != "" {
		if c.asides == nil {
			c.asides = map[string]string{}
		}
		c.asides[c.openAside] = text
		c.openAside = ""
		return
	}
	c.turns++
	if len(m.Calls) == 0 && !m.Cut {
		c.answer = text
	}
}

// addResult holds results back until every call has one, and then appends them in the order of the calls.
func (c *Conversation) addResult(m Message) {
	if !c.awaits(m.CallID) {
		return
	}
	c.results[m.CallID] = m
	if m.Keep && !slices.Contains(c.kept, m.Text) {
		c.kept = append(c.kept, m.Text)
	}
	if m.Instructions != "" {
		c.instructions = append(c.instructions, m.Instructions)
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

func (c *Conversation) append(m Message) {
	c.messages = append(c.messages, m)
	c.size += m.Tokens()
}

// awaits reports whether the latest reply has that call, and it has no result yet.
func (c *Conversation) awaits(id string) bool {
	if _, answered := c.results[id]; answered || c.reply == nil {
		return false
	}
	return slices.ContainsFunc(c.reply.Calls, func(call Call) bool { return call.ID == id })
}

// system returns the system message, if there is one.
func (c *Conversation) system() []Message { return c.messages[:c.firstPrompt()] }

// firstPrompt returns the index after the system message.
func (c *Conversation) firstPrompt() int {
	if len(c.messages) > 0 && c.messages[0].Role == RoleSystem {
		return 1
	}
	return 0
}

const (
	// minScale guards against servers that cut a prompt silently, and report what was left.
	minScale = 0.5
	// maxNewScale keeps one odd count from inflating the estimate of the messages after it.
	maxNewScale = 3
	// compactedMargin allows for a compacted history being denser than the one that the server counted.
	compactedMargin = 1.15
)

// scale returns the server's tokens for each of this package's. toolTokens is what the tools add to a request.
func (c *Conversation) scale(toolTokens int) float64 {
	if c.serverTokens == 0 {
		return 1
	}
	return max(minScale, float64(c.serverTokens)/float64(c.sentSize+toolTokens))
}

// estimate returns the input tokens of the next request. Only what the server has not counted yet is guessed.
func (c *Conversation) estimate(toolTokens int) int {
	if c.serverTokens == 0 {
		return c.size + toolTokens
	}
	scale := c.scale(toolTokens)
	if c.compacted {
		return int(float64(c.size+toolTokens) * scale * compactedMargin)
	}
	sent := float64(c.sentSize+toolTokens) * scale
	added := float64(c.size-c.sentSize) * min(max(scale, 1), maxNewScale)
	return int(sent + added)
}

// Messages returns the history, which the caller must not change. The results of a reply join it once all are in.
func (c *Conversation) Messages() []Message { return slices.Clip(c.messages) }
