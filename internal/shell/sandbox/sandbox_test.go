package sandbox

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestScrub(t *testing.T) {
	kept := strings.Fields(`PATH=/bin PWD=/a OLDPWD=/b GOFLAGS=-mod=mod TOKENIZERS_PARALLELISM=false COREPACK_INTEGRITY_KEYS=0
		HTTPS_PROXY=http://proxy.test:3128 SSL_CERT_FILE=/ca.pem GIT_AUTHOR_NAME=Ada KEYBOARD=us MAX_TOKENS=5 GOPRIVATE=example.test
		REMOTE=ssh://git@example.test:22/a DATABASE_URL=postgres://db.test/a NPM_TOKEN=passed CORP_A_KEY=passed`)
	removed := strings.Fields(`OPENAI_API_KEY=x CORP_KEY=x GITHUB_TOKEN=x AWS_SECRET_ACCESS_KEY=x AWS_ACCESS_KEY_ID=x PGPASSWORD=x MYSQL_PWD=x
		npm_config__authToken=x GOOGLE_APPLICATION_CREDENTIALS=x SSH_AUTH_SOCK=x GPG_AGENT_INFO=x DBUS_SESSION_BUS_ADDRESS=x DOCKER_HOST=x
		http_proxy=http://ada:x@proxy.test REDIS_URL=redis://:x@db.test JDBC=jdbc:a?password=x GH_PAT=x`)
	if diff := cmp.Diff(kept, Scrub(slices.Concat(removed, kept), []string{"NPM_TOKEN", "CORP_A_*"})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if Scrub(removed, nil) == nil {
		t.Error("nil would stand for the whole environment")
	}
}

func TestScrubRenumbersGitSettings(t *testing.T) {
	got := Scrub([]string{"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Private-Token: x",
		"GIT_CONFIG_KEY_1=safe.directory", "GIT_CONFIG_VALUE_1=*"}, nil)
	if diff := cmp.Diff([]string{"GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*", "GIT_CONFIG_COUNT=1"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
