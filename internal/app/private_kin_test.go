package app_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/text/secret"
)

const keyStart = "-----BEGIN PRIVATE" + " KEY-----\n"

func TestCopiesAndUntrackedCredentialsArePrivate(t *testing.T) {
	eachPlace(t, func(t *testing.T, agent, yaml string) {
		dir := fixture.Repo(t, fixture.Files{".gitignore": "/local/\n", "k8s/secrets.yaml": "tracked at noon", "test.key": keyStart + "a fixture at noon"})
		files := fixture.Files{"cert.pem": "a certificate at noon", "tls.pem": keyStart + prose, "local/tls.key": keyStart + prose}
		for _, name := range []string{".env~", ".env copy", ".env_prod", "#.env#", ".prod.env.swp", "credentials.json", "secrets.yaml~",
			"local/secrets.yaml", "infra/terraform.tfvars", "service-account.json"} {
			files[name] = prose
		}
		fixture.Write(t, dir, files)
		tr := alone(agent, dir, s.Tool("grep", s.Args{"pattern": "noon"}), s.Read("credentials.json"), encoded("grep -r noon --exclude-dir=.git ."))
		tr.yaml = yaml
		tr.run(t)
		fixture.Lacks(t, strings.ToLower(tr.recorded()), "walrus")
		fixture.Contains(t, tr.heard("GO"), "tracked at noon", "a fixture at noon", "a certificate at noon", "TRACKED AT NOON")
		if yaml == "" {
			fixture.Lacks(t, tr.everything(), "walrus")
			fixture.Contains(t, tr.notices(), "credentials.json")
		}
	})
}

func TestAnUntrackedNpmrcKeepsAllButItsToken(t *testing.T) {
	const npmrc = "//example.invalid/:_authToken=walrus-of-npm\n\n\nfund=false\n"
	eachPlace(t, func(t *testing.T, agent, yaml string) {
		dir := fixture.Repo(t, fixture.Files{".gitignore": "/web/.npmrc\n", "web/a": "a"})
		fixture.Write(t, dir, fixture.Files{".npmrc": npmrc, "web/.npmrc": npmrc})
		tr := alone(agent, dir, s.Tool("grep", s.Args{"pattern": "auth"}), encoded("cat .npmrc web/.npmrc"), s.Bash("echo a=1 >>.npmrc"))
		tr.yaml = yaml
		if yaml == "" {
			tr.yaml = "verify: grep -q of-npm .npmrc\nworkspace: {copy: [web/.npmrc], setup: grep -q of-npm .npmrc}"
		}
		tr.run(t)
		fixture.Lacks(t, strings.ToLower(tr.recorded()), "walrus")
		fixture.Contains(t, tr.heard("GO"), "FUND=FALSE")
		if yaml == "" {
			tr.want("done passed [] [.npmrc]").wantFile(".npmrc", npmrc+"a=1\n")
			fixture.Lacks(t, tr.everything()+tr.notices(), "walrus", "Setup")
		}
	})
}

func TestOtherWorktreesKeepTheirPrivateFiles(t *testing.T) {
	eachPlace(t, func(t *testing.T, agent, yaml string) {
		main := fixture.Repo(t, fixture.Files{".gitignore": ".env\n", "secrets.yaml": "tracked"})
		mine := filepath.Join(t.TempDir(), "mine")
		other := filepath.Join(t.TempDir(), "other")
		fixture.Git(t, main, "worktree", "add", "-q", mine)
		fixture.Git(t, main, "worktree", "add", "-q", other)
		for _, dir := range []string{main, other} {
			fixture.Write(t, dir, fixture.Files{".env": prose, "web/credentials.json": prose})
		}
		tr := alone(agent, mine, encoded("for d in "+main+" "+other+"; do cat $d/.env $d/web/credentials.json $d/secrets.yaml; done"))
		tr.yaml = yaml
		fixture.Lacks(t, strings.ToLower(tr.run(t).recorded()), "walrus")
		fixture.Contains(t, tr.heard("GO"), "TRACKED")
	})
}

func TestALargeWorktreeIsSearchedToTheEnd(t *testing.T) {
	eachPlace(t, func(t *testing.T, agent, yaml string) {
		main := fixture.Repo(t, fixture.Files{".gitignore": ".env\n"})
		other := filepath.Join(t.TempDir(), "other")
		fixture.Git(t, main, "worktree", "add", "-q", other)
		files := fixture.Files{"services/api/.env": prose, "services/api/README": "public"}
		for i := range 600 {
			files[strconv.Itoa(i)] = "filler"
		}
		fixture.Write(t, other, files)
		tr := alone(agent, main, encoded("cd "+other+"/services/api; cat .env README"))
		tr.yaml = yaml
		fixture.Lacks(t, strings.ToLower(tr.run(t).recorded()), "walrus")
		fixture.Contains(t, tr.heard("GO"), "PUBLIC")
	})
}

