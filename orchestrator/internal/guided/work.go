package guided

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	// maxAttempts bounds the tries at a reply for one file that can be applied.
	maxAttempts = 3
	// maxRewriteBytes is about 150 lines. Small models write whole files best, but a longer one takes minutes, and loses lines.
	maxRewriteBytes = 6000
	// newTextTokens is the room of a reply for what it adds to a file. It ends a model that repeats itself.
	newTextTokens = 1000
	// retryTemperature keeps a later try from repeating the one before. The first has none.
	retryTemperature = 0.5
	// maxWrittenShown is enough of the files just written for the next to agree with them.
	maxWrittenShown = 2
)

// work takes the next step of a reader or a writer.
func (t *turn) work(ctx context.Context) (workers.Response, error) {
	last := t.past.last()
	if last.kind == "" || last.kind == kindUndo {
		return t.look(ctx)
	}
	undo := t.undo()
	switch {
	case t.Role == Reader:
		return t.answer(ctx)
	case len(undo) > 0:
		return t.with(say(""), kindUndo, undo), nil
	case last.kind == kindDraft:
		return t.pick(ctx, t.view())
	case len(outcomes(t.past.steps, kindPick, kindWrite)) == 0:
		return t.begin(ctx)
	}
	path := t.past.pending()
	if path == "" {
		return say(t.past.summary()), nil
	}
	done, failed := t.past.progress(path)
	unseen := last.unseen()
	switch {
	case len(failed) == maxAttempts:
		return say(fmt.Sprintf("BLOCKED: after %d tries, the model's change still could not be applied: %s", maxAttempts, failed[maxAttempts-1].faults())), nil
	case len(unseen) > 0:
		return t.read(say(""), kindLook, unseen), nil
	}
	return t.write(ctx, path, done, failed)
}

// begin starts the writing of a round. Where the lines to change are known, the model need not look for them.
func (t *turn) begin(ctx context.Context) (workers.Response, error) {
	v := t.view()
	if marked := t.markedFiles(v); len(marked) > 0 {
		return t.read(say(""), kindPick, marked), nil
	}
	return t.draft(ctx, v)
}

func (t *turn) temperature(failedAttempts int) float64 {
	if failedAttempts > 0 || t.past.problem != "" {
		return retryTemperature
	}
	return 0
}

// replyTokens is the room of a reply that may write out so many bytes of files.
func replyTokens(bytes int) int { return newTextTokens + min(bytes, maxRewriteBytes)/bytesPerToken }

// finish ends the round at a reply that asks for no change.
func (t *turn) finish(reply workers.Response) workers.Response {
	reply.Message.Text = t.past.summary()
	reply.Stop = workers.StopEnd
	return reply
}

func (t *turn) changeSystem() string { return prompt("change.md") + "\n" + t.past.system }

func (t *turn) answer(ctx context.Context) (workers.Response, error) {
	reply, err := t.ask(ctx, question{
		system:      prompt("answer.md") + "\n" + t.past.system,
		text:        t.situation(t.view()),
		maxTokens:   newTextTokens,
		temperature: t.temperature(0),
	})
	if reply.Stop == workers.StopLength {
		reply.Stop = workers.StopEnd
		reply.Message.Text += "\n(The answer was cut off at the output limit.)"
	}
	return reply, err
}

// write takes the next step in changing one file, given its progress.
func (t *turn) write(ctx context.Context, path string, done int, failed []step) (workers.Response, error) {
	v := t.view()
	if slices.Contains(v.omitted, path) {
		return say("BLOCKED: " + path + " must change, but it could not be read or would not fit half of the model's window. For a long file, raise the model's context."), nil
	}
	old, exists := v.file(path)
	c := change{old: old, exists: exists, shown: v, written: t.written(), unwanted: t.task.Unwanted, retry: len(failed) > 0}
	chosen, choices := t.past.places(path)
	if choices == 0 {
		passages := t.passages(old)
		switch {
		case len(passages) > 0 && (old.long() || len(passages) <= maxShortPassages):
			return t.mark(path, passages), nil
		case old.long():
			return t.place(ctx, path, v, "")
		}
		return t.askFor(ctx, c, failed)
	}
	next, problem := chosen.target(old, done, t.request())
	switch {
	case problem != "" && done == 0 && choices < maxAttempts:
		return t.place(ctx, path, v, problem)
	case problem != "":
		return say("BLOCKED: " + problem), nil
	}
	c.target = &next
	c.midway = done+1 < len(chosen.Passages)
	return t.askFor(ctx, c, failed)
}

// askFor asks for the text of a change, and turns it into calls.
func (t *turn) askFor(ctx context.Context, c change, failed []step) (workers.Response, error) {
	room := len(c.old.content)
	if c.target != nil {
		room = len(c.target.section.text())
	}
	parts := []string{t.situation(c.shown)}
	if c.target != nil && c.target.isPassage() { // the file changes with each passage, so the server would read all of it each time
		parts = []string{t.situation(view{})}
	}
	for _, f := range c.written[max(0, len(c.written)-maxWrittenShown):] {
		parts = append(parts, "You have just written "+f.String())
	}
	if c.retry {
		parts = append(parts, "Your last reply could not be used: "+text.Clip(failed[len(failed)-1].faults(), MaxProblemBytes))
	}
	reply, err := t.ask(ctx, question{
		system:      t.changeSystem(),
		text:        strings.Join(append(parts, c.instruction()), "\n\n"),
		until:       c.until(),
		maxTokens:   replyTokens(room),
		temperature: t.temperature(len(failed)),
	})
	if err != nil {
		return reply, err
	}
	if t.Declines(reply.Message.Text) {
		if c.midway { // the model has not seen the passages that are to come
			return t.read(reply, kindKeep, []string{c.old.path}), nil
		}
		reply.Stop = workers.StopEnd
		return reply, nil
	}
	calls := c.calls(reply.Message.Text, reply.Stop == workers.StopLength)
	if len(calls) == 0 {
		return t.read(reply, kindKeep, []string{c.old.path}), nil
	}
	return t.with(reply, kindWrite, calls), nil
}

// written returns the whole files that the round has written.
func (t *turn) written() []file {
	var files []file
	for _, o := range outcomes(t.past.steps, kindWrite) {
		if o.result.Fault == "" && o.Content != "" {
			files = append(files, file{o.Path, o.Content})
		}
	}
	return files
}
