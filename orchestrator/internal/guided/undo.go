package guided

import (
	"slices"

	"github.com/muster/muster/workers"
)

// maxUndoSteps lets an undo that a crash interrupted be finished, and ends one that is refused.
const maxUndoSteps = 2

// undo returns the calls that take the work back, so that the model starts over, or none.
// A small model that is shown its own mistakes mostly copies them, and cannot delete a file that it should not have made.
// A near miss is still worth a repair, so the two take turns.
func (t *turn) undo() []workers.Call {
	if !t.past.sentBack || t.task.FailedChecks%2 == 0 {
		return nil
	}
	if count(t.past.steps, kindDraft, kindPick, kindWrite) > 0 || count(t.past.steps, kindUndo) == maxUndoSteps {
		return nil
	}
	v := t.view()
	var calls []workers.Call
	for _, path := range pathsOf(t.past.earlier, kindWrite) {
		h := historyOf(path, t.past.earlier)
		now, exists := v.file(path)
		switch {
		case slices.Contains(v.omitted, path) || h.foreign:
			return nil
		case !exists || h.read && now.content == h.original:
		case !slices.ContainsFunc(h.versions, now.same): // it may hold the work of others
			return nil
		case h.created:
			calls = append(calls, call("write", map[string]any{"path": path, "content": "", "remove": true}))
		case h.read:
			calls = append(calls, call("write", map[string]any{"path": path, "content": h.original}))
		default:
			return nil
		}
	}
	return calls
}

// A history is what some steps did to one file.
type history struct {
	// read says that the file was there, and held original. created says that it was not there.
	read, created bool
	original      string
	// foreign says that it was once found with content that the steps had not written.
	foreign bool
	// versions are the whole contents that were sent for it.
	versions []string
}

func historyOf(path string, steps []step) history {
	var h history
	for _, o := range outcomes(steps, kindLook, kindPick, kindWrite) {
		if o.Path != path {
			continue
		}
		content, _, isRead := unfence(o.result.Text)
		switch {
		case (o.Content != "" || o.Create) && o.result.Fault != faultStale:
			h.created = h.created || o.Create && !h.read
			h.versions = append(h.versions, o.Content)
		case !isRead:
		case !h.read && !h.created && len(h.versions) == 0:
			h.original = content
			h.read = true
		case content != h.original && !slices.ContainsFunc(h.versions, file{path, content}.same):
			h.foreign = true
		}
	}
	return h
}
