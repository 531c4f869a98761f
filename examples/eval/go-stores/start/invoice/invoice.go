// Package invoice stores invoices.
package invoice

// Invoice is one record.
type Invoice struct{ Number string }

// Store holds them by id.
type Store map[int]*Invoice

// Find returns nil if there is none.
func (s Store) Find(id int) *Invoice { return s[id] }
