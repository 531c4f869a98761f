package inplace

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/muster/muster/changeset"
)

func (s *slot) Edits(ctx context.Context) ([]changeset.Edit, error) {
	w := s.w
	if err := w.restore(); err != nil || !s.claim.Writes {
		return nil, err
	}
	w.scanning.Lock()
	defer w.scanning.Unlock()
	w.mu.Lock()
	all := edits{}.add(w.tasks[s.claim.Agent].edits)
	// A tree whose spool counts as full keeps no copies, so its scan leaves no trace.
	scratch := &tree{dir: w.tree.dir, spoolDir: w.tree.spoolDir, private: w.tree.private, streams: w.tree.streams, spooled: maxKept + 1}
	scratch.files = maps.Clone(w.tree.files)
	atWork := slices.Contains(w.working, s.claim.Agent)
	w.mu.Unlock()

	if atWork {
		found, err := scratch.scan(ctx)
		if err != nil {
			return nil, err
		}
		for _, file := range found {
			all.add(edits{file.path(): {before: scratch.files[file.path()], after: file.Is}})
		}
	}
	return w.tree.contents(all)
}

func (s *slot) FinalEdits(ctx context.Context) ([]changeset.Edit, error) {
	if !s.open {
		return nil, nil
	}
	if err := s.w.measure(ctx, entry{Charged: s.chain()}); err != nil {
		return nil, err
	}
	t, _ := s.w.task(s.claim.Agent)
	return s.w.tree.contents(t.edits)
}

// contents returns the edits in order of path. A new version of which there is no copy is read from the folder.
func (t *tree) contents(e edits) ([]changeset.Edit, error) {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var all []changeset.Edit
	for _, path := range slices.Sorted(maps.Keys(e)) {
		after := e[path].after
		edit := changeset.Edit{Path: path, Before: t.content(e[path].before), After: t.content(after)}
		private := t.private != nil && t.private(path, false)
		if after != nil && !after.kept() && after.Size <= maxKeptFile && !private {
			data, err := readContent(root, path, after.Mode&fs.ModeSymlink != 0)
			edit.After.Text = string(data)
			edit.After.Opaque = err != nil
		}
		all = append(all, edit)
	}
	return all, nil
}

func (t *tree) content(v *version) *changeset.Content {
	if v == nil {
		return nil
	}
	text, ok := t.text(v)
	return &changeset.Content{Text: text, Opaque: !ok, Executable: v.Mode.IsRegular() && v.Mode&0o100 != 0}
}
