package forge_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/forgetest"
	"github.com/muster/muster/orchestrator"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, wants ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("want an error with %q", wants)
	}
	fixture.Contains(t, err.Error(), wants...)
}

func connect(t *testing.T, s forgetest.Server, repo string) forge.Forge {
	t.Helper()
	f, err := forge.Connect(t.Context(), forge.Config{Remote: s.Remote(repo), Env: s.Env()})
	ok(t, err)
	return f
}

func proposal(branch string) forge.Proposal {
	return forge.Proposal{Branch: branch, Base: "main", Title: "Change " + branch, Body: "Because."}
}

func TestContract(t *testing.T) {
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, s forgetest.Server) {
		s.Create(t, "app", fixture.Files{"a": "1"})
		f := connect(t, s, "app")
		base, err := f.DefaultBranch(t.Context())
		if base != "main" || f.Kind() != s.Kind() {
			t.Fatalf("got %q on %s, %v", base, f.Kind(), err)
		}
		pushFromCheckout(t, s, f, "m/a", "m/b", "m/c", "more")
		followPulls(t, s, f)

		_, err = connect(t, s, "missing").DefaultBranch(t.Context())
		wantError(t, err, "acme/missing", "no such repository")
		wrong, err := forge.Connect(t.Context(), forge.Config{Remote: s.Remote("app"), Env: append(s.Env(), s.Env()[1]+"0")})
		ok(t, err)
		_, err = wrong.DefaultBranch(t.Context())
		wantError(t, err, "_TOKEN is wrong or has expired")
		fixture.Lacks(t, err.Error(), s.Token())
	})
}

// pushFromCheckout pushes as in CI, where the checkout has credentials of its own.
func pushFromCheckout(t *testing.T, s forgetest.Server, f forge.Forge, branches ...string) {
	dir := forgetest.Clone(t, s, "app")
	fixture.Git(t, dir, "config", "http."+s.URL()+"/.extraheader", "AUTHORIZATION: basic eDp5")
	fixture.Write(t, dir, fixture.Files{"a": "2"})
	fixture.Git(t, dir, "commit", "-qam", "Change")
	args := []string{"push", strings.Replace(s.Remote("app"), "://", "://job:stale@", 1)}
	for _, branch := range branches {
		args = append(args, "HEAD:refs/heads/"+branch)
	}
	push := func(env ...string) ([]byte, error) {
		cmd := exec.Command("git", args...)
		cmd.Dir = dir
		cmd.Env = append(fixture.Env(dir, "GIT_TERMINAL_PROMPT=0"), env...)
		return cmd.CombinedOutput()
	}
	if _, err := push(); err == nil {
		t.Error("the push needed no token")
	}
	ok(t, f.AwaitPush(t.Context()))
	if out, err := push(f.GitEnv()...); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func followPulls(t *testing.T, s forgetest.Server, f forge.Forge) {
	ctx := t.Context()
	for _, branch := range []string{"m/a", "m/b", "m/c", "more", "m/a"} {
		_, err := f.Open(ctx, proposal(branch))
		ok(t, err)
	}
	first, err := f.Update(ctx, 1, forge.Proposal{Title: strings.Repeat("é", 300), Body: strings.Repeat("x", forge.MaxBody)})
	ok(t, err)
	if len(first.Title) > forge.MaxTitle || len(first.Body) != forge.MaxBody || len(first.Head) != 40 {
		t.Errorf("after the update: %.500v", first)
	}
	_, err = f.Update(ctx, 1, forge.Proposal{Title: "t", Body: strings.Repeat("x", forge.MaxBody+1)})
	wantError(t, err, "the limit is")
	for _, want := range []bool{false, true} {
		if got, err := f.Failing(ctx, first); got != want || err != nil {
			t.Errorf("failing is %v, %v; want %v", got, err, want)
		}
		s.Fail(t, "app", 1)
	}
	ok(t, f.Close(ctx, 2, "Not needed."))
	if got := s.Comments(t, "app", 2); !slices.Equal(got, []string{"Not needed."}) {
		t.Errorf("comments: %q", got)
	}
	for range 2 {
		if again, err := f.Open(ctx, proposal("m/b")); again.Number != 5 {
			t.Errorf("after a closed one: %v, %v", again, err)
		}
	}
	s.Merge(t, "app", 3)
	fixture.Git(t, forgetest.Clone(t, s, "app"), "push", "-q", forgetest.Authorized(s, "app"), ":m/c")
	if merged, err := f.Pull(ctx, 3); merged.State != orchestrator.PullMerged || merged.Branch != "m/c" {
		t.Errorf("after the merge: %v, %v", merged, err)
	}
	got, err := f.Pulls(ctx, "m")
	ok(t, err)
	all := s.Pulls(t, "app")
	if len(all) != 5 || !slices.Equal(got, []forge.Pull{all[4], all[2], all[1], all[0]}) || all[1].State != orchestrator.PullClosed || all[1].Body != "Because." {
		t.Errorf("got %.80v\nof %.80v", got, all)
	}
}
