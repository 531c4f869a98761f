package forge

import "context"

// Branches lets the contract reach a request that only a long history leads to.
func Branches(ctx context.Context, f Forge, prefix string) ([]string, error) {
	return f.(*repository).api.branches(ctx, prefix)
}
