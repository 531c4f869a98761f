package app_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/text/secret"
)

const readerWithBash = "agents: {explore: {tools: [read, grep, glob, bash]}}\n"

// eachPlace runs a test for a writer in a slot, a writer in place, and a reader.
func eachPlace(t *testing.T, test func(t *testing.T, agent, yaml string)) {
	t.Helper()
	needMounts(t)
	t.Run("in a slot", func(t *testing.T) { test(t, "code", "") })
	t.Run("in place", func(t *testing.T) { test(t, "code", inPlace) })
	t.Run("as a reader", func(t *testing.T) { test(t, "explore", readerWithBash) })
}

// encoded prints a command's output in capitals, in which no secret is recognized.
func encoded(command string) s.Call { return s.Bash("{ " + command + "; } | tr a-z A-Z") }

func TestSettingsWorkWithoutTheirSecrets(t *testing.T) {
	eachPlace(t, func(t *testing.T, agent, yaml string) {
		dir := fixture.Repo(t, fixture.Files{".gitignore": ".npmrc", ".npmrc": "//example.invalid/:_authToken=walrus-of-npm\n", ".yarnrc.yml": "npmAuthToken: walrus-of-the-project\n"})
		fixture.Git(t, dir, "remote", "add", "origin", "https://me:walrus@example.invalid/a.git")
		fixture.Git(t, dir, "config", "github.token", "walrus")
		tr := alone(agent, dir, s.Read(".git/config"), s.Read(".yarnrc.yml"), s.Bash("git remote get-url origin; . ~/.bashrc; echo $EDITOR"),
			encoded("git config -l; cat .git/config .npmrc ~/.bashrc ~/.more ~/.cargo/config.toml ~/.yarnrc.yml"))
		tr.yaml = yaml
		tr.home = fixture.Dir(t, fixture.Files{
			".bashrc":            "if true; then export SSHPASS=walrus; fi\nGH_TOKEN=walrus-of-the-shell\nEDITOR=some-editor\n",
			".gitconfig":         "[include]\npath = .more\n",
			".more":              "[sendemail]\nsmtpPass = walrus\n",
			".cargo/config.toml": "[registries.corp]\nindex = \"https://example.invalid/index\"\ntoken = \"walrus-of-cargo\"\n",
			".cargo/credentials": "x",
			".yarnrc.yml":        "npmAuthToken: walrus-of-yarn\nnpmAuthIdent: \"me:walrus\"\n",
		})
		tr.run(t)
		fixture.Lacks(t, strings.ToLower(tr.recorded()), "walrus")
		fixture.Contains(t, tr.heard("GO"), "https://example.invalid/a.git\nsome-editor", "EXAMPLE.INVALID/INDEX", `TOKEN = ""`)
	})
}

func TestFilesThatGitKeepsToTheUserArePrivate(t *testing.T) {
	eachPlace(t, func(t *testing.T, agent, yaml string) {
		dir := fixture.Repo(t, fixture.Files{"db.ini": "login = nobody\n", "same.ini": "never edited", "tracked.mine": "committed text"})
		fixture.Git(t, dir, "update-index", "--skip-worktree", "db.ini", "same.ini")
		fixture.Write(t, dir, fixture.Files{
			"db.ini": "login = walrus\n", "a.mine": prose, ".idea/db.xml": prose, "excluded.txt": prose, ".git/info/exclude": "excluded.txt\nPLAN.md\n",
			"PLAN.md": "the plan", "shown.mine": "shown again",
		})
		const all = "db.ini same.ini tracked.mine a.mine .idea/db.xml excluded.txt PLAN.md shown.mine"
		calls := []s.Call{encoded("cat " + all + "; git status -s"), s.Tool("grep", s.Args{"pattern": "login"})}
		for name := range strings.FieldsSeq(all) {
			calls = append(calls, s.Read(name))
		}
		tr := alone(agent, dir, calls...)
		tr.parts["GO"] = append(tr.parts["GO"], says("ok", "ok", "ok")...)
		tr.yaml = yaml + "verify: {command: cat db.ini; false, always: true}\nsandbox: {hide: ['!shown.mine']}"
		tr.home = fixture.Dir(t, fixture.Files{".config/git/ignore": "*.mine\n.idea/\n"})
		tr.run(t)
		fixture.Lacks(t, strings.ToLower(tr.recorded()), "walrus")
		fixture.Contains(t, tr.heard("GO"), "never edited", "NEVER EDITED", "committed text", "COMMITTED TEXT")
		if yaml == inPlace {
			fixture.Contains(t, tr.heard("GO"), "the plan", "THE PLAN", "shown again", "SHOWN AGAIN")
		}
	})
}

