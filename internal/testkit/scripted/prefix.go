package scripted

import (
	"bytes"
	"fmt"
)

// CheckPrefixes reports the first request that a prompt cache would miss: one whose tools
// and messages do not repeat those of its conversation's previous request byte for byte,
// apart from cache_control markers and whether content is a string or parts.
// Requests with the same system and first user message are one conversation.
func CheckPrefixes(reqs []*Request) error {
	type conversation struct{ system, task string }
	latest := map[conversation]*Request{}
	for i, r := range reqs {
		key := conversation{system: r.System(), task: r.Task()}
		if prev := latest[key]; prev != nil {
			if err := r.extends(prev); err != nil {
				return fmt.Errorf("request %d, of the task %.60q: %w", i, r.Task(), err)
			}
		}
		latest[key] = r
	}
	return nil
}

func (r *Request) extends(prev *Request) error {
	if !sameButForMarkers(prev.rawTools, r.rawTools) {
		return fmt.Errorf("the tools changed %s", difference(prev.rawTools, r.rawTools))
	}
	if len(r.rawMessages) < len(prev.rawMessages) {
		return fmt.Errorf("the history shrank from %d messages to %d", len(prev.rawMessages), len(r.rawMessages))
	}
	for i, was := range prev.rawMessages {
		if !sameButForMarkers(was, r.rawMessages[i]) {
			return fmt.Errorf("message %d changed %s", i, difference(was, r.rawMessages[i]))
		}
	}
	return nil
}

func difference(was, is []byte) string {
	at := 0
	for at < min(len(was), len(is)) && was[at] == is[at] {
		at++
	}
	from := max(0, at-20)
	return fmt.Sprintf("at byte %d, from %.80q to %.80q", at, was[from:], is[from:])
}

// sameButForMarkers reports whether two messages, or two lists of tools, make the same prompt.
func sameButForMarkers(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	plainA, changedA := unmarked(a)
	plainB, changedB := unmarked(b)
	return (changedA || changedB) && bytes.Equal(plainA, plainB)
}

// unmarked drops cache_control and turns parts into a string, and reports whether there were any.
func unmarked(raw []byte) (plain []byte, changed bool) {
	entries := as[[]object](raw)
	if entry := as[object](raw); entry != nil {
		entries = []object{entry}
	}
	for _, entry := range entries {
		changed = changed || entry.has("cache_control") || entry.list("content") != nil
		entry["content"] = quote(string(as[content](entry["content"])))
		plain = append(plain, entry.without("cache_control")...)
	}
	return plain, changed
}
