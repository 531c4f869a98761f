// Package warehouse stores warehouses.
package warehouse

import (
	"fmt"

	"example.com/stores/fault"
)

// Warehouse is one record.
type Warehouse struct{ City string }

// Store holds them by id.
type Store map[int]*Warehouse

// Find wraps fault.ErrNotFound if there is none.
func (s Store) Find(id int) (*Warehouse, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("warehouse %d: %w", id, fault.ErrNotFound)
}
