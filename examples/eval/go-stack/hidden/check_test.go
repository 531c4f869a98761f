package stack

import "testing"

func TestPeek(t *testing.T) {
	var s Stack
	if v, ok := s.Peek(); v != 0 || ok {
		t.Errorf("an empty stack gives %d, %v", v, ok)
	}
	s.Push(1)
	s.Push(2)
	for _, look := range []func() (int, bool){s.Peek, s.Peek, s.Pop} {
		if v, ok := look(); v != 2 || !ok {
			t.Errorf("got %d, %v, want 2, true", v, ok)
		}
	}
}
