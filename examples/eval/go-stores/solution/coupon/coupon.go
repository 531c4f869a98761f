// Package coupon stores coupons.
package coupon

import (
	"fmt"

	"example.com/stores/fault"
)

// Coupon is one record.
type Coupon struct{ Code string }

// Store holds them by id.
type Store map[int]*Coupon

// Find wraps fault.ErrNotFound if there is none.
func (s Store) Find(id int) (*Coupon, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("coupon %d: %w", id, fault.ErrNotFound)
}
