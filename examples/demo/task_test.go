//go:build task

package main

import (
	"maps"
	"slices"
	"testing"
)

// These tests fail until the changes in TASK.md are made.

func TestCountIgnoresCase(t *testing.T) {
	got := Count("Go go GO stop")
	want := map[string]int{"go": 3, "stop": 1}
	if !maps.Equal(got, want) {
		t.Errorf("Count = %v, want %v", got, want)
	}
}

func TestTopOfTooFewWordsIsAllOfThem(t *testing.T) {
	got := Top(map[string]int{"a": 3, "to": 2, "be": 2, "question": 1}, 10)
	want := []string{"a", "be", "to", "question"}
	if !slices.Equal(got, want) {
		t.Errorf("Top = %v, want %v", got, want)
	}
}
