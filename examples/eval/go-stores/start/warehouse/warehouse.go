// Package warehouse stores warehouses.
package warehouse

// Warehouse is one record.
type Warehouse struct{ City string }

// Store holds them by id.
type Store map[int]*Warehouse

// Find returns nil if there is none.
func (s Store) Find(id int) *Warehouse { return s[id] }
