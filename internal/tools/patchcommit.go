package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// commit changes the files, and puts them back if one fails.
func (p *patcher) commit() error {
	ordered := slices.Clone(p.drafts)
	slices.SortStableFunc(ordered, func(a, b *draft) int { return a.rank() - b.rank() })
	for i, d := range ordered {
		if err := p.set(d.file, d.after, d.exists); err != nil {
			return within(p.undo(ordered[:i]), err)
		}
	}
	p.changed = true
	return nil
}

// rank has a file leave its old path last, so that a kill cannot lose one that moves.
func (d *draft) rank() int {
	if d.moved || !d.exists {
		return 1
	}
	return 0
}

// set gives f the content data, or removes it unless it exists.
func (p *patcher) set(f file, data []byte, exists bool) error {
	if exists {
		_, err := p.put(f, data)
		return err
	}
	if f.changed() {
		return changedMeanwhile(f)
	}
	if err := f.area.root.Remove(f.rel); err != nil {
		return ioFault("remove", f.shown, err)
	}
	return nil
}

// undo restores the files of drafts, and says how that went.
func (p *patcher) undo(drafts []*draft) string {
	var stuck []string
	for _, d := range drafts {
		now := d.file
		now.like = d.info
		now.info, _ = d.area.root.Lstat(d.rel) // nil for one that was removed
		if p.set(now, d.data, d.info != nil) != nil {
			stuck = append(stuck, d.shown)
		}
	}
	if len(stuck) > 0 {
		return "the patch failed, and its changes to " + strings.Join(stuck, ", ") + " could not be taken back"
	}
	return "no file was changed"
}

// report notes what the agent now knows, and returns a line for each file.
func (p *patcher) report(ctx context.Context) string {
	var lines, instructions []string
	for _, d := range p.drafts {
		instructions = append(instructions, p.instructionsFor(d.rel))
		if !d.exists {
			p.seen.forget(d.rel)
			if !d.moved {
				lines = append(lines, "Deleted "+d.shown+".")
			}
			continue
		}
		verb := "Edited"
		switch {
		case d.from != nil:
			verb = "Moved " + d.from.shown + " to"
		case d.info == nil:
			verb = "Created"
		}
		remarks := p.noteSaved(d.file, d.after, stampOf(d.after)) + p.syntaxNote(ctx, d.rel, d.origin().data, d.after)
		lines = append(lines, fmt.Sprintf("%s %s.%s", verb, d.shown, remarks))
	}
	p.touched = "" // each file has had its turn
	instructions = slices.DeleteFunc(instructions, func(s string) bool { return s == "" })
	return strings.Join(slices.Insert(instructions, 0, strings.Join(lines, "\n")), "\n\n")
}