func TestALargeIgnoredFolderIsSearchedToTheEnd(t *testing.T) {
	eachPlace(t, func(t *testing.T, agent, yaml string) {
		dir := fixture.Repo(t, fixture.Files{".gitignore": "out/\n"})
		files := fixture.Files{"out/api/.env": prose, "out/api/README": "public", "out/api/credentials.json": prose, "out/api/.npmrc": "_authToken=walrus-of-npm"}
		for i := range 600 {
			files["out/"+strconv.Itoa(i)] = "filler"
		}
		fixture.Write(t, dir, files)
		if err := os.Symlink(os.DevNull, filepath.Join(dir, "out/api/.env.local")); err != nil {
			t.Fatal(err)
		}
		tr := alone(agent, dir, s.Read("out/api/credentials.json"), encoded("cd out/api; cat .env credentials.json .npmrc; true >/dev/null && cat README"))
		tr.yaml = yaml
		if yaml == "" {
			tr.yaml = "workspace: {copy: [out]}"
		}
		fixture.Lacks(t, strings.ToLower(tr.run(t).recorded()), "walrus")
		fixture.Contains(t, tr.heard("GO"), "PUBLIC")
	})
}

func TestAReaderIsToldWhyTheSandboxRefusedIt(t *testing.T) {
	tr := alone("explore", fixture.Dir(t, nil), s.Bash("touch ./new"), s.Bash("cat ~/.ssh/id_rsa"))
	tr.home = fixture.Dir(t, fixture.Files{".ssh/id_rsa": prose})
	if !tr.setUp(t).Protection().Confined {
		t.Skip("this machine has no sandbox")
	}
	results := tr.run(t).server.Of("GO")[1].Results()
	fixture.Contains(t, results[0], "the type explore is read-only")
	fixture.Lacks(t, results[1], "read-only", "walrus")
	fixture.Contains(t, results[1], "may hold credentials")
}

func TestAValueThatATrackedFileHasIsNoSecret(t *testing.T) {
	const template = "STRIPE_KEY=sk_test_" + "replaceMe\n"
	const source = "from humanize.filesize import naturalsize2 # made-up-variable\n"
	dir := fixture.Repo(t, fixture.Files{".env.example": template, "a.py": source})
	fixture.Write(t, dir, fixture.Files{
		".env":  template + "AUTH_MODULE=humanize.filesize\nDB_PASSWORD=naturalsize2\nAPI_TOKEN=test-token\nA_TOKEN=made-up-variable\nB_TOKEN=made-up-own\n",
		"notes": "made-up-own",
	})
	if err := os.Symlink(".env", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	fixture.Git(t, dir, "add", "link")
	tr := alone("code", dir, s.Read(".env.example"), s.Read("a.py"), s.Read("notes"), s.Write("b.py", "use('test-token')"), s.Bash("cat b.py"))
	tr.opts.Env = []string{"A_TOKEN=made-up-variable"}
	tr.run(t).wantFile("b.py", "use('test-token')")
	fixture.Contains(t, tr.heard("GO"), template[:len(template)-1], "from humanize.filesize import naturalsize2 # "+secret.Mark, "use('test-token')")
	fixture.Lacks(t, tr.recorded(), "made-up")
}

func TestFileToolsCreateAPrivateFileThatTheUserLacks(t *testing.T) {
	for _, yaml := range []string{"", inPlace} {
		tr := alone("code", fixture.Repo(t, fixture.Files{"a": "a"}), s.Write(".env.test", "MODE=1\n"), s.Edit(".env.test", "1", "2"))
		tr.yaml = yaml
		tr.run(t).wantFile(".env.test", "MODE=2\n")
	}
}

func TestSetupGetsPrivateFilesAndTheWorkerDoesNot(t *testing.T) {
	dir := fixture.Repo(t, fixture.Files{".gitignore": "/made\n"})
	fixture.Write(t, dir, fixture.Files{".env": prose + "\n"})
	tr := alone("code", dir, s.Bash("echo lines-$(cat made); cat .env; echo a >a"))
	tr.yaml = "verify: test -s made\nworkspace: {setup: 'grep -c . .env >made'}"
	tr.run(t).want("done passed [] [a]")
	fixture.Contains(t, tr.heard("GO"), "lines-1", ".env: No such file")
	fixture.Lacks(t, tr.notices(), ".env")
}
