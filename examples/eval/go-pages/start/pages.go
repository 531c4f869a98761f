// Package pages splits search results into pages.
package pages

// Count returns how many pages it takes to show total results.
func Count(total, perPage int) int {
	if total == 0 {
		return 1
	}
	return total / perPage
}
