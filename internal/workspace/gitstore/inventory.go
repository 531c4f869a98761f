package gitstore

import (
	"context"
	"os"
	"slices"
)

// Inventory says which of a project's files a run can work on. Its paths are from the project's folder.
type Inventory struct {
	// Files are those that slots hold, whatever the caps.
	Files []string
	// OffBranch are those of them that a branch cannot hold, since they belong to another repository.
	OffBranch []string
}

// TakeInventory looks at a project through a store of its own, so o needs no Dir.
func TakeInventory(ctx context.Context, o Options) (Inventory, error) {
	dir, err := os.MkdirTemp("", "muster-inventory-")
	if err != nil {
		return Inventory{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	o.Dir = dir
	s, err := Open(ctx, o)
	if err != nil {
		return Inventory{}, err
	}
	defer s.Close()
	v, err := s.survey(ctx)
	if err != nil {
		return Inventory{}, err
	}
	paths := slices.Concat(v.tracked.sorted(), v.editedPaths())
	for _, f := range v.others {
		paths = append(paths, f.path)
	}
	var inventory Inventory
	for _, p := range paths {
		inventory.Files = append(inventory.Files, s.Relative(p))
		if s.IsRepository() && v.offBranch(p) {
			inventory.OffBranch = append(inventory.OffBranch, s.Relative(p))
		}
	}
	return inventory, nil
}
