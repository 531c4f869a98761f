// Package forgetest starts forges on loopback: fakes of GitHub and GitLab, and a real Gitea.
package forgetest

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/testkit/fixture"
)

// Owner owns every repository.
const Owner = "acme"

// Server is a forge that lasts until its test ends. Repositories go by their bare names.
type Server interface {
	Kind() forge.Kind
	// URL is its web address.
	URL() string
	Token() string
	// Env has the variables with which muster finds the server and the token, and needs no flag.
	Env() []string
	// Create makes a private repository with files on main, and returns its Remote.
	Create(t testing.TB, repo string, files fixture.Files) string
	// Remote is a repository's git address, without credentials.
	Remote(repo string) string
	// Pulls returns those of any state, oldest first.
	Pulls(t testing.TB, repo string) []forge.Pull
	// Merge makes a merge commit, and keeps the branch.
	Merge(t testing.TB, repo string, number int)
	Close(t testing.TB, repo string, number int)
	// Fail reports a failed check on a pull request's head.
	Fail(t testing.TB, repo string, number int)
	Comments(t testing.TB, repo string, number int) []string
}

// Each runs test against each of the three forges, in parallel.
func Each(t *testing.T, test func(*testing.T, Server)) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab, forge.Gitea} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, Start(t, kind))
		})
	}
}

// Start starts a forge of that kind.
func Start(t testing.TB, kind forge.Kind) Server {
	switch kind {
	case forge.GitHub:
		return GitHub(t)
	case forge.GitLab:
		return GitLab(t)
	}
	return Gitea(t)
}

// Authorized returns a repository's git address with the token in it, for a test to act as a person.
func Authorized(s Server, repo string) string {
	u, _ := url.Parse(s.Remote(repo)) // the server made it
	u.User = url.UserPassword(Owner, s.Token())
	return u.String()
}

// Clone returns a new clone whose origin has no credentials.
func Clone(t testing.TB, s Server, repo string) string {
	t.Helper()
	dir := fixture.Dir(t, nil)
	fixture.Git(t, dir, "clone", "-q", Authorized(s, repo), ".")
	fixture.Git(t, dir, "remote", "set-url", "origin", s.Remote(repo))
	return dir
}

// Push commits files to a branch as a person would, and returns the commit. A new branch starts from main.
func Push(t testing.TB, s Server, repo, branch string, files fixture.Files) string {
	t.Helper()
	dir := Clone(t, s, repo)
	if fixture.Git(t, dir, "for-each-ref", "--format=%(refname)", "refs/remotes/origin/"+branch) == "refs/remotes/origin/"+branch {
		fixture.Git(t, dir, "checkout", "-q", "--detach", "origin/"+branch)
	}
	fixture.Write(t, dir, files)
	fixture.Git(t, dir, "add", "-A")
	fixture.Git(t, dir, "commit", "-q", "-m", "A person's change")
	fixture.Git(t, dir, "push", "-q", Authorized(s, repo), "HEAD:refs/heads/"+branch)
	return fixture.Git(t, dir, "rev-parse", "HEAD")
}

type object = map[string]any

func encode(v any) []byte {
	data, _ := json.Marshal(v) // only plain values come here
	return data
}
