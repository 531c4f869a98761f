package campaign

import (
	"strings"
	"testing"

	"github.com/muster/muster/configs"
)

// No server is asked here.
func TestConfineTokens(t *testing.T) {
	at := func(host, kind, forgeURL string) Repository {
		return Repository{URL: "https://" + host + "/acme/api", Batch: Batch{PullFlags: PullFlags{Forge: kind, ForgeURL: forgeURL}}}
	}
	a := at("a.example", "gitlab", "")
	b := at("b.example", "gitlab", "")
	namedB := at("b.example", "gitlab", "https://b.example")
	for name, c := range map[string]struct {
		env  string
		list []Repository
		// want has the variable that each repository is refused for, or "-".
		want string
	}{
		"one server":    {"GITLAB_TOKEN=x", []Repository{a, a}, "- -"},
		"two servers":   {"GITLAB_TOKEN=x", []Repository{a, a, b}, "GITLAB_HOST GITLAB_HOST GITLAB_HOST"},
		"one forge_url": {"GITLAB_TOKEN=x", []Repository{a, a, namedB}, "GITLAB_HOST GITLAB_HOST -"},
		"both named":    {"GITLAB_TOKEN=x GITLAB_HOST=a.example", []Repository{a, namedB, namedB}, "- - -"},
		"two tokens":    {"GITLAB_TOKEN=x GITEA_TOKEN=y", []Repository{a, at("b.example", "gitea", "")}, "- -"},
		"gitea":         {"GITEA_TOKEN=x", []Repository{at("a.example", "gitea", ""), at("b.example", "gitea", "")}, "GITEA_SERVER_URL GITEA_SERVER_URL"},
		"enterprise":    {"GH_ENTERPRISE_TOKEN=x", []Repository{at("a.example", "github", ""), at("b.example", "github", "")}, "GH_HOST GH_HOST"},
	} {
		t.Run(name, func(t *testing.T) {
			f := File{Repositories: c.list}
			f.ConfineTokens(t.Context(), c.list, configs.Env(strings.Fields(c.env)))
			for i, want := range strings.Fields(c.want) {
				err := c.list[i].withheld
				if (err == nil) != (want == "-") || err != nil && !strings.Contains(err.Error(), "set "+want) {
					t.Errorf("repository %d: got %v, want %s", i, err, want)
				}
			}
		})
	}
}
