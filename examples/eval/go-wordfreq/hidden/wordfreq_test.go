package main

import (
	"maps"
	"slices"
	"testing"
)

func TestCount(t *testing.T) {
	got, want := Count("to be or\nnot  to be"), map[string]int{"to": 2, "be": 2, "or": 1, "not": 1}
	if !maps.Equal(got, want) {
		t.Errorf("Count = %v, want %v", got, want)
	}
}

func TestTop(t *testing.T) {
	got, want := Top(map[string]int{"a": 1, "c": 2, "b": 2}, 2), []string{"b", "c"}
	if !slices.Equal(got, want) {
		t.Errorf("Top = %v, want %v", got, want)
	}
}
