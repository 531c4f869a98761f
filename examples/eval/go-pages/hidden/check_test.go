package pages

import (
	"fmt"
	"testing"
)

func TestCheckPartlyFullPages(t *testing.T) {
	for _, c := range []struct{ total, perPage, pages int }{
		{0, 10, 1}, {1, 10, 1}, {10, 10, 1}, {11, 10, 2}, {25, 10, 3}, {30, 10, 3}, {7, 3, 3}, {4, 1, 4},
	} {
		if got, want := Footer(1, c.total, c.perPage), fmt.Sprintf("Page 1 of %d", c.pages); got != want {
			t.Errorf("Footer(1, %d, %d) = %q, want %q", c.total, c.perPage, got, want)
		}
	}
	if !HasNext(2, 25, 10) || HasNext(3, 25, 10) {
		t.Error("the last page of 25 results should be the third")
	}
}
