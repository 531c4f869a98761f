package acpview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/text"
)

// These bound an update in bytes. An editor keeps all of them in memory, and may limit the length of a line.
const (
	maxTitle   = 160
	maxOutput  = 8 << 10
	maxDiffs   = 256 << 10 // of one call
	maxMessage = 256 << 10
)

const unfinished = "It was stopped before it had finished."

// A call is a tool call that the editor shows as under way.
type call struct {
	id acp.ToolCallId
	// agent and key say whose it is, and which of that agent's.
	agent string
	key   key
	// diffs are shown if it succeeds. private says that it is about a private file, so that its output is not.
	diffs   []acp.ToolCallContent
	private bool
	// asNew says that it writes a whole file whose old text is unknown, so that its diff holds only if it creates the file.
	asNew bool
}

// A key tells the open calls of an agent apart. Only a tool's call has an id.
type key struct {
	of subject
	id string
}

type subject int

const (
	ofTool subject = iota
	ofTask
	ofVerification
)

// nextID returns an id that the journal determines, so that it is the same after a load and never comes again.
func (v *View) nextID() acp.ToolCallId {
	v.shown++
	return acp.ToolCallId(fmt.Sprintf("%s-%d-%d", v.state.Run.ID, v.state.Seq, v.shown))
}

// begin shows c as under way.
func (v *View) begin(c *call, title string, kind acp.ToolKind, locations []acp.ToolCallLocation) {
	v.abandon(func(other *call) bool { return other.agent == c.agent && other.key == c.key })
	c.id = v.nextID()
	v.open = append(v.open, c)
	u := acp.StartToolCall(c.id, title, acp.WithStartKind(kind), acp.WithStartStatus(acp.ToolCallStatusInProgress))
	u.ToolCall.Locations = locations
	v.update(u)
}

// find returns an open call, or nil.
func (v *View) find(agent string, k key) *call {
	i := slices.IndexFunc(v.open, func(c *call) bool { return c.agent == agent && c.key == k })
	if i < 0 {
		return nil
	}
	return v.open[i]
}

func (v *View) end(c *call, ok bool, content []acp.ToolCallContent, more ...acp.ToolCallUpdateOpt) {
	v.open = slices.DeleteFunc(v.open, func(other *call) bool { return other == c })
	if content == nil {
		content = []acp.ToolCallContent{} // nil would leave what the call began with
	}
	more = append(more, acp.WithUpdateStatus(statusOf(ok)), acp.WithUpdateContent(content))
	v.update(acp.UpdateToolCall(c.id, more...))
}

// abandon ends the open calls that match, the latest first.
func (v *View) abandon(matches func(*call) bool) {
	for _, c := range slices.Backward(slices.Clone(v.open)) {
		if matches(c) {
			v.end(c, false, quoted(unfinished))
		}
	}
}

// report shows a call that is over already.
func (v *View) report(title string, ok bool, output string) {
	v.update(acp.StartToolCall(v.nextID(), title, acp.WithStartKind(acp.ToolKindOther), acp.WithStartStatus(statusOf(ok)), acp.WithStartContent(quoted(output))))
}

func statusOf(ok bool) acp.ToolCallStatus {
	if ok {
		return acp.ToolCallStatusCompleted
	}
	return acp.ToolCallStatusFailed
}

// quoted returns output as a code block.
func quoted(output string) []acp.ToolCallContent {
	output = text.Excerpt(text.Printable(output), maxOutput)
	if strings.TrimSpace(output) == "" {
		return nil
	}
	return []acp.ToolCallContent{acp.ToolContent(acp.TextBlock(text.Fence(output)))}
}

// markup matches what Markdown may take for more than text.
var markup = text.Regexp("[\\\\`*_\\[<&#~|$@]|://|www\\.|^[-+>]")

// inline returns s for a title. Some editors render Markdown there and some do not, so only text that needs it is quoted.
func inline(s string) string {
	s = text.Clip(text.OneLine(text.Printable(s)), maxTitle)
	if markup().MatchString(s) {
		return report.CodeSpan(s, maxTitle)
	}
	return s
}
