// Package shipment stores shipments.
package shipment

import (
	"fmt"

	"example.com/stores/fault"
)

// Shipment is one record.
type Shipment struct{ Carrier string }

// Store holds them by id.
type Store map[int]*Shipment

// Find wraps fault.ErrNotFound if there is none.
func (s Store) Find(id int) (*Shipment, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("shipment %d: %w", id, fault.ErrNotFound)
}
