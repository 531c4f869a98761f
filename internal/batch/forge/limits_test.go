package forge_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/forgetest"
)

// eachFake gives test a repository called app, with the branch m/a.
func eachFake(t *testing.T, test func(*testing.T, *forgetest.Fake, forge.Forge)) {
	t.Parallel()
	for _, s := range []*forgetest.Fake{forgetest.GitHub(t), forgetest.GitLab(t)} {
		t.Run(string(s.Kind()), func(t *testing.T) {
			t.Parallel()
			s.Create(t, "app", fixture.Files{"a": "1"})
			forgetest.Push(t, s, "app", "m/a", fixture.Files{"a": "2"})
			test(t, s, connect(t, s, "app"))
		})
	}
}

func TestALongHistoryIsNotReadWhole(t *testing.T) {
	eachFake(t, func(t *testing.T, s *forgetest.Fake, f forge.Forge) {
		forgetest.Push(t, s, "app", "m/kept", fixture.Files{"a": "3"})
		s.Seed(t, "app", "m/old", "m/kept")
		s.SeedFork(t, "app", "m/a")
		_, err := f.Open(t.Context(), proposal("m/a"))
		ok(t, err)
		s.Seed(t, "app", slices.Repeat([]string{"other"}, 50_000)...)
		s.Seed(t, "app", slices.Repeat([]string{"m/many"}, 450)...)
		got, err := f.Pulls(t.Context(), "m", "m/old", "m/new")
		ok(t, err)
		if len(got) != 453 || got[450].Number != 4 || got[452].Branch != "m/old" || len(s.Requests()) > 17 {
			t.Errorf("%d pull requests in %d requests", len(got), len(s.Requests()))
		}
	})
}

func TestFaultsMakeNoDuplicate(t *testing.T) {
	eachFake(t, func(t *testing.T, s *forgetest.Fake, f forge.Forge) {
		soon := map[string]string{"Retry-After": "0"}
		s.Inject(forgetest.Fault{Method: "GET", Status: 503, Header: soon}, forgetest.Fault{Method: "POST", Status: 429, Header: soon},
			forgetest.Fault{Method: "POST", Status: 500, Header: soon}, forgetest.Fault{Method: "POST", Status: 502, Header: soon, Applied: true})
		pull, err := f.Open(t.Context(), proposal("m/a"))
		ok(t, err)
		s.Inject(forgetest.Fault{Method: "POST", Status: 502, Header: soon, Applied: true})
		wantError(t, f.Close(t.Context(), pull.Number, "Gone."), "comment on the closed")
		if len(s.Pulls(t, "app")) != 1 || len(s.Comments(t, "app", 1)) != 1 {
			t.Errorf("after %q", s.Requests())
		}
		s.Inject(slices.Repeat([]forgetest.Fault{{Method: "POST", Status: 500, Header: soon}}, 4)...)
		_, err = f.Open(t.Context(), proposal("m/a"))
		wantError(t, err, "HTTP 500", "again later")
		s.Inject(slices.Repeat([]forgetest.Fault{{Status: 500, Header: soon}}, 4)...)
		_, err = f.DefaultBranch(t.Context())
		wantError(t, err, "HTTP 500", "again later")
	})
}

func TestALimitIsWaitedOut(t *testing.T) {
	eachFake(t, func(t *testing.T, s *forgetest.Fake, f forge.Forge) {
		s.LimitWrites(1, time.Second)
		_, err := f.Open(t.Context(), proposal("m/a"))
		ok(t, err)
		_, err = f.Update(t.Context(), 1, proposal("again"))
		ok(t, err)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var notice string
		f, err = forge.Connect(ctx, forge.Config{Remote: s.Remote("app"), Env: s.Env(), Notify: func(text string) {
			notice = text
			cancel()
		}})
		ok(t, err)
		s.Inject(forgetest.Fault{Status: 403, Message: "You have exceeded a secondary rate limit."})
		if _, err = f.DefaultBranch(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		fixture.Contains(t, notice, "Waiting 1m0s")
	})
}

func TestRefusalsNameTheFix(t *testing.T) {
	eachFake(t, func(t *testing.T, s *forgetest.Fake, f forge.Forge) {
		for want, fault := range map[string]forgetest.Fault{
			"Settings, Actions": {Status: 403, Message: "GitHub Actions is not permitted to create or approve pull requests."},
			"_TOKEN needs the":  {Status: 403, Message: "insufficient_scope \x1b[2J " + s.Token()},
			"has not lifted":    {Status: 429, Header: map[string]string{"Retry-After": "86400"}},
		} {
			fault.Method = "POST"
			s.Inject(fault)
			_, err := f.Open(t.Context(), proposal("m/a"))
			wantError(t, err, want)
			fixture.Lacks(t, err.Error(), s.Token(), "\x1b")
		}
	})
}

func lsRemote(t *testing.T, f forge.Forge, remote string) error {
	cmd := exec.Command("git", "ls-remote", remote)
	cmd.Dir = t.TempDir()
	cmd.Env = fixture.Env(cmd.Dir, f.GitEnv()...)
	return cmd.Run()
}

func TestNoRedirectTakesTheTokenAway(t *testing.T) {
	t.Parallel()
	var visits atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer other.Close()
	moved := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}))
	defer moved.Close()
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab, forge.Gitea} {
		f, err := forge.Connect(t.Context(), forge.Config{Remote: moved.URL + "/o/r", Kind: kind, Env: []string{"GH_ENTERPRISE_TOKEN=1", "GITLAB_TOKEN=2", "GITEA_TOKEN=3"}})
		ok(t, err)
		_, err = f.DefaultBranch(t.Context())
		wantError(t, err, "where the token is not sent")
		if lsRemote(t, f, moved.URL+"/o/r") == nil || visits.Load() > 0 {
			t.Errorf("%s followed the redirect", kind)
		}
	}
}

func TestAGitLabSubgroupWithoutTheSuffix(t *testing.T) {
	t.Parallel()
	s := forgetest.GitLab(t)
	remote := strings.TrimSuffix(s.Create(t, "team/my.app", nil), ".git")
	f, err := forge.Connect(t.Context(), forge.Config{Remote: remote, Env: s.Env()})
	ok(t, err)
	_, err = f.DefaultBranch(t.Context())
	ok(t, err)
	ok(t, lsRemote(t, f, remote))
	ok(t, lsRemote(t, f, remote+".git"))
}