func TestGitShowsNoPrivateFile(t *testing.T) {
	eachPlace(t, func(t *testing.T, agent, yaml string) {
		dir := fixture.Repo(t, fixture.Files{".env": "A=walrus one\nPORT=3000\n", "old.env": "B=walrus two\n", "a.txt": "old\nPORT=3000\n"})
		fixture.Git(t, dir, "rm", "-q", "old.env")
		fixture.Git(t, dir, "commit", "-qm", "Remove it")
		fixture.Write(t, dir, fixture.Files{".env": "A=walrus stashed\n"})
		fixture.Git(t, dir, "stash")
		fixture.Write(t, dir, fixture.Files{".env": "A=walrus staged\n", "new.env": "C=walrus new\n"})
		fixture.Git(t, dir, "add", ".env", "new.env")
		fixture.Write(t, dir, fixture.Files{".env": "A=walrus edited\n", "a.txt": "new\nPORT=3000\n"})
		tr := alone(agent, dir, s.Bash("git log -p --all; git show HEAD:.env HEAD~:old.env; git stash show -p; git archive HEAD | tar -xO"),
			encoded("git diff --cached; git show :new.env"), s.Bash("git diff HEAD && git diff && git status -s && echo it-$?; cat a.txt"))
		tr.yaml = yaml
		tr.run(t)
		fixture.Lacks(t, strings.ToLower(tr.recorded()), "walrus")
		fixture.Contains(t, tr.heard("GO"), "+new", "it-0\nnew\nPORT=3000")
	})
}

func TestAReaderOfTheTipUsesGitBesideAPrivateFile(t *testing.T) {
	needMounts(t)
	tr := (&trial{
		dir:  fixture.Repo(t, fixture.Files{".env": prose, "a.txt": "old"}),
		yaml: readerWithBash,
		parts: s.Parts{
			"GO":    {s.Use(s.Task("code", "WRITE")), s.Use(s.Task("explore", "LOOK")), s.Say("ok")},
			"WRITE": edits("a.txt", "old", "new"),
			"LOOK":  {s.Use(s.Bash("git diff && git status -s && echo it-$?")), s.Say("ok")},
		},
	}).run(t)
	fixture.Contains(t, tr.heard("LOOK"), "+new", "it-0")
	fixture.Lacks(t, tr.heard("LOOK"), ".env")
}

func TestWhatACheckPrintsOfAPrivateFileIsHidden(t *testing.T) {
	dir := fixture.Repo(t, fixture.Files{".env.example": "API_KEY=put-your-key-here\n", "README": "Replace put-your-key-here.\n"})
	fixture.Write(t, dir, fixture.Files{".env": "# " + prose + "\nexport DB_PASSWORD=sunflower\nAPI_KEY=put-your-key-here\n"})
	tr := alone("code", dir, s.Read("README"), s.Write("a.txt", "a"))
	tr.parts["GO"] = append(tr.parts["GO"], says("ok", "ok", "ok")...)
	tr.yaml = "verify: test ! -e a.txt || { cat .env; . ./.env; echo refused $DB_PASSWORD; false; }"
	tr.run(t)
	fixture.Lacks(t, tr.recorded(), prose, "sunflower")
	fixture.Contains(t, tr.heard("GO"), "refused "+secret.Mark, "Replace put-your-key-here.")
}

func TestATestsOwnSecretStaysReadable(t *testing.T) {
	dir := fixture.Repo(t, fixture.Files{".env.test": "JWT_SECRET=test-secret-key\nAPI_TOKEN=dev-walrus\n", "a.py": "sign('test-secret-key')\n"})
	tr := alone("code", dir, s.Bash("cat a.py; git show HEAD:.env.test"), s.Read("a.py"), s.Edit("a.py", "sign('test-secret-key')", "check('test-secret-key')")).run(t)
	fixture.Contains(t, tr.heard("GO"), "1\tsign('test-secret-key')")
	fixture.Lacks(t, tr.recorded(), "walrus")
	tr.wantFile("a.py", "check('test-secret-key')\n")
}

func TestOrdinaryCommandsFindNoPrivateFile(t *testing.T) {
	eachPlace(t, func(t *testing.T, agent, yaml string) {
		dir := fixture.Repo(t, fixture.Files{".gitignore": "/.env\nmaster.key\n", "a.txt": "found"})
		fixture.Write(t, dir, fixture.Files{".env": "A=walrus\n", "web/.env": "B=walrus\n", "config/master.key": "walrus"})
		tr := alone(agent, dir, encoded("grep -r . --exclude-dir=.git .; tar c --exclude=.git . | tar xO; cp .env $TMPDIR/a; cat $TMPDIR/a"),
			encoded("set -a; . ./.env; echo $A"), encoded("git stash -u; git stash show -up; git add -f .env; git diff --cached"))
		tr.yaml = yaml + "verify: 'true'"
		if yaml == "" {
			tr.yaml += "\nworkspace: {copy: [.env, config]}"
		}
		tr.run(t)
		fixture.Lacks(t, strings.ToLower(tr.recorded()), "walrus")
		fixture.Contains(t, tr.heard("GO"), "FOUND")
		tr.wantFile("web/.env", "B=walrus\n")
	})
}
