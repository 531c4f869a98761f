package pages

import "fmt"

// Footer returns the line below a page of results. The first page is 1.
func Footer(page, total, perPage int) string {
	return fmt.Sprintf("Page %d of %d", page, Count(total, perPage))
}

// HasNext reports whether the footer links to another page.
func HasNext(page, total, perPage int) bool {
	return page < Count(total, perPage)
}
