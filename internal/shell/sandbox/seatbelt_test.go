package sandbox

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/shell/sandbox/confine"
)

func TestSeatbeltProfile(t *testing.T) {
	state := filepath.FromSlash(`/state "x") (allow default)`)
	slot, git, skills := filepath.Join(state, "a"), filepath.Join(state, "a", ".git"), filepath.Join(state, "skills")
	const rules = `(deny file-read-data file-read-xattr (subpath (param "P0")))
(deny file-write* network-bind network-inbound network-outbound (subpath (param "P0")))
(allow file-read-data file-read-xattr (subpath (param "P1")))
(allow file-write* network-bind network-inbound network-outbound (subpath (param "P1")))
(allow file-read-data file-read-xattr (subpath (param "P2")))
(deny file-write* network-bind network-inbound network-outbound (subpath (param "P2")))
(allow file-read-data file-read-xattr (subpath (param "P3")))
(deny file-write* network-bind network-inbound network-outbound (subpath (param "P3")))
`
	for network, text := range map[bool]string{false: seatbeltLoopback, true: seatbeltNetwork} {
		got := seatbeltArgs(confine.Layout{Writable: []string{slot}, Protected: []string{git}, Hidden: []string{state}, Readable: []string{skills}, Network: network})
		want := []string{"-D", "P0=" + state, "-D", "P1=" + slot, "-D", "P2=" + git, "-D", "P3=" + skills, "-p", seatbeltBase + text + rules, "--"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("network %t (-want +got):\n%s", network, diff)
		}
	}
}
