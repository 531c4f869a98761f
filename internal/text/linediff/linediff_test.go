package linediff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// changed applies the hunks, and returns how many lines they remove and add.
func changed(t *testing.T, a, b []string) int {
	t.Helper()
	var got []string
	at, n := 0, 0
	for _, h := range Hunks(a, b) {
		got = slices.Concat(got, a[at:h.Start], b[h.ReplStart:h.ReplEnd])
		at, n = h.End, n+h.End-h.Start+h.ReplEnd-h.ReplStart
	}
	if got = append(got, a[at:]...); !slices.Equal(got, b) {
		t.Fatalf("%q -> %q gives %q", a, b, got)
	}
	return n
}

func TestSmallDiffsAreMinimalAndLargeOnesRight(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := func(most int) []string {
		s := make([]string, random.IntN(most))
		for i := range s {
			s[i] = fmt.Sprint(random.IntN(4))
		}
		return s
	}
	for range 20 {
		changed(t, lines(1500), lines(1500))
	}
	for range 500 {
		a, b := lines(20), lines(20)
		common := make([]int, len(b)+1)
		for _, line := range a {
			above := slices.Clone(common)
			for j := range b {
				if common[j+1] = max(above[j+1], common[j]); line == b[j] {
					common[j+1] = above[j] + 1
				}
			}
		}
		if got, want := changed(t, a, b), len(a)+len(b)-2*common[len(b)]; got != want {
			t.Fatalf("%q -> %q: %d lines, want %d", a, b, got, want)
		}
	}
}

func TestScatteredChangesStayApart(t *testing.T) {
	var a, b []string
	for i := range 1000 {
		a = append(a, fmt.Sprint("func ", i), "old()", "}", "")
		b = append(b, fmt.Sprint("func ", i), "new()", "}", "", "")
	}
	if got := changed(t, a, b); got != 3000 {
		t.Errorf("%d lines, want 3000", got)
	}
}
