package carry

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

// Amendment is the user's word on one item: it is to be dropped, or else done again, with the note if there is one.
type Amendment struct {
	Item string
	Drop bool
	Note string
}

// Successor describes the run that takes the work over.
type Successor struct {
	Spec batch.Spec
	// Codemod is its [runs.Identity.Codemod].
	Codemod    string
	Amendments []Amendment
	// Base returns a file as the run finds it, and Read its content. Only a run that writes needs Read.
	Base func(path string) gitstore.Blob
	Read func(context.Context, gitstore.Blob) ([]byte, error)
}

// history is what the batch has done to one file.
type history struct {
	// before leads from each version that an item has made to the one that it found.
	before map[gitstore.Blob]gitstore.Blob
	known  map[gitstore.Blob]bool
	// inBase are the versions that the base has, or has built on.
	inBase  map[gitstore.Blob]bool
	editors int
}

// Plan gives each item of next its action. It returns the notice that says what is kept from the run with that id.
func (g Gathered) Plan(ctx context.Context, next Successor, from string) (string, error) {
	// An amendment leaves alone what the user has in their files, whatever they have done with it since.
	settled := len(next.Amendments) > 0 && g.InTree && g.Delivered
	for _, a := range next.Amendments {
		g.amend(a)
	}
	histories := g.histories(next.Base)
	var count tally
	for _, item := range next.Spec.Items {
		it := g.Items[item.Name]
		if it == nil {
			count.fresh++
			continue
		}
		changed := g.inputsChanged(item, it, next.Base, histories)
		for i, e := range it.Edits {
			present, err := g.isPresent(ctx, e, next, histories[e.Path])
			if err != nil {
				return "", err
			}
			it.Edits[i].Present = present || settled
			if next.Base(e.Path) == e.Original {
				it.Edits[i].Before = e.Original
			}
		}
		it.Action = g.choose(item, it, next, changed, settled)
		count.add(it)
	}
	return count.describe(from), nil
}

func (w *Work) amend(a Amendment) {
	it := cmp.Or(w.Items[a.Item], &Item{})
	w.Items[a.Item] = it
	it.Rejected = true
	it.Result = orchestrator.ItemResult{Files: []string{}, Usage: it.Result.Usage}
	if !a.Drop {
		it.Redone = true
		it.Note = strings.TrimSpace(it.Note + "\n" + a.Note)
		return
	}
	it.Result.Status = orchestrator.ItemDropped
	if !w.InTree { // the branch or the patch is made anew, and what has been merged is no longer the batch's
		it.Edits = nil
	}
}

// histories returns that of each file which an item has changed.
func (w *Work) histories(base func(string) gitstore.Blob) map[string]*history {
	all := map[string]*history{}
	for _, it := range w.Items {
		for _, e := range it.Edits {
			if all[e.Path] == nil {
				all[e.Path] = &history{before: map[gitstore.Blob]gitstore.Blob{}, known: map[gitstore.Blob]bool{}, inBase: map[gitstore.Blob]bool{}}
			}
			h := all[e.Path]
			h.editors++
			h.before[e.After] = e.Before
			h.known[e.Original] = true
			h.known[e.Before] = true
			h.known[e.After] = true
		}
	}
	for file, h := range all {
		for version, ok := base(file), true; ok && !h.inBase[version]; version, ok = h.before[version] {
			h.inBase[version] = true
		}
	}
	return all
}

// inputsChanged reports whether anybody but the batch itself has changed one of an item's own files.
// A file that it merely shares with other items, such as an index, is left to a merge.
func (w *Work) inputsChanged(item batch.Item, it *Item, base func(string) gitstore.Blob, histories map[string]*history) bool {
	for i, file := range w.inputsOf(item, it) {
		h := cmp.Or(histories[file], &history{})
		shared := i >= len(item.Paths) && h.editors > 1
		if now := base(file); now != it.Inputs[file] && !h.known[now] && !shared {
			return true
		}
	}
	return false
}

