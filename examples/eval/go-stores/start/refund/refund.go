// Package refund stores refunds.
package refund

// Refund is one record.
type Refund struct{ Reason string }

// Store holds them by id.
type Store map[int]*Refund

// Find returns nil if there is none.
func (s Store) Find(id int) *Refund { return s[id] }
