//go:build task

package main

import (
	"maps"
	"testing"
)

// TestTask fails until the change in TASK.md is made.
func TestTask(t *testing.T) {
	for text, want := range map[string]map[string]int{
		"Go go GO":           {"go": 3},
		"stop, stop. stop?!": {"stop": 3},
		"wait ... what":      {"wait": 1, "what": 1},
		"It's 3.14.":         {"it's": 1, "3.14": 1},
	} {
		if got := Count(text); !maps.Equal(got, want) {
			t.Errorf("Count(%q) = %v, want %v", text, got, want)
		}
	}
}
