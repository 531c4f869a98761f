// Package payment stores payments.
package payment

import (
	"fmt"

	"example.com/stores/fault"
)

// Payment is one record.
type Payment struct{ Method string }

// Store holds them by id.
type Store map[int]*Payment

// Find wraps fault.ErrNotFound if there is none.
func (s Store) Find(id int) (*Payment, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("payment %d: %w", id, fault.ErrNotFound)
}
