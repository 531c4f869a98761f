package forge

import (
	"cmp"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestTheServerAndItsToken(t *testing.T) {
	const all = "GH_TOKEN=1 GITHUB_TOKEN=2 GH_ENTERPRISE_TOKEN=3 GITLAB_TOKEN=4 FORGEJO_TOKEN=5 "
	for _, c := range []struct {
		remote, url, env, want string
		kind                   Kind
	}{
		{remote: "git@github.com:o/r.git", want: "github https://api.github.com/ o/r GH_TOKEN"},
		{remote: "ssh://git@ssh.github.com:443/o/r", want: "github https://api.github.com/ o/r GH_TOKEN"},
		{remote: "https://u:hunter2@GitHub.com:443/o/r.git/", env: "GITHUB_TOKEN=2", want: "github https://api.github.com/ o/r GITHUB_TOKEN"},
		{remote: "git@work:o/r", url: "github.com", want: "github https://api.github.com/ o/r GH_TOKEN"},
		{remote: "https://x.ghe.com/o/r", want: "github https://api.x.ghe.com/ o/r GH_ENTERPRISE_TOKEN"},
		{remote: "https://h.test/o/r", env: "GITHUB_SERVER_URL=https://h.test GITHUB_TOKEN=2", want: "github https://h.test/api/v3/ o/r GITHUB_TOKEN"},
		{remote: "git@gitlab.com:g/s/r.git", want: "gitlab https://gitlab.com/api/v4/ g/s/r GITLAB_TOKEN"},
		{remote: "https://h.test:8443/lab/g/s/r", env: all + "CI_SERVER_URL=https://h.test:8443/lab", want: "gitlab https://h.test:8443/lab/api/v4/ g/s/r GITLAB_TOKEN"},
		{remote: "ssh://git@h.test:2222/lab/r", kind: GitLab, url: "https://h.test/lab/api/v4", want: "gitlab https://h.test/lab/api/v4/ lab/r GITLAB_TOKEN"},
		{remote: "ssh://git@h.test:2222/o/r", kind: "Forgejo", want: "gitea https://h.test/api/v1/ o/r FORGEJO_TOKEN"},
		{remote: "https://h.test/tea/o/r", kind: Gitea, want: "gitea https://h.test/tea/api/v1/ o/r FORGEJO_TOKEN"},
		{remote: "git@[::1]:o/r", kind: Gitea, want: "gitea https://[::1]/api/v1/ o/r FORGEJO_TOKEN"},
		{remote: "https://h.test/o/r", env: "GITEA_ACTIONS=true GITHUB_SERVER_URL=https://h.test GITHUB_TOKEN=2", want: "gitea https://h.test/api/v1/ o/r GITHUB_TOKEN"},
		{remote: "http://h.test/o/r", kind: Gitea, url: "http://h.test", want: "gitea http://h.test/api/v1/ o/r FORGEJO_TOKEN"},

		{remote: "http://u:hunter2@h.test/o/r", kind: Gitea, want: "unencrypted"},
		{remote: "https://github.com.h.test/o/r", want: "give --forge"},
		{remote: "https://h.test/o/r", kind: GitHub, url: "https://h.test", env: "GH_TOKEN=1", want: "(GH_TOKEN is for another server); set GH_ENTERPRISE_TOKEN"},
		{remote: "https://codeberg.org/o/r", env: "GITHUB_TOKEN=2", want: "set GITEA_TOKEN"},
		{remote: "https://github.com/o/r", env: "GITHUB_SERVER_URL=https://h.test GITHUB_TOKEN=2", want: "is for another server"},
		{remote: "https://gitlab.com/o/r", env: all + "GITLAB_HOST=h.test", want: "not for gitlab.com"},
		{remote: "https://gitlab.com/o/r", env: "CI_JOB_TOKEN=6", want: "CI_JOB_TOKEN cannot"},
		{remote: "https://u:hunter2/x@github.com/o/r", want: "not a valid URL"},
		{remote: "https://hunter2:1/x@github.com/o/r", want: "not a valid URL"},
		{remote: "https://github.com/o/..", want: "OWNER/REPOSITORY"},
		{remote: `C:\o\r`, want: "is a folder"},
		{remote: "https://h.test/o/r", kind: "svn", want: "unknown forge"},
	} {
		var got string
		f, err := Connect(t.Context(), Config{Remote: c.remote, Kind: c.kind, URL: c.url, Env: strings.Fields(cmp.Or(c.env, all))})
		if r, ok := f.(*repository); ok {
			got = strings.Join([]string{string(r.Kind()), r.server.api().String(), r.server.path, r.transport.token.variable}, " ")
		} else {
			got = err.Error()
		}
		fixture.Contains(t, c.remote+" gives "+got, c.want)
		fixture.Lacks(t, got, "hunter2")
	}
}

func TestGitGetsTheTokenOnlyForItsServer(t *testing.T) {
	env := []string{"GH_TOKEN=1", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=a.b", "GIT_CONFIG_VALUE_0=c"}
	for remote, gets := range map[string]bool{"https://github.com/o/r": true, "http://github.com/o/r": false, "https://h.test/o/r": false, "git@github.com:o/r": false} {
		f, err := Connect(t.Context(), Config{Remote: remote, URL: "github.com", Env: env})
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(f.GitEnv(), " ")
		if strings.Contains(got, "Authorization") != gets || strings.Contains(got, "GIT_CONFIG_KEY_0=a.b") != gets {
			t.Errorf("%s: %s", remote, got)
		}
	}
}

func FuzzLocate(f *testing.F) {
	f.Add("https://u:p@github.com/o/r.git", "")
	f.Add("git@h:g/s/r", "http://h/x")
	f.Fuzz(func(t *testing.T, remote, web string) {
		for _, kind := range []Kind{"", GitHub, GitLab} {
			s, err := locate(Config{Remote: remote, URL: web, Kind: kind}, nil)
			if err != nil {
				continue
			}
			_, err = s.token(environment{"GH_TOKEN": "1"})
			if s.web.User != nil || err == nil && s.api().Host != "api.github.com" {
				t.Errorf("%q and %q lead to %s", remote, web, s.api())
			}
		}
	})
}

func TestGitHubsPace(t *testing.T) {
	s := server{kind: GitHub}
	s.web, _ = parseWeb("github.com")
	account := token{value: t.TempDir()}
	writes, pushes := pacers(s, account, nil)
	now := time.Now()
	for i := range 500 {
		if wait := writes.reserve(now); wait != time.Duration(i)*time.Second {
			t.Fatalf("write %d waits %s", i, wait)
		}
		if wait := pushes.reserve(now); wait != time.Duration(i/6)*time.Minute {
			t.Fatalf("push %d waits %s", i, wait)
		}
	}
	writes, _ = pacers(s, account, nil)
	if wait := writes.reserve(now); wait != time.Hour {
		t.Errorf("the next write, to another repository, waits %s", wait)
	}
}

func TestAskedWait(t *testing.T) {
	const date = "Thu, 01 Jan 1970 00:01:00 GMT"
	for want, h := range map[time.Duration]http.Header{
		7 * time.Second:  {"Retry-After": {"7"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"90"}},
		9 * time.Second:  {"Retry-After": {"Thu, 01 Jan 1970 00:01:09 GMT"}},
		31 * time.Second: {"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"90"}},
		0:                {"X-Ratelimit-Remaining": {"5"}, "X-Ratelimit-Reset": {"90"}},
	} {
		h.Set("Date", date)
		if got := askedWait(h); got != want {
			t.Errorf("%v asks for %s, not %s", h, want, got)
		}
	}
}
