// Package order stores orders.
package order

import (
	"fmt"

	"example.com/stores/fault"
)

// Order is one record.
type Order struct{ Reference string }

// Store holds them by id.
type Store map[int]*Order

// Find wraps fault.ErrNotFound if there is none.
func (s Store) Find(id int) (*Order, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("order %d: %w", id, fault.ErrNotFound)
}