// isPresent reports whether the base has an edit, perhaps with later ones on top.
func (w *Work) isPresent(ctx context.Context, e Edit, next Successor, h *history) (bool, error) {
	now := next.Base(e.Path)
	if h.known[now] || now.ID == "" || e.After.ID == "" || e.Before.ID == e.After.ID {
		return h.inBase[e.After], nil
	}
	content, err := next.Read(ctx, now)
	if err != nil {
		return false, err
	}
	merged, clean, err := w.merge(ctx, content, e.Before, e.After)
	return clean && bytes.Equal(merged, content), err
}

func (w *Work) choose(item batch.Item, it *Item, next Successor, changed, settled bool) Action {
	isPresent := func(e Edit) bool { return e.Present }
	isAbsent := func(e Edit) bool { return !e.Present }
	merged := len(it.Edits) > 0 && !slices.ContainsFunc(it.Edits, isAbsent)
	otherCodemod := it.Result.By == orchestrator.ByExec && it.Codemod != next.Codemod
	otherValues := !slices.Equal(it.Given.Paths, item.Paths) || !maps.Equal(it.Given.Placeholders(), item.Placeholders())
	switch {
	case it.Dropped() && slices.ContainsFunc(it.Edits, isPresent):
		return Remove
	case it.Dropped():
		return Stand
	case it.Result.Status == "":
		return Discard
	case settled:
		return Stand
	case otherValues, otherCodemod && (w.InTree || !merged):
		return Discard
	case it.Result.Status == orchestrator.ItemFailed && changed:
		return Discard
	case it.Result.Status == orchestrator.ItemFailed:
		return Stand
	case !changed && it.Result.By == orchestrator.ByExec && len(next.Amendments) == 0 && !slices.ContainsFunc(it.Edits, isPresent):
		return Rerun
	// A file that has changed since its merge, and that --grep matches again, has new work in it.
	case !changed || merged && next.Spec.Grep == "":
		return Replay
	}
	return Discard
}

// tally counts the items of a successor by what becomes of them.
type tally struct{ kept, failed, dropped, stale, redone, fresh int }

func (t *tally) add(it *Item) {
	switch {
	case it.Dropped():
		t.dropped++
	case it.Result.Status == "":
		t.redone++
	case it.Action == Discard:
		t.stale++
	case it.Result.Status == orchestrator.ItemFailed:
		t.failed++
	default:
		t.kept++
	}
}

func (t tally) describe(from string) string {
	var s strings.Builder
	fmt.Fprintf(&s, "this run takes over from run %s, and keeps the work on %s", from, text.Count(t.kept, "item"))
	for _, part := range []struct {
		count int
		label string
	}{
		{t.failed, "failed there"},
		{t.stale, "with changed inputs"},
		{t.redone, "to redo"},
		{t.dropped, "dropped"},
		{t.fresh, "not done yet"},
	} {
		if part.count > 0 {
			fmt.Fprintf(&s, "; %d %s", part.count, part.label)
		}
	}
	return s.String()
}

// Resolve returns the item that the user means by a name or by a file. It is one of items, or else one that has left the batch.
func (w *Work) Resolve(items []batch.Item, typed string) (batch.Item, error) {
	found := itemsFor(items, typed)
	if len(found) == 0 {
		var earlier []batch.Item
		for _, it := range w.Items {
			earlier = append(earlier, it.Given)
		}
		found = itemsFor(earlier, typed)
	}
	switch {
	case len(found) == 0 || typed == "":
		return batch.Item{}, fmt.Errorf("the batch has no item %q; give its name or one of its files, from the project's folder", typed)
	case len(found) > 1:
		return batch.Item{}, fmt.Errorf("%q belongs to %d items; give the name of one, such as %q", typed, len(found), found[0].Name)
	}
	return found[0], nil
}

func itemsFor(items []batch.Item, typed string) (found []batch.Item) {
	for _, item := range items {
		if item.Name == typed {
			return []batch.Item{item}
		}
		if item.Name == path.Clean(typed) || slices.Contains(item.Paths, path.Clean(typed)) {
			found = append(found, item)
		}
	}
	return found
}
