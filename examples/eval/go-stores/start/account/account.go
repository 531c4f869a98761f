// Package account stores accounts.
package account

// Account is one record.
type Account struct{ Email string }

// Store holds them by id.
type Store map[int]*Account

// Find returns nil if there is none.
func (s Store) Find(id int) *Account { return s[id] }
