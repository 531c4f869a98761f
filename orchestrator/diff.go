package orchestrator

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text/linediff"
)

// Diff returns what an agent has changed and not yet landed, as a unified diff without private files and secrets.
// It is "" for a reader. It disturbs nothing, and is an error for an agent that has no task.
func (i *Inbox) Diff(ctx context.Context, agent string) (string, error) {
	i.mu.Lock()
	r := i.run
	i.mu.Unlock()
	if r == nil {
		return "", ErrNotListening
	}
	slot, err := r.slotOf(agent)
	if slot == nil {
		return "", err
	}
	edits, err := slot.Edits(ctx)
	if err != nil {
		return "", fmt.Errorf("read the change of %s: %w", agent, err)
	}
	return r.patchOf(edits), nil
}

// slotOf returns the slot of the agent's task. It is nil for a task that waits for others before it starts.
func (r *run) slotOf(agent string) (changeset.Slot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.takesOrders(agent) {
		return nil, r.notAtWork(agent)
	}
	return r.slots[agent], nil
}

// showSlot lets [Inbox.Diff] find the job's slot, until hide is called.
func (j *job) showSlot() (hide func()) {
	r := j.run
	r.mu.Lock()
	defer r.mu.Unlock()
	r.slots[j.agent.id] = j.slot
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.slots, j.agent.id)
	}
}

func (r *run) isPrivate(path string) bool { return r.Private != nil && r.Private(path) }

// patchOf writes edits for reading, as git would. It leaves out private files.
func (r *run) patchOf(edits []changeset.Edit) string {
	var b strings.Builder
	for _, e := range edits {
		if r.isPrivate(e.Path) {
			continue
		}
		from := quotePath("a/" + e.Path)
		to := quotePath("b/" + e.Path)
		fmt.Fprintf(&b, "diff --git %s %s\n", from, to)
		var before, after changeset.Content
		switch {
		case e.Before == nil:
			after = *e.After
			from = "/dev/null"
			fmt.Fprintf(&b, "new file mode %s\n", modeOf(after))
		case e.After == nil:
			before = *e.Before
			to = "/dev/null"
			fmt.Fprintf(&b, "deleted file mode %s\n", modeOf(before))
		default:
			before = *e.Before
			after = *e.After
			if before.Executable != after.Executable {
				fmt.Fprintf(&b, "old mode %s\nnew mode %s\n", modeOf(before), modeOf(after))
			}
		}
		if !isText(before) || !isText(after) {
			fmt.Fprintf(&b, "Binary or large files %s and %s differ\n", from, to)
			continue
		}
		// Secrets go first, since the signs of a diff would disguise one of several lines.
		if hunks := linediff.Unified(r.Redact(before.Text), r.Redact(after.Text)); hunks != "" {
			fmt.Fprintf(&b, "--- %s\n+++ %s\n%s", from, to, hunks)
		}
	}
	return r.Redact(b.String())
}

func isText(c changeset.Content) bool { return !c.Opaque && !strings.Contains(c.Text, "\x00") }

func modeOf(c changeset.Content) string {
	if c.Executable {
		return "100755"
	}
	return "100644"
}

// quotePath keeps a path with a line break or the like on one line.
func quotePath(path string) string {
	quoted := strconv.Quote(path)
	if quoted == `"`+path+`"` {
		return path
	}
	return quoted
}
