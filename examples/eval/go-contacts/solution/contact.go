// Package contacts reads and prints an address book.
package contacts

// Contact is one entry of the address book.
type Contact struct {
	Name  string
	Email string
	Phone string
}

// Card returns the contact as text, one detail a line.
func (c Contact) Card() string {
	card := c.Name + "\nEmail: " + c.Email + "\n"
	if c.Phone != "" {
		card += "Tel: " + c.Phone + "\n"
	}
	return card
}
