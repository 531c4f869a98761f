package isolated

import (
	"github.com/muster/muster/changeset"
)

// nestedDir is where the changes of the agent's own workers are measured, until it next submits.
func (s *slot) nestedDir() string { return s.w.Run.Nested(s.claim.Agent) }

func (s *slot) Nested() changeset.Workspace { return nested{Workspace: s.inner, owner: s} }

// nested lets a writer's workers, at any depth, work in its checkout and under its rules for writes.
type nested struct {
	changeset.Workspace
	owner *slot
}

func (n nested) Claim(c changeset.Claim) changeset.Slot {
	if !c.TracksWrites {
		n.owner.TrackAll()
	}
	return nestedSlot{Slot: n.Workspace.Claim(c), owner: n.owner}
}

type nestedSlot struct {
	changeset.Slot
	owner *slot
}

func (n nestedSlot) Track(rel string) error {
	if err := n.owner.Track(rel); err != nil {
		return err
	}
	return n.Slot.Track(rel)
}

func (n nestedSlot) TrackAll() { n.owner.TrackAll() }

func (n nestedSlot) Nested() changeset.Workspace {
	return nested{Workspace: n.Slot.Nested(), owner: n.owner}
}
