// Package product stores products.
package product

import (
	"fmt"

	"example.com/stores/fault"
)

// Product is one record.
type Product struct{ Title string }

// Store holds them by id.
type Store map[int]*Product

// Find wraps fault.ErrNotFound if there is none.
func (s Store) Find(id int) (*Product, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("product %d: %w", id, fault.ErrNotFound)
}
