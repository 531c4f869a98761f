package scripted

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// object is a JSON object whose values are read as needed. One of the wrong type reads as zero.
type object map[string]json.RawMessage

// as decodes raw, and returns the zero value if it does not fit.
func as[T any](raw []byte) T {
	var v T
	_ = json.Unmarshal(raw, &v) // the rules refuse the zero value where it matters
	return v
}

func (o object) has(key string) bool      { return o[key] != nil && string(o[key]) != "null" }
func (o object) isText(key string) bool   { return len(o[key]) > 0 && o[key][0] == '"' }
func (o object) text(key string) string   { return as[string](o[key]) }
func (o object) number(key string) int    { return as[int](o[key]) }
func (o object) child(key string) object  { return as[object](o[key]) }
func (o object) list(key string) []object { return as[[]object](o[key]) }

// parts returns content as a list, in which a string is one part of the given type.
func (o object) parts(key, textType string) []object {
	if o.isText(key) {
		return []object{{"type": quote(textType), "text": o[key]}}
	}
	return o.list(key)
}

// only refuses the first key that is not in the list.
func (o object) only(list string, unknown refusal) error {
	allowed := strings.Fields(list)
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if !slices.Contains(allowed, key) {
			return unknown.with("$FIELD", key)
		}
	}
	return nil
}

// without returns o as JSON with its keys sorted, less the given ones.
func (o object) without(keys ...string) []byte {
	rest := maps.Clone(o)
	for _, key := range keys {
		delete(rest, key)
	}
	data, _ := json.Marshal(rest) // its values were parsed from JSON
	return data
}

var errSyntax = errors.New("the body is not valid JSON")

// decodeBody reads a streaming request whose fields are all in the list. The values are slices of r.Body.
func decodeBody(r *Request, list string, unknown refusal) (object, error) {
	whole := gjson.ParseBytes(r.Body)
	if !gjson.ValidBytes(r.Body) || !utf8.Valid(r.Body) || !whole.IsObject() {
		return nil, errSyntax
	}
	body := object{}
	for name, value := range whole.ForEach {
		if body[name.Str] != nil {
			return nil, fmt.Errorf("%s: duplicate field", name.Str)
		}
		body[name.Str] = r.Body[value.Index:][:len(value.Raw)]
	}
	if string(body["stream"]) != "true" {
		return nil, refusal{text: "stream must be true"}
	}
	r.Model = body.text("model")
	return body, body.only(list, unknown)
}

// sign imitates a provider's signature over the values. It lets the server check
// what comes back without remembering what it sent.
func sign(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return fmt.Sprintf("%x", sum[:12])
}

// fragments cuts s between characters into about three pieces: enough to need joining, and cheap.
func fragments(s string) []string {
	var pieces []string
	size := len(s)/3 + 1
	for s != "" {
		n := min(size, len(s))
		for n < len(s) && !utf8.RuneStart(s[n]) {
			n++
		}
		pieces = append(pieces, s[:n])
		s = s[n:]
	}
	return pieces
}

func quote(s string) []byte {
	data, _ := json.Marshal(s) // a string always marshals
	return data
}

// memoBytes holds the histories of a wide fan-out, yet is small beside a benchmark's memory limit.
const memoBytes = 4 << 20

// memo remembers what parts decoded to. A request repeats its whole history, and decoding that each turn
// would cost more than the client under test does. The zero value is ready, and safe for concurrent use.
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
