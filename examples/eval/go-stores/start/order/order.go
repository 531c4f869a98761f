// Package order stores orders.
package order

// Order is one record.
type Order struct{ Reference string }

// Store holds them by id.
type Store map[int]*Order

// Find returns nil if there is none.
func (s Store) Find(id int) *Order { return s[id] }
