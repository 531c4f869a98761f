// Package account stores accounts.
package account

import (
	"fmt"

	"example.com/stores/fault"
)

// Account is one record.
type Account struct{ Email string }

// Store holds them by id.
type Store map[int]*Account

// Find wraps fault.ErrNotFound if there is none.
func (s Store) Find(id int) (*Account, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("account %d: %w", id, fault.ErrNotFound)
}
