// Package stack holds numbers, last in and first out.
package stack

// Stack is empty at first.
type Stack struct{ values []int }

// Push puts v on top.
func (s *Stack) Push(v int) { s.values = append(s.values, v) }

// Pop removes the top value, and reports whether there was one.
func (s *Stack) Pop() (int, bool) {
	if len(s.values) == 0 {
		return 0, false
	}
	top := s.values[len(s.values)-1]
	s.values = s.values[:len(s.values)-1]
	return top, true
}
