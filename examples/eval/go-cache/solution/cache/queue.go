package cache

import "slices"

// queue has each key once, the stalest first.
type queue []string

func (q *queue) touch(key string) {
	if i := slices.Index(*q, key); i >= 0 {
		*q = slices.Delete(*q, i, i+1)
	}
	*q = append(*q, key)
}

func (q *queue) shift() string {
	first := (*q)[0]
	*q = (*q)[1:]
	return first
}
