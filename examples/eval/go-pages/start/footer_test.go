package pages

import "testing"

func TestFooter(t *testing.T) {
	for total, want := range map[int]string{20: "Page 1 of 2", 25: "Page 1 of 3"} {
		if got := Footer(1, total, 10); got != want {
			t.Errorf("Footer(1, %d, 10) = %q, want %q", total, got, want)
		}
	}
}
