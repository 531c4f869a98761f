package main

import "strings"

// Count returns how often each word occurs in text.
func Count(text string) map[string]int {
	counts := make(map[string]int)
	for _, word := range strings.Fields(text) {
		if word = strings.Trim(strings.ToLower(word), ".,!?"); word != "" {
			counts[word]++
		}
	}
	return counts
}
