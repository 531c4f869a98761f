//go:build unix

package main

import (
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestTrustDoesNotEncryptItsOwnError(t *testing.T) {
	t.Parallel()
	r := newVaultRig(t, updater)
	id := r.do("batch", prompt, "--files", "a.txt", "--detach").exits(0).result().Run
	home := filterHome(t, "vault", rot13, rot13)
	fixture.Write(t, home, fixture.Files{"own.yaml": "misspelt: 1\n"})
	trust := r.start("muster-cluster", home, r.withModel(home), "trust", id, "--config", filepath.Join(home, "own.yaml"))
	fixture.Contains(t, trust.exits(4).stderr.String(), "misspelt")
}
