package main

import "sort"

// Top returns the n most frequent words. Ties are in alphabetical order.
func Top(counts map[string]int, n int) []string {
	var words []string
	for word := range counts {
		words = append(words, word)
	}
	sort.Strings(words)
	sort.SliceStable(words, func(i, j int) bool {
		return counts[words[i]] > counts[words[j]]
	})
	return words[:n]
}
