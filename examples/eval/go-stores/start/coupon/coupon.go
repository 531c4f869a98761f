// Package coupon stores coupons.
package coupon

// Coupon is one record.
type Coupon struct{ Code string }

// Store holds them by id.
type Store map[int]*Coupon

// Find returns nil if there is none.
func (s Store) Find(id int) *Coupon { return s[id] }
