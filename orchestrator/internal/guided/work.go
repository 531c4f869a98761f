package guided

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	// maxWrites bounds the tries of one round at a reply that can be applied.
	maxWrites = 3
	// maxRewriteBytes is about 150 lines. Small models write whole files best, but a longer one takes minutes, and loses lines.
	maxRewriteBytes = 6000
	// newTextTokens is the room of a reply for what it adds to the files. It ends a model that repeats itself.
	newTextTokens = 1000
	// maxProblemBytes is enough of a check's output to show its first failures.
	maxProblemBytes = 1600
	// retryTemperature keeps a later try from repeating the one before. The first has none.
	retryTemperature = 0.5
	bytesPerToken    = 3
)

// A file is one that the model is shown.
type file struct{ path, content string }

// work takes the next step of a reader or a writer.
func (t *turn) work(ctx context.Context) (workers.Response, error) {
	last := t.past.last()
	faults := last.faults()
	switch {
	case last == nil:
		return t.choose(ctx)
	case last.uses("read") && t.Role == Reader:
		return t.answer(ctx)
	case last.uses("read"):
		return t.write(ctx)
	case faults == "" && !t.past.noted:
		return say(t.past.summary()), nil
	case len(t.past.writingSteps()) < maxWrites:
		return t.read(say(""), t.past.paths), nil
	case faults == "":
		return say(t.past.summary()), nil
	}
	return say(fmt.Sprintf("BLOCKED: after %d tries, the model's change still could not be applied: %s", maxWrites, faults)), nil
}

// room returns the bytes of files that one request may show. The reply needs room too.
func (t *turn) room() int { return t.task.Window / 2 * bytesPerToken }

// shown returns the files of the latest step that fit, and the text that shows them.
// That has whatever came with them, such as the instructions of a folder.
func (t *turn) shown() (files []file, listing string) {
	var parts, omitted []string
	room := t.room()
	for _, o := range t.past.last() {
		content, isFile := unfence(o.result.Text)
		switch {
		case o.result.Fault == "not_found": // it is yet to be written
		case o.result.Fault != "" || len(o.result.Text) > room || len(content) > maxWholeResult:
			omitted = append(omitted, o.path)
		case isFile:
			files = append(files, file{o.path, content})
			parts = append(parts, o.path+"\n"+o.result.Text)
			room -= len(o.result.Text)
		}
	}
	if len(omitted) > 0 {
		t.Notify("the model was not shown " + text.List(omitted) + ", which could not be read or would not fit its window")
		parts = append(parts, "These files could not be shown: "+text.List(omitted))
	}
	return files, cmp.Or(strings.Join(parts, "\n\n"), "There are no files to show.")
}

// request returns the task, with all that has been said about it since.
func (t *turn) request() string {
	return strings.Join(slices.Concat([]string{t.task.Opening}, t.past.notes), "\n\n")
}

func (t *turn) answer(ctx context.Context) (workers.Response, error) {
	_, listing := t.shown()
	question := question{prompt: "answer.md", text: listing + "\n\n" + t.request(), maxTokens: newTextTokens}
	if t.past.problem != "" {
		question.text += "\n\nYour last answer had this problem:\n" + t.past.problem
		question.temperature = retryTemperature
	}
	reply, err := t.ask(ctx, question)
	if reply.Stop == workers.StopLength {
		reply.Stop = workers.StopEnd
		reply.Message.Text += "\n(The answer was cut off at the output limit.)"
	}
	return reply, err
}

// write asks for the change, and turns it into calls. A reply without one is the agent's answer.
func (t *turn) write(ctx context.Context) (workers.Response, error) {
	files, listing := t.shown()
	q := question{prompt: "write.md", text: listing + "\n\nTask:\n" + t.request(), maxTokens: newTextTokens}
	for _, f := range files {
		if len(f.content) > maxRewriteBytes {
			q.prompt = "replace.md"
		}
		q.maxTokens += min(len(f.content), maxRewriteBytes) / bytesPerToken
	}
	if t.past.problem != "" {
		q.text += "\n\nThe files above are as you last left them, and there is a problem to fix:\n" + text.Clip(t.past.problem, maxProblemBytes)
	}
	if earlier := t.past.writingSteps(); len(earlier) > 0 && earlier[len(earlier)-1].faults() != "" {
		q.text += "\n\nPart of your last reply could not be used:\n" + text.Clip(earlier[len(earlier)-1].faults(), maxProblemBytes)
	}
	if t.past.tries > 0 || t.past.problem != "" {
		q.temperature = retryTemperature
	}

	reply, err := t.ask(ctx, q)
	if err != nil {
		return reply, err
	}
	calls := t.edits(parseBlocks(reply.Message.Text, reply.Stop == workers.StopLength), files)
	if len(calls) == 0 && reply.Stop == workers.StopLength {
		calls = []workers.Call{refuse("", "Your reply was cut off. Write only the files.")}
	}
	return t.with(reply, calls), nil
}

// maxWholeResult is the most that the loop passes on whole, at worst a token for each byte.
const maxWholeResult = 72_000
