// Package refund stores refunds.
package refund

import (
	"fmt"

	"example.com/stores/fault"
)

// Refund is one record.
type Refund struct{ Reason string }

// Store holds them by id.
type Store map[int]*Refund

// Find wraps fault.ErrNotFound if there is none.
func (s Store) Find(id int) (*Refund, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("refund %d: %w", id, fault.ErrNotFound)
}
