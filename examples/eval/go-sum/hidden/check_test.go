package sum

import "testing"

func TestSum(t *testing.T) {
	for want, numbers := range map[int][]int{0: nil, 7: {7}, 6: {1, 2, 3}, -1: {-3, 2}} {
		if got := Sum(numbers); got != want {
			t.Errorf("Sum(%v) = %d, want %d", numbers, got, want)
		}
	}
}
