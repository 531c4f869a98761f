// Package payment stores payments.
package payment

// Payment is one record.
type Payment struct{ Method string }

// Store holds them by id.
type Store map[int]*Payment

// Find returns nil if there is none.
func (s Store) Find(id int) *Payment { return s[id] }
