package isolated

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/landing"
	"github.com/muster/muster/internal/workspace/lockfiles"
)

// This file gives conflicts to a worker, and finds those that it has left unresolved.

const (
	conflictFeedback = "The change conflicts with work that others have done meanwhile, in: %s." + changeset.Advice +
		"Your files now hold both. Read those files again. Where the two differ, they stand between <<<<<<<, ======= and >>>>>>> lines: " +
		"write what both sides meant, and remove the marker lines. Keep the rest of each file as it is. Git has no merge under way, so --ours and --theirs do not work."
	markerFeedback    = "Conflict markers (<<<<<<<, ======= or >>>>>>>) are still in: %s." + changeset.Advice + "Resolve them."
	displacedFeedback = "%s had to make way for a folder or a link." + changeset.Advice + "Move it to where it belongs, or delete it."
	// maxExplained keeps the feedback short when a whole folder was deleted on one side.
	maxExplained = 10
)

// presentConflicts notes in the task what the agent is about to be shown, and returns the feedback.
// own is the commit that the agent had handed in.
func (c *taskChange) presentConflicts(ctx context.Context, v landing.Verdict, own string) (string, error) {
	t := &c.task
	conflicts := slices.Compact(slices.Sorted(slices.Values(v.Conflicts)))
	markers, err := c.w.Store.Markers(ctx, v.Onto, v.Merged)
	if err != nil {
		return "", err
	}
	t.Conflicted = slices.Concat(t.Conflicted, conflicts)
	var details []string
	for _, path := range conflicts {
		t.Markers = slices.Concat(t.Markers, markers[path])
		content, readable := c.w.Store.ReadFile(ctx, v.Merged, path)
		lines := linesInConflict(content)
		if readable && len(markers[path]) > 0 {
			c.dispute(path, lines)
		} else {
			c.disputeWhole(path)
		}
		switch {
		case len(details) == maxExplained:
		case len(markers[path]) == 0:
			details = append(details, c.explainUnmarked(ctx, v, own, path))
		case readable && !lockfiles.IsLockfile(path):
			details = append(details, "In "+c.w.Store.Relative(path)+":\n"+quote(strings.Join(lines, "")))
		}
	}
	feedback := fmt.Sprintf(conflictFeedback, text.List(c.w.RelativeAll(conflicts))) + c.w.lockfileAdvice(conflicts)
	return strings.Join(append([]string{feedback}, details...), "\n"), nil
}

// explainUnmarked says which side of a conflict without markers is in the slot, and how to get the other.
func (c *taskChange) explainUnmarked(ctx context.Context, v landing.Verdict, own, path string) string {
	store := c.w.Store
	name := store.Relative(path)
	othersHave := store.Has(ctx, v.Onto, path)
	ownHas := store.Has(ctx, own, path)
	switch {
	case gitstore.IsDisplaced(path):
		return fmt.Sprintf(displacedFeedback, name)
	case !store.Has(ctx, v.Merged, path):
		return name + " is gone, since one side moved or deleted it."
	case !ownHas:
		var patch strings.Builder
		_ = store.Patch(ctx, &patch, c.task.Began, v.Onto, path) // the file itself has the change too
		return name + " has no markers: you removed it, and the others have changed it as below. Leave it to keep it. " +
			"If you delete it, first carry their change to wherever its content went.\n" + quote(patch.String())
	case !othersHave:
		return name + " has no markers: you changed it, and the others have removed it. Leave it to keep it, or delete it."
	}
	return fmt.Sprintf("%s cannot be merged line by line, and now has the others' version. Leave it to keep that, or make it again. Yours is in commit %.12s.", name, own)
}

// linesInConflict returns the lines of each conflict in content, with its markers.
func linesInConflict(content string) (lines []string) {
	inside := false
	for line := range strings.Lines(content) {
		inside = inside || strings.HasPrefix(line, gitstore.OthersMarker)
		if inside {
			lines = append(lines, line)
		}
		inside = inside && !strings.HasPrefix(line, gitstore.YoursMarker)
	}
	return lines
}

// unresolvedFiles lists the task's files that have unresolved conflicts. A file that never
// conflicted may show markers on purpose, as a manual does, but not ones that a merge wrote.
func (c *taskChange) unresolvedFiles(ctx context.Context) ([]string, error) {
	t := c.task
	if t.Head == t.Files {
		return nil, nil
	}
	var paths []string
	for _, path := range t.Conflicted {
		if gitstore.IsDisplaced(path) && c.w.Store.Has(ctx, t.Files, path) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	markers, err := c.w.Store.Markers(ctx, t.Head, t.Files)
	if err != nil || len(markers) == 0 {
		return paths, err
	}
	// The agent's own lines may look like markers, as the underline of a heading does.
	var own map[string][]string
	if t.Clean.Commit != "" {
		own, err = c.w.Store.Markers(ctx, t.Clean.Base, t.Clean.Commit)
		if err != nil {
			return nil, err
		}
	}

	for _, path := range slices.Sorted(maps.Keys(markers)) {
		lines := markers[path]
		gainedMarkers := slices.Contains(t.Conflicted, path) && len(lines) > len(own[path])
		if gainedMarkers || slices.ContainsFunc(lines, c.writtenByMerge) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// writtenByMerge reports whether a marker line comes from one of muster's merges, or from git stash.
func (c *taskChange) writtenByMerge(line string) bool {
	if strings.HasPrefix(line, ">>>>>>> Stashed changes") {
		return true
	}
	return line != gitstore.Divider && slices.Contains(c.task.Markers, line)
}

// unresolvedFeedback says what is left to do in the marked files.
func (c *taskChange) unresolvedFeedback() string {
	var feedback, withMarkers []string
	for _, name := range c.w.RelativeAll(c.marked) {
		if gitstore.IsDisplaced(name) {
			feedback = append(feedback, fmt.Sprintf(displacedFeedback, name))
		} else {
			withMarkers = append(withMarkers, name)
		}
	}
	if marked := c.dropped.marked; len(marked) > 0 {
		feedback = append(feedback, fmt.Sprintf(droppedFeedback, text.List(c.w.RelativeAll(pathsOf(marked)))))
	}
	if len(withMarkers) > 0 {
		feedback = append(feedback, fmt.Sprintf(markerFeedback, text.List(withMarkers)))
	}
	return strings.Join(feedback, "\n")
}
