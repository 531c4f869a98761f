// Package invoice stores invoices.
package invoice

import (
	"fmt"

	"example.com/stores/fault"
)

// Invoice is one record.
type Invoice struct{ Number string }

// Store holds them by id.
type Store map[int]*Invoice

// Find wraps fault.ErrNotFound if there is none.
func (s Store) Find(id int) (*Invoice, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("invoice %d: %w", id, fault.ErrNotFound)
}
