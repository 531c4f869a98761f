package batchrun

import (
	"strings"
	"testing"

	"github.com/muster/muster/batch"
)

func TestSubjectsAreWhole(t *testing.T) {
	item := batch.Item{Name: "a. B.py", Paths: []string{"a. B.py"}, Values: map[string]string{"ticket": "#7\nnow"}}
	for _, c := range []struct{ prompt, message, want string }{
		{prompt: "In {item}, hoist\nimports, e.g. Foo. Then test.", want: "In a. B.py, hoist imports, e.g. Foo"},
		{prompt: "# Add types:\n- to {item}", want: "a. B.py: Add types"},
		{prompt: "In {item}, " + strings.Repeat("go on ", 50), want: "Update a. B.py"},
		{prompt: "fixup! {item}", message: " ", want: `"fixup! a. B.py"`},
		{message: "fix {item} for {ticket}.\nA body.", want: "fix a. B.py for #7 now.\n\nA body."},
	} {
		if got := subject(batch.Spec{Prompt: c.prompt, Message: c.message}, item); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
