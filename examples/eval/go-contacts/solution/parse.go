package contacts

import (
	"fmt"
	"strings"
)

// Parse reads a contact from a line of comma-separated columns.
func Parse(line string) (Contact, error) {
	columns := strings.Split(line, ",")
	if len(columns) < 2 || len(columns) > 3 {
		return Contact{}, fmt.Errorf("wrong number of columns in %q", line)
	}
	contact := Contact{Name: strings.TrimSpace(columns[0]), Email: strings.TrimSpace(columns[1])}
	if len(columns) == 3 {
		contact.Phone = strings.TrimSpace(columns[2])
	}
	return contact, nil
}
