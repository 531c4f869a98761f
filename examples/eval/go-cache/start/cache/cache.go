// Package cache keeps a bounded number of pages.
package cache

// Cache is not safe for concurrent use.
type Cache struct {
	limit int
	pages map[string]string
	order queue
}

// New returns a cache of at most limit pages.
func New(limit int) *Cache { return &Cache{limit: limit, pages: map[string]string{}} }

// Get returns a page, and whether it is there.
func (c *Cache) Get(key string) (string, bool) {
	page, ok := c.pages[key]
	if ok {
		c.order.touch(key)
	}
	return page, ok
}

// Put stores a page.
func (c *Cache) Put(key, page string) {
	c.pages[key] = page
	c.order.touch(key)
	if len(c.pages) > c.limit {
		delete(c.pages, c.order.shift())
	}
}
