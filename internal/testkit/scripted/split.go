package scripted

import (
	"bytes"
	"errors"
	"sync"
)

// A request repeats its whole history, and decoding that each turn would cost more than
// the client under test does. So a body is only split, and each part is decoded once.

var errSyntax = errors.New("the body is not valid JSON")

// split cuts a JSON array into its elements, or an object into alternating keys and values.
// brackets is "[]" or "{}". The parts are slices of data, and the caller validates them.
func split(data []byte, brackets string) ([][]byte, error) {
	data = trim(data)
	end := len(data) - 1
	if end < 1 || data[0] != brackets[0] || data[end] != brackets[1] {
		return nil, errSyntax
	}
	data = trim(data[1:end])
	if len(data) == 0 {
		return nil, nil
	}
	var parts [][]byte
	wantsColon := func() bool { return brackets == "{}" && len(parts)%2 == 0 }
	var start, depth int
	for i := 0; i < len(data); i++ {
		switch c := data[i]; c {
		case '"':
			i = closingQuote(data, i)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',', ':':
			if depth != 0 {
				continue
			}
			if (c == ':') != wantsColon() {
				return nil, errSyntax
			}
			parts = append(parts, trim(data[start:i]))
			start = i + 1
		}
	}
	if wantsColon() {
		return nil, errSyntax
	}
	return append(parts, trim(data[start:])), nil
}

// closingQuote returns where the string that opens at i closes, or len(data).
func closingQuote(data []byte, i int) int {
	for {
		n := bytes.IndexByte(data[i+1:], '"')
		if n < 0 {
			return len(data)
		}
		i += n + 1
		before := i - 1
		for data[before] == '\\' {
			before--
		}
		backslashes := i - before - 1
		if backslashes%2 == 0 {
			return i
		}
	}
}

func trim(data []byte) []byte { return bytes.Trim(data, " \t\r\n") }

// memoBytes holds the histories of a wide fan-out, yet is small beside a benchmark's memory limit.
const memoBytes = 4 << 20

// memo remembers what parts decoded to. The zero value is ready, and safe for concurrent use.
type memo[T any] struct {
	mu     sync.Mutex
	values map[string]T
	size   int
}

func (m *memo[T]) get(part []byte, decode func([]byte) (T, error)) (T, error) {
	m.mu.Lock()
	v, ok := m.values[string(part)]
	m.mu.Unlock()
	if ok {
		return v, nil
	}
	v, err := decode(part)
	if err != nil {
		return v, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || m.size > memoBytes {
		m.values = map[string]T{}
		m.size = 0
	}
	m.values[string(part)] = v
	m.size += len(part)
	return v, nil
}
