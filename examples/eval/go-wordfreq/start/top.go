package main

import (
	"cmp"
	"maps"
	"slices"
)

// Top returns the n most frequent words. Ties are in alphabetical order.
func Top(counts map[string]int, n uint) []string {
	words := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	return words[:min(n, uint(len(words)))]
}
