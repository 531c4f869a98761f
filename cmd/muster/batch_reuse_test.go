//go:build unix

package main

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// A slot that is used again and again is watched, where the system allows that, and no longer searched.
func TestEachCommandInOneSlotHasAllItsEditsTakenAndItsLeftoversRemoved(t *testing.T) {
	t.Parallel()
	files := fixture.Files{".gitignore": "*.o\n"}
	want := fixture.Files{}
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "g", "h"} {
		files["src/"+name] = "old\n"
		files["doomed/src/"+name] = "remove " + name + "\n"
		want["src/"+name] = "new\n"
		want["made/src/"+name] = "made\n"
		want["doomed/src/"+name] = "<missing>"
	}
	const exec = "! test -e src/left.o && : >src/left.o && echo new >{item} && mkdir -p made/src && echo made >made/{item} && rm doomed/{item}"
	const check = "! test -e stray && : >stray && grep -q new {item} && echo bad >{item}"
	p := command(t, fixture.Server(t, s.Parts{}.Play), files, "batch", "--files", "src/*", "--parallel", "1", "--exec", exec, "--check", check)
	want["stray"] = "<missing>"
	p.exits(0).wantFiles(want)
}
