// Package customer stores customers.
package customer

// Customer is one record.
type Customer struct{ Name string }

// Store holds them by id.
type Store map[int]*Customer

// Find returns nil if there is none.
func (s Store) Find(id int) *Customer { return s[id] }
