package app_test

import (
	"context"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestWhatWouldRunOutsideTheSandboxNeedsApproval(t *testing.T) {
	t.Parallel()
	start := func(yaml string, approve bool, calls ...s.Call) *trial {
		dir := fixture.Repo(t, fixture.Files{"notify.sh": "true\n"})
		fixture.Git(t, dir, "config", "core.hooksPath", "hooks")
		return &trial{
			dir: dir, yaml: yaml, parts: one(s.Use(calls...), s.Say("ok")),
			opts: app.Options{Approve: func(context.Context, app.Approval) bool { return approve }},
		}
	}
	hook := s.Write("hooks/pre-commit", "true\n")
	t.Run("refused", func(t *testing.T) {
		tr := start("", false, hook, s.Write("a", "a")).run(t).want("incomplete none [1:done] []")
		tr.wantFile("hooks/pre-commit", "<missing>")
		tr.wantPatch("+++ b/hooks/pre-commit", "+++ b/a")
		fixture.Contains(t, tr.problem(), "hooks/pre-commit", "muster apply")
	})
	t.Run("approved", func(t *testing.T) {
		start("", true, hook).run(t).want("done none [1:done] [hooks/pre-commit]")
	})
	t.Run("other files need none", func(t *testing.T) {
		start("", false, s.Edit("notify.sh", "true\n", "false\n")).run(t).want("done none [1:done] [notify.sh]")
	})
	t.Run("on a branch", func(t *testing.T) {
		tr := start("", false, hook)
		tr.opts.Branch = "work"
		tr.run(t).want("incomplete none [1:done] []")
		fixture.Lacks(t, fixture.Git(t, tr.dir, "branch"), "work")
	})
	t.Run("written by the check", func(t *testing.T) {
		script := s.Edit("notify.sh", "true\n", "mkdir -p hooks; echo true >hooks/pre-commit\n")
		start("verify: {command: sh notify.sh, strict: false}", false, script).run(t).wantFile("hooks/pre-commit", "<missing>")
	})
	t.Run("the script of muster's own hook", func(t *testing.T) {
		start("hooks: {after_run: [sh notify.sh]}", false, s.Edit("notify.sh", "true\n", "touch ran\n")).run(t).wantFile("ran", "<missing>")
	})
}
