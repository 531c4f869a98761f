package delivery

import (
	"context"
	"fmt"

	"github.com/muster/muster/internal/text"
)

// keepOffBranch saves as a patch the part of the change that its branch could not hold, and says so in receipt.
func (c *Change) keepOffBranch(ctx context.Context, commit string, receipt Receipt) (Receipt, error) {
	start := c.Record().Start
	left, err := c.Store.OffBranch(ctx, start, commit)
	if err != nil || len(left) == 0 {
		return receipt, err
	}
	path, err := c.Keep(ctx, conflictPatch, start, commit, left...)
	receipt.Left = c.RelativeAll(left)
	receipt.Problem = fmt.Sprintf("a branch cannot hold the files of a submodule or a nested repository, so it lacks the change to %s, "+
		"and was not verified without that; that part of the change is in %s", text.List(receipt.Left), path)
	return receipt, err
}
