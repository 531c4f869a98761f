package sandbox

import (
	"archive/zip"
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// goProxy serves version 1.0.0 of the named modules.
func (f *fixture) goProxy(modules ...string) *httptest.Server {
	for _, module := range modules {
		var archive bytes.Buffer
		z := zip.NewWriter(&archive)
		w, err := z.Create(module + "@v1.0.0/dep.go")
		must(f.T, err)
		_, err = w.Write([]byte("package dep\n"))
		must(f.T, err)
		must(f.T, z.Close())
		for ext, text := range map[string]string{".zip": archive.String(), ".mod": "module " + module + "\n", ".info": `{"Version":"v1.0.0"}`} {
			f.write("proxy/"+module+"/@v/v1.0.0"+ext, text)
		}
	}
	server := httptest.NewServer(http.FileServer(http.Dir(f.root + "/proxy")))
	f.Cleanup(server.Close)
	return server
}

func TestGoFindsOldAndNewModules(t *testing.T) {
	f := newFixture(t, detected(t))
	f.need("go")
	f.env = append(f.env, "GOPROXY="+f.goProxy("example.test/old", "example.test/new").URL, "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOTOOLCHAIN=local")
	f.write("home/.config/go/telemetry/mode", "off")
	f.write("home/state/slot/a.go", `package a; import _ "example.test/old"`)
	f.outside("go mod init a; go get example.test/old@v1.0.0")
	f.passes("go build")
	f.fails("go get example.test/new@v1.0.0", "verify.network")

	f.write("home/state/slot/b.go", `package a; import _ "example.test/new"`)
	f.policy.Network = true
	f.passes("go get example.test/new@v1.0.0")
	f.policy.Network, f.policy.Writable, f.policy.Readable = false, nil, []string{f.slot}
	f.passes("go build")
}

func TestGitReadsWithoutWritingOrTokens(t *testing.T) {
	eachKernel(t, func(f *fixture) {
		f.need("git")
		f.write("home/.gitconfig", "[user]\nname = Ada\nemail = ada@example.test\n[url \"https://ada:hunter2@example.test/\"]\ninsteadOf = work:\n[github]\ntoken = hunter2\n")
		f.outside("git init -q; git add .; git commit -qm first; echo more >>file")
		f.policy.Writable, f.policy.Readable = nil, []string{f.slot}
		got := f.passes("git log --format=%s; git status -s; git diff --name-only; git config user.name; git ls-remote --get-url work:x; ! git config -l | grep hunter2")
		if want := "first\n M file\nfile\nAda\nhttps://example.test/x"; got != want {
			f.Errorf("got %q, want %q", got, want)
		}
		f.fails("cat $HOME/.gitconfig", hiddenHint)
	})
}

func TestSettingsAreCopiedWithoutSecrets(t *testing.T) {
	f := newFixture(t, detected(t))
	f.write("home/.npmrc", "registry=https://mirror.test/\n//mirror.test/:_authToken=hunter2\n//other.test/:_authToken=${NPM_TOKEN}\n")
	f.write("home/.m2/settings.xml", `<?xml version="1.0" encoding="ISO-8859-1"?><settings>
		<servers><server><id>corp</id><configuration>hunter2</configuration></server></servers>
		<mirrors><mirror><id>corp</id><url>https://ada:hunter2@mirror.test/</url></mirror></mirrors>
		<profiles><profile><properties><gpg.passphrase>hunter2</gpg.passphrase></properties></profile></profiles></settings>`)
	got := f.passes("cat $NPM_CONFIG_USERCONFIG ${MAVEN_OPTS##*=}/.m2/settings.xml")
	for _, want := range []string{"registry=https://mirror.test/\n//other.test/:_authToken=${NPM_TOKEN}\n", "<id>corp</id><url>https://mirror.test/</url>"} {
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("want %q and no secret in:\n%s", want, got)
		}
	}
	f.fails("cat $HOME/.npmrc", hiddenHint)
	f.fails("cat $HOME/.m2/settings.xml", hiddenHint)
}

func TestCargoKeepsTheUsersCrates(t *testing.T) {
	f := newFixture(t, detected(t))
	f.write("home/.cargo/registry/cache/r/old.crate", "old ")
	f.write("home/.cargo/registry/index/r/entry", "index ")
	const list = "cd ${CARGO_HOME:-$HOME/.cargo}/registry; cat cache/r/* index/r/*"
	f.passes(list)
	f.policy.Network = true
	f.passes("mkdir -p $CARGO_HOME/registry/cache/r; printf 'new ' >$CARGO_HOME/registry/cache/r/new.crate")
	f.policy.Network = false
	if got := f.passes(list + "; : >index/r/entry"); got != "new old index" {
		t.Errorf("got %q", got)
	}
}
