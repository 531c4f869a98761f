// Package site renders pages.
package site

import "example.com/cache/cache"

// Page returns the page at path, and renders it only if need be.
func Page(c *cache.Cache, path string, render func(string) string) string {
	page, ok := c.Get(path)
	if !ok {
		page = render(path)
		c.Put(path, page)
	}
	return page
}
