package delivery

import (
	"context"
	"fmt"
)

// stoppedOperation names a stopped git operation that keeps from..to out of the user's tree, or returns "".
//
// Aborting such an operation would discard the change, and continuing it might commit the change unseen.
// One that had stopped there before the round began is no surprise to the user. It takes a change that
// resolves one of its conflicts, and any change that the user asks for by name, as asked says.
func (c *Change) stoppedOperation(ctx context.Context, from, to string, asked bool) (string, error) {
	operations, err := c.Store.StoppedOperations(ctx, from, to)
	for _, op := range operations {
		known := op.Stopped.Before(c.Record().Began)
		welcome := known && (asked || op.Resolves)
		if !welcome {
			return fmt.Sprintf("a git %s is stopped in %s", op.Command, op.Dir), nil
		}
	}
	return "", err
}

// holdBack keeps from..commit as a patch, since operation keeps it from being delivered.
func (c *Change) holdBack(ctx context.Context, operation, from, commit string) (Receipt, error) {
	path, err := c.Keep(ctx, heldBackPatch, from, commit)
	problem := fmt.Sprintf("%s, and aborting it would discard the change, so nothing was delivered. "+
		"Finish or abort it, and then run muster apply %s; the change is also in %s", operation, c.run.ID, path)
	return Receipt{Problem: problem, heldBack: true}, err
}
