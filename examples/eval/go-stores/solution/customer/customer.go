// Package customer stores customers.
package customer

import (
	"fmt"

	"example.com/stores/fault"
)

// Customer is one record.
type Customer struct{ Name string }

// Store holds them by id.
type Store map[int]*Customer

// Find wraps fault.ErrNotFound if there is none.
func (s Store) Find(id int) (*Customer, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("customer %d: %w", id, fault.ErrNotFound)
}
