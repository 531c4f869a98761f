//go:build unix

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestABatchPicksOnlyWhatItMayReadAndCanDeliver(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, replacer)
	dir := fixture.Repo(t, fixture.Files{"a": "old a\n", "tracked.mine": "old\n", "prod.env": "old\n"})
	fixture.Write(t, dir, fixture.Files{".env": "old\n", "notes.mine": "old\n", "hidden": "old\n", "node_modules/m/i.js": "old\n"})
	if err := os.Rename(fixture.Repo(t, fixture.Files{"f": "old f\n"}), filepath.Join(dir, "inner")); err != nil {
		t.Fatal(err)
	}
	p := command(t, server, nil, "batch", modernise, "--grep", "^old", "--dry-run", "--output", "json").settings("sandbox: {hide: [hidden]}")
	p.Dir = dir
	fixture.Write(t, p.home(), fixture.Files{".config/git/ignore": "*.mine\n"})
	p.exits(0).wantItems("a:pending inner/f:pending tracked.mine:pending")

	branch := p.then("batch", modernise, "--grep", "^old [af]", "--branch", "work", "--output", "json").exits(0)
	branch.wantItems("a:done")
	fixture.Contains(t, branch.stderr.String(), "inner/f")
	refused := p.then("batch", modernise, "--files", "inner", "--branch", "other").exits(2)
	fixture.Contains(t, refused.stderr.String(), "inner/f", "--patch")
	if n := len(server.Requests()); n != 2 {
		t.Errorf("%d requests", n)
	}
}
