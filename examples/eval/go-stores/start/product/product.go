// Package product stores products.
package product

// Product is one record.
type Product struct{ Title string }

// Store holds them by id.
type Store map[int]*Product

// Find returns nil if there is none.
func (s Store) Find(id int) *Product { return s[id] }
