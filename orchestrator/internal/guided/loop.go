package guided

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

const (
	// A reply loops once it ends in minRounds copies of one stretch, which together have minLoopBytes.
	minRounds    = 8
	minLoopBytes = 600
	// maxRoundBytes is the longest stretch that is looked for.
	maxRoundBytes = 400
)

var errLoop = errors.New("the reply repeats itself")

// generate makes a request, and cuts off a reply that loops, which would otherwise take minutes to reach the output limit.
// Such a reply counts as cut at that limit. The run's meter has charged for it, so it is marked as free.
func (t *turn) generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	if slices.ContainsFunc(req.Messages, hasRepeats) {
		return t.Model.Generate(ctx, req)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var written strings.Builder
	show := req.OnText
	req.OnText = func(fragment string) {
		written.WriteString(fragment)
		if show != nil {
			show(fragment)
		}
		if endsInLoop(written.String()) {
			cancel(errLoop)
		}
	}
	reply, err := t.Model.Generate(ctx, req)
	if err != nil && errors.Is(context.Cause(ctx), errLoop) {
		reply = say(written.String())
		reply.Stop = workers.StopLength
		return reply, nil
	}
	return reply, err
}

// hasRepeats reports whether a message has a run of copies of its own, such as a table's rows. A reply may then have one too.
func hasRepeats(m workers.Message) bool {
	end := 0
	for line := range strings.Lines(m.Text) {
		end += len(line)
		if endsInLoop(m.Text[:end]) {
			return true
		}
	}
	return false
}

func endsInLoop(s string) bool {
	for round := 1; round <= maxRoundBytes; round++ {
		length := max(round*minRounds, minLoopBytes)
		if length > len(s) {
			return false
		}
		end := s[len(s)-length:]
		if end[round:] == end[:length-round] {
			return true
		}
	}
	return false
}
