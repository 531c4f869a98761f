package isolated

import (
	"path/filepath"
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/configs"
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

func TestAReadersCopyLacksTheSettingsOfAHomeInTheProject(t *testing.T) {
	r := newRig(t, "")
	project := r.cfg.Run.Project
	r.w.Env = fixture.Env(project)
	r.w.Overlooks = func() bool { return true }
	settings, err := filepath.Rel(project, filepath.Join(configs.Env(r.w.Env).ConfigDir(), "config.yaml"))
	r.must(err)
	fixture.Git(t, project, "update-index", "--skip-worktree", "a")
	fixture.Write(t, project, files{"a": "made-up\n", settings: "made-up\n"})
	view := r.w.Claim(changeset.Claim{Agent: "reader"}).Dir()
	r.equal(fixture.Read(view, "a")+fixture.Read(view, settings), "a\n<missing>")
}
