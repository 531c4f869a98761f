package isolated

import (
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestATasksOwnCheckHasTheUsersSecretsAndItsWorkerDoesNot(t *testing.T) {
	r := newRig(t, "")
	fixture.Git(t, r.cfg.Run.Project, "update-index", "--skip-worktree", "a")
	fixture.Write(t, r.cfg.Run.Project, files{"a": "made-up\n", ".env": "made-up\n"})
	s := r.start("w", files{"b": "new\n"})
	secrets := func(dir string) string { return fixture.Read(dir, "a") + fixture.Read(dir, ".env") }
	r.equal(secrets(s.Dir()), "a\n<missing>")
	r.must(s.Try(r.Context(), func(dir string) error {
		r.equal(secrets(dir), "made-up\nmade-up\n")
		return nil
	}))
	r.equal(secrets(s.Dir()), "a\n<missing>")
	r.submit(s, changeset.Submission{Seq: 1}, changeset.Landed)
	r.must(s.Close())
	r.equal(r.finish(), "[b]")
}
