// Package shipment stores shipments.
package shipment

// Shipment is one record.
type Shipment struct{ Carrier string }

// Store holds them by id.
type Store map[int]*Shipment

// Find returns nil if there is none.
func (s Store) Find(id int) *Shipment { return s[id] }
