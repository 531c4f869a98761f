package cli

import (
	"context"
	"fmt"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// printPatch writes a patch of the store's to standard output: safe to read on a terminal, and elsewhere so that it applies.
func (inv *Invocation) printPatch(ctx context.Context, store *gitstore.Store, patch string) error {
	if isTerminal(inv.Stdout) {
		inv.PrintText("%s", patch)
		return nil
	}
	patch, err := report.PatchFor(inv.Stdout, patch, func(from, to string) (string, error) {
		return store.BinaryHunk(ctx, from, to)
	})
	fmt.Fprint(inv.Stdout, patch)
	return err
}
