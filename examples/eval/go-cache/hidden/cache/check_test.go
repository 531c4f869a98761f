package cache

import "testing"

func TestTheStalestGoes(t *testing.T) {
	for name, use := range map[string]func(*Cache){
		"read":    func(c *Cache) { c.Get("a") },
		"written": func(c *Cache) { c.Put("a", "A") },
	} {
		c := New(2)
		c.Put("a", "A")
		c.Put("b", "B")
		use(c)
		use(c)
		c.Put("c", "C")
		c.Get("a")
		c.Put("d", "D")
		for key, want := range map[string]bool{"a": true, "b": false, "c": false, "d": true} {
			if _, ok := c.Get(key); ok != want {
				t.Errorf("a was %s; %s is there: %v, want %v", name, key, ok, want)
			}
		}
	}
}
