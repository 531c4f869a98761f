package delivery

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/text"
)

// Autorun decides about files that would run with the user's rights as soon as they have them, such as git's hooks.
// Its zero value approves none.
type Autorun struct {
	// Commands are those of the user's that muster runs outside the sandbox.
	Commands []string
	// Approve asks the user about some files.
	Approve func(files []string) bool
}

// holdBackAutorun returns a receipt that holds back the whole change if it has such files without approval. The rest alone
// would be unverified. A delivery that the user asks for counts as approval of the files that they have been told about.
func (c *Change) holdBackAutorun(ctx context.Context, commit string, asked bool) (Receipt, error) {
	r := c.Record()
	paths, err := c.Store.Autorun(ctx, r.Start, commit, c.Autorun.Commands)
	if err != nil || len(paths) == 0 {
		return Receipt{}, err
	}
	files := c.RelativeAll(paths)
	told := !slices.ContainsFunc(files, func(file string) bool { return !slices.Contains(r.Unapproved, file) })
	if asked && told || c.Autorun.Approve != nil && c.Autorun.Approve(files) {
		return Receipt{}, nil
	}
	path, err := c.Keep(ctx, heldBackPatch, r.Start, commit)
	if err != nil {
		return Receipt{}, err
	}
	problem := fmt.Sprintf("the change writes %s, which git or a hook would run outside the sandbox, so nothing was delivered. "+
		"Read it in %s, and then run muster apply %s to approve it; --yes approves it in advance", text.List(files), path, c.run.ID)
	if steps, err := c.Store.Steps(ctx, r.Start, commit); err != nil || len(steps) > 1 {
		problem += ". That patch lacks what one task wrote and another replaced, which may run too; muster diff --task shows each task's part"
	}
	return Receipt{Problem: problem, heldBack: true}, c.Update(func(r *Record) { r.Unapproved = files })
}
