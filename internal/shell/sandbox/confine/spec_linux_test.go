package confine

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var fullSpec = Spec{
	Features: Features{ABI: 6, Network: true, Mounts: true},
	Layout: Layout{
		Writable:  []string{"/a", "/b"},
		Protected: []string{"/a/.git"},
		Hidden:    []string{"/caf\xe9"},
		Readable:  []string{"/caf\xe9/c"},
		Mounts:    []Mount{{Source: "/a", Target: "/d"}, {Source: "/b", Target: "/e"}},
		Network:   true,
	},
	Args: []string{"/bin/sh", "", "a\x00b", strings.Repeat("\xff", 300)},
	Env:  []string{"A=\n"},
	Dir:  "/d",
}

func TestSpecArrivesWhole(t *testing.T) {
	// A field that does not travel could be a restriction that no launcher applies.
	for _, part := range []any{fullSpec, fullSpec.Features, fullSpec.Layout, fullSpec.Layout.Mounts[0]} {
		for field, value := range reflect.ValueOf(part).Fields() {
			if value.IsZero() {
				t.Errorf("fullSpec must set %s of %T", field.Name, part)
			}
		}
	}
	long := Spec{Features: Features{Mounts: true}, Args: []string{strings.Repeat("x", 1<<20)}}
	for _, want := range []Spec{fullSpec, long, {Layout: Layout{Network: true}}, {}} {
		got, err := readSpec(bytes.NewReader(want.Encode()))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("error %v (-want +got):\n%s", err, diff)
		}
	}
}

func TestPartOfASpecIsRefused(t *testing.T) {
	message := fullSpec.Encode()
	for size := range message {
		if _, err := readSpec(bytes.NewReader(message[:size])); err == nil {
			t.Errorf("%d of %d bytes were accepted", size, len(message))
		}
	}
}

func FuzzReadSpec(f *testing.F) {
	f.Add(fullSpec.Encode())
	f.Add([]byte("\x01\x00\x00\x00\xff\xff\xff\xff\x7f\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, message []byte) {
		want, err := readSpec(bytes.NewReader(message))
		if err != nil {
			return
		}
		got, err := readSpec(bytes.NewReader(want.Encode()))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("error %v (-want +got):\n%s", err, diff)
		}
	})
}
