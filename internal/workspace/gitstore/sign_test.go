package gitstore

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestCommitsAreSignedWithAnSSHKey(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip("ssh-keygen is not installed")
	}
	keys := t.TempDir()
	key := filepath.Join(keys, "key")
	dir := run(t, basic(t), "config gpg.format ssh", "config user.signingkey "+key, "config gpg.ssh.allowedSignersFile "+keys+"/allowed")
	r := newRig(t, dir)
	check(t, r.CheckSigning(t.Context()))
	run(t, dir, "config commit.gpgsign true")
	fails(t, r.CheckSigning(t.Context()), "cannot sign")

	check(t, exec.CommandContext(t.Context(), "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	edit(t, keys, files{"allowed": "ada " + fixture.Read(keys, "key.pub")})
	check(t, r.CheckSigning(t.Context()))
	tip := r.change(r.change(r.start.Commit, files{"one": "1\n"}), files{"two": "2\n"})
	_, err := r.branch("work", tip)
	check(t, err)
	equal(t, fixture.Git(t, dir, "log", "--format=%G?", "main..work"), "G\nG")

	tree, err := r.Tree(t.Context(), r.change(tip, files{"three": "3\n"}))
	check(t, err)
	merge, err := r.CommitAsUser(t.Context(), tree, "Merge", fixture.Git(t, dir, "rev-parse", "work"), r.start.Head)
	check(t, err)
	equal(t, fixture.Git(t, dir, "log", "-1", "--format=%G? %s", merge), "G Merge")
	equal(t, len(strings.Fields(fixture.Git(t, dir, "log", "-1", "--format=%P", merge))), 2)
	fixture.Git(t, dir, "fsck", "--strict")
}

func TestCommitsAreSignedByTheUsersGPGProgram(t *testing.T) {
	t.Parallel()
	tools := fixture.Dir(t, nil)
	edit(t, tools, files{"gpg": executable + "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo \"signed $3\"\n"})
	dir := run(t, basic(t), "config commit.gpgsign true", "config user.signingkey ada", "config gpg.program "+tools+"/gpg")
	r := newRig(t, dir)
	_, err := r.branch("work", r.change(r.start.Commit, files{"one": "1\n"}))
	check(t, err)
	fixture.Contains(t, fixture.Git(t, dir, "cat-file", "commit", "work"), "gpgsig signed ada")
}
