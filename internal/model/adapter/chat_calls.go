package adapter

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// entryCost is charged against maxReply for each call or piece of reasoning,
// so that endless empty ones reach the limit too.
const entryCost = 256

type callDelta struct {
	Index    *int
	ID       loose
	Function functionDelta
	Extra    *json.RawMessage `json:"extra_content"`
}

type functionDelta struct{ Name, Arguments loose }

// callAssembler joins the fragments of a reply's calls. Servers omit indexes or make them
// all 0, and omit, repeat or renew IDs, so neither alone says which call a fragment belongs to.
type callAssembler struct {
	calls   []*partialCall
	byIndex map[int]*partialCall
	byID    map[loose]*partialCall
	size    int
}

type partialCall struct {
	id         loose
	name, args []byte
	extra      *json.RawMessage
	// How far args has come as JSON.
	depth                     int
	inString, escaped, closed bool
}

func (a *callAssembler) add(d callDelta) {
	if a.calls == nil {
		a.byIndex = map[int]*partialCall{}
		a.byID = map[loose]*partialCall{}
	}
	call := a.find(d)
	if call == nil || call.endsBefore(d) {
		call = &partialCall{}
		a.calls = append(a.calls, call)
		a.size += entryCost + len(d.ID)
	}
	if d.Index != nil {
		a.byIndex[*d.Index] = call
	}
	if d.ID != "" && call.id == "" {
		call.id = d.ID
		a.byID[d.ID] = call
	}
	// A name may come in pieces, or again with every fragment.
	if name := string(d.Function.Name); name != string(call.name) {
		call.name = append(call.name, name...)
		a.size += len(name)
	}
	if d.Extra != nil {
		call.extra = d.Extra
		a.size += len(*d.Extra)
	}
	call.write(string(d.Function.Arguments))
	a.size += len(d.Function.Arguments)
}

// find returns the call that d seems to continue, or nil.
func (a *callAssembler) find(d callDelta) *partialCall {
	var current *partialCall
	switch {
	case d.Index != nil:
		current = a.byIndex[*d.Index]
		if current == nil || current.id == "" || current.id == d.ID {
			return current
		}
	case len(a.calls) > 0:
		current = a.calls[len(a.calls)-1]
	}
	switch {
	case d.ID == "":
		return current
	case a.byID[d.ID] != nil:
		return a.byID[d.ID]
	case current != nil && current.goesOnWith(d.Function):
		return current
	default:
		return nil
	}
}

// goesOnWith reports whether a fragment with a new ID belongs to c all the same, because it does not look like a call's start.
func (c *partialCall) goesOnWith(f functionDelta) bool {
	if c.closed {
		return f.Name == "" && !strings.HasPrefix(string(f.Arguments), "{")
	}
	if f.Name == "" || len(c.name) == 0 {
		return true
	}
	return string(f.Name) == string(c.name) && f.Arguments != ""
}

// endsBefore reports whether d starts another call under the same index and ID.
func (c *partialCall) endsBefore(d callDelta) bool {
	f := d.Function
	complete := c.closed && len(c.name) > 0
	if !complete || f.Name == "" {
		return false
	}
	return string(f.Name) != string(c.name) || strings.HasPrefix(string(f.Arguments), "{")
}

func (c *partialCall) write(fragment string) {
	c.args = append(c.args, fragment...)
	for _, b := range []byte(fragment) {
		switch {
		case c.escaped:
			c.escaped = false
		case b == '"':
			c.inString = !c.inString
		case c.inString:
			c.escaped = b == '\\'
		case b == '{':
			c.depth++
			c.closed = false
		case b == '}':
			c.depth--
			c.closed = c.depth == 0
		}
	}
}

// result returns the calls and, if any has one, the extra content of each.
func (a *callAssembler) result() (calls []workers.Call, extras []*json.RawMessage) {
	for _, c := range a.calls {
		if len(c.name) > 0 || len(c.args) > 0 {
			calls = append(calls, workers.Call{ID: string(c.id), Name: string(c.name), Args: c.args})
			extras = append(extras, c.extra)
		} else if last := len(extras) - 1; last >= 0 {
			extras[last] = cmp.Or(extras[last], c.extra) // a signature sent under an index of its own
		}
	}
	if !slices.ContainsFunc(extras, func(extra *json.RawMessage) bool { return extra != nil }) {
		extras = nil
	}
	return calls, extras
}
