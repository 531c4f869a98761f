package isolated

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/landing/erased"
	"github.com/muster/muster/internal/workspace/lockfiles"
)

// This file keeps a repair from erasing others' work unawares, as a file that is written from memory does.

const (
	droppedFeedback = "The repair dropped lines that were not in conflict, in: %s." + changeset.Advice +
		"They are back, between markers. Read those files again, and keep the lines unless your change needs them gone."
	restoredFeedback = changeset.Advice + "Your last repair had undone what others have landed in %s, so that was put back before this ran. " +
		"Read those files again, and undo it only if your change needs that. These lines are concerned:\n%s"
	// maxQuoted is enough to recognize some lines by.
	maxQuoted = 2000
)

// droppedLines are the lines that a repair had dropped, by path.
type droppedLines struct {
	// restored are back as they were, and marked are back between conflict markers.
	restored, marked map[string][]string
}

func pathsOf(lines map[string][]string) []string { return slices.Sorted(maps.Keys(lines)) }

// keepLines puts back into the task's files what others have done since it began, unless the agent chose otherwise.
// After a conflict it also asks about the agent's own lines, which git checkout --theirs discards in a slot.
func (c *taskChange) keepLines(ctx context.Context) error {
	t := &c.task
	if t.Began == "" {
		return nil
	}
	c.dropped = droppedLines{restored: map[string][]string{}, marked: map[string][]string{}}
	others, err := c.othersWork(ctx)
	if err != nil {
		return err
	}
	err = c.restore(ctx, t.Began, others, erased.File{MayReplace: !t.InConflict})
	if err != nil || !t.InConflict || t.HalfRepaired {
		return err
	}
	return c.restore(ctx, others, t.Given, erased.File{MayReplace: true, Own: true})
}

// restore puts back what the task's files lack of the change from..to. rules has all but the texts and Disputed.
func (c *taskChange) restore(ctx context.Context, from, to string, rules erased.File) error {
	t := &c.task
	files, err := c.w.Store.ChangedTwice(ctx, from, to, t.Files)
	if err != nil {
		return err
	}
	disputed := map[string]bool{}
	for _, digest := range t.Disputed {
		disputed[digest] = true
	}
	contents := map[string]string{}
	for _, file := range files {
		if disputed[fileDigest(file.Path)] || lockfiles.IsLockfile(file.Path) { // a lockfile is made again from the manifests
			continue
		}
		rules.Base = file.First
		rules.Others = file.Second
		rules.Repair = file.Third
		rules.Disputed = func(line string) bool { return disputed[lineDigest(file.Path, line)] }
		result := erased.Restore(rules)
		if result.Text != file.Third {
			contents[file.Path] = result.Text
			c.noteDropped(file.Path, result)
		}
	}
	t.Files, err = c.w.Store.Rewrite(ctx, t.Files, contents, collectMessage)
	return err
}

// othersWork returns the task's head with the held changes that its files include, as far as those merge.
func (c *taskChange) othersWork(ctx context.Context) (string, error) {
	others := c.task.Head
	for _, held := range c.task.Absorbed {
		merged, conflicts, err := c.w.merge(ctx, others, held)
		if err != nil {
			return "", err
		}
		if len(conflicts) == 0 {
			others = merged
		}
	}
	return others, nil
}

func (c *taskChange) noteDropped(path string, result erased.Result) {
	if len(result.Restored) > 0 {
		c.dropped.restored[path] = result.Restored
	}
	if len(result.Marked) == 0 {
		return
	}
	c.dropped.marked[path] = result.Marked
	c.dispute(path, slices.Concat(result.Marked, []string{gitstore.OthersMarker, gitstore.Divider, gitstore.YoursMarker}))
	c.task.Conflicted = slices.Concat(c.task.Conflicted, []string{path})
	c.task.Markers = slices.Concat(c.task.Markers, []string{gitstore.OthersMarker, gitstore.YoursMarker})
}

// presentRestored returns the end of the feedback on a failure, which the restored lines may have caused.
// From now on the agent may remove them.
func (c *taskChange) presentRestored() string {
	paths := pathsOf(c.dropped.restored)
	if len(paths) == 0 {
		return ""
	}
	var quoted []string
	for _, path := range paths {
		c.dispute(path, c.dropped.restored[path])
		quoted = append(quoted, c.dropped.restored[path]...)
	}
	return fmt.Sprintf(restoredFeedback, text.List(c.w.RelativeAll(paths)), quote(strings.Join(quoted, "")))
}

func quote(lines string) string { return text.Fence(text.Clip(lines, maxQuoted)) }

// dispute leaves it to the agent what becomes of some lines of a file.
func (c *taskChange) dispute(path string, lines []string) {
	if lockfiles.IsLockfile(path) {
		return
	}
	var digests []string
	for _, line := range lines {
		digests = append(digests, lineDigest(path, line))
	}
	c.task.Disputed = slices.Concat(c.task.Disputed, digests)
}

// disputeWhole does so for all of a file.
func (c *taskChange) disputeWhole(path string) {
	c.task.Disputed = slices.Concat(c.task.Disputed, []string{fileDigest(path)})
}

func fileDigest(path string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(path))) }

func lineDigest(path, line string) string { return fileDigest(path + "\x00" + strings.TrimSpace(line)) }
