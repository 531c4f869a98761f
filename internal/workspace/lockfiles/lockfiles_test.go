package lockfiles

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
)

// These tests record the commands. Those of package app run the real tools.

type rig struct {
	*Checkout
	t          *testing.T
	ran, asked []string
	notices    []string
	allows     bool
}

func newRig(t *testing.T, files Files) *rig {
	t.Helper()
	r := &rig{t: t}
	top := fixture.Dir(t, files)
	users, err := LoadFolder(t.Context(), top)
	if err != nil {
		t.Fatal(err)
	}
	r.Checkout = &Checkout{Top: top, UsersTop: fixture.Dir(t, files), Scratch: t.TempDir(), Users: users, Accepted: users}
	r.Run = func(_ context.Context, c Command) (string, error) {
		dir, _ := filepath.Rel(top, c.Dir)
		if !filepath.IsLocal(dir) {
			dir = "stage"
		}
		r.ran = append(r.ran, dir+": "+c.Line)
		return "", nil
	}
	r.Approve = func(_ context.Context, what string) bool {
		r.asked = append(r.asked, what)
		return r.allows
	}
	r.Notify = func(text string) { r.notices = append(r.notices, text) }
	return r
}

func (r *rig) resolve(edits Files) changeset.Resolution {
	r.t.Helper()
	fixture.Write(r.t, r.Top, edits)
	r.ran = nil
	resolution, err := r.Resolve(r.t.Context(), Changes{Search: true}, false)
	if err != nil {
		r.t.Fatal(err)
	}
	return resolution
}

func needs(spec string) string { return `{"dependencies": {"a": "` + spec + `"}}` }

func with(files, more Files) Files {
	all := maps.Clone(files)
	maps.Copy(all, more)
	return all
}

const (
	goMod     = "module m\n\ngo 1.21\n"
	cargoToml = "[package]\nname = 'm'\n[dependencies]\n"
	pyproject = "[project]\nname = 'm'\n"
)

var everything = Files{
	".gitignore":        "ignored/\n.npmrc\n.cargo/\nnpm-shrinkwrap.json\n",
	"package.json":      `{"workspaces": ["ignored/*"], "dependencies": {"old": "github:me/old#v1"}}`,
	"package-lock.json": `{"packages": {"node_modules/b": {"resolved": "https://mirror.test/b/-/b-1.tgz"}}}`,
	"go.mod":            goMod,
	"Cargo.toml":        cargoToml,
	"Cargo.lock":        "",
	"pyproject.toml":    pyproject,
	"uv.lock":           "",
	"requirements.txt":  "",
	"y/package.json":    "{}",
	"y/yarn.lock":       "",
	"y/.yarnrc.yml":     "yarnPath: tools/yarn.js\n",
	"y/tools/yarn.js":   "the user's",
}

func TestWhatTheProjectDidNotUseNeedsApproval(t *testing.T) {
	t.Parallel()
	for want, edits := range map[string]Files{
		"git+https://x.test/a":         {"package.json": needs("git+https://x.test/a#main")},
		"source me/a":                  {"package.json": needs("me/a")},
		"https://x.test/a.tgz":         {"package.json": `{"overrides": {"b": {"c": "https://x.test/a.tgz"}}}`},
		"exec:./run.js":                {"y/package.json": needs("exec:./run.js")},
		"../a/package.json, which is":  {"package.json": needs("file:../a")},
		"changed file a.tgz":           {"package.json": needs("file:a.tgz"), "a.tgz": "packed"},
		"packageManager = npm@1":       {"package.json": `{"packageManager": "npm@1"}`},
		"github:me/hidden":             {"ignored/a/package.json": needs("github:me/hidden"), "package.json": `{"workspaces": ["ignored/*"]}`},
		"registry=https://x.test":      {"package.json": needs("1"), ".npmrc": "registry=https://x.test"},
		"changed file y/tools/yarn.js": {"y/package.json": needs("1"), "y/tools/yarn.js": "the worker's"},
		"source https://escaped.test":  {"package-lock.json": `{"packages": {"node_modules/b": {"resolved": "\u0068ttps://escaped.test/b/-/b-1.tgz"}}}`},
		"source https://ignored.test":  {"package.json": needs("1"), "npm-shrinkwrap.json": `{"x": "https://ignored.test/b.tgz"}`, "y/.keep": ""},
		"source https://classic.test":  {"y/yarn.lock": "b@1:\n  resolved \"https://classic.test/b/-/b-1.tgz#00\"\n"},
		"x.test/b in place of":         {"go.mod": goMod + "require x.test/a v1.0.0\nreplace x.test/a => x.test/b v1.0.0\n"},
		"x.test/c in place of":         {"go.mod": goMod + "require x.test/a v1.0.0\n", "go.work": "go 1.21\nreplace x.test/a => x.test/c v1.0.0\n"},
		"https://x.test/crate":         {"Cargo.toml": cargoToml + "[target.'cfg(unix)'.dev-dependencies]\na = {git = 'https://x.test/crate'}\n"},
		"https://x.test/patch":         {"Cargo.toml": cargoToml + "a = '1'\n[patch.crates-io]\na = {git = 'https://x.test/patch'}\n"},
		"rustc-wrapper":                {"Cargo.toml": cargoToml + "a = '1'\n", ".cargo/config.toml": "[build]\nrustc-wrapper = 'mine'"},
		"git+https://x.test/locked":    {"Cargo.lock": "[[package]]\nsource = 'git+https://x.test/locked#00'\n"},
		"https://x.test/a.whl":         {"pyproject.toml": pyproject + "dependencies = ['a @ https://x.test/a.whl']\n"},
		"tool.uv.index.url":            {"pyproject.toml": pyproject + "dependencies = ['a']\n[[tool.uv.index]]\nurl = 'https://x.test'\n"},
		"changed file uv.toml":         {"pyproject.toml": pyproject + "dependencies = ['a']\n", "uv.toml": "no-build = false"},
		"--extra-index-url":            {"requirements.txt": "-r ignored/more.txt\n", "ignored/more.txt": "--extra-index-url https://x.test\na\n"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, everything)
			problem := r.resolve(edits).Problem
			fixture.Contains(t, problem, want, "approval")
			if len(r.ran) > 0 {
				t.Errorf("without approval it ran %q", r.ran)
			}
			r.allows = true
			fixture.Lacks(t, r.resolve(nil).Problem, "approval")
			if len(r.ran) == 0 {
				t.Error("with approval it ran nothing")
			}
		})
	}
}

func TestWhichStepsAnEditTakes(t *testing.T) {
	t.Parallel()
	const npmInstall = "npm install --ignore-scripts --include=dev"
	workspace := Files{"package.json": `{"workspaces": ["packages/*"]}`, "package-lock.json": "{}", "packages/a/package.json": "{}"}
	for name, c := range map[string]struct {
		before, edits Files
		want          []string
	}{
		"a script":            {everything, Files{"y/package.json": `{"version": "2.0.0", "scripts": {"test": "true"}}`}, nil},
		"a linter's setting":  {everything, Files{"pyproject.toml": pyproject + "[tool.ruff]\nfix = true\n", "go.mod": "// A comment.\n" + goMod}, nil},
		"a setting alone":     {everything, Files{".npmrc": "fund=false"}, nil},
		"a sample":            {everything, Files{"testdata/package.json": needs("me/a")}, nil},
		"a template":          {everything, Files{"templates/package.json": "{{.Name}}"}, nil},
		"a known repository":  {everything, Files{"package.json": needs("github:me/old#v2")}, []string{".: " + npmInstall}},
		"a known registry":    {everything, Files{"package-lock.json": `{"packages": {"c": {"resolved": "https://mirror.test/c/-/c-1.tgz", "funding": {"url": "https://x.test"}}}}`}, []string{".: " + npmInstall}},
		"a member":            {workspace, Files{"packages/a/package.json": needs("latest")}, []string{".: cd packages/a && " + npmInstall + " a@latest", ".: " + npmInstall}},
		"a new member":        {workspace, Files{"packages/b/package.json": needs("workspace:*")}, []string{".: " + npmInstall}},
		"no member":           {workspace, Files{"tools/package.json": needs("npm:@me/b@^1")}, []string{"tools: " + npmInstall + " --no-package-lock"}},
		"a module by a query": {everything, Files{"go.mod": goMod + "require x.test/a/v2 latest\n"}, []string{".: go get x.test/a/v2@latest", ".: go mod download"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.before)
			resolution := r.resolve(c.edits)
			if diff := cmp.Diff(c.want, r.ran); diff != "" || r.asked != nil || resolution.Problem != "" {
				t.Errorf("%s\nasked %q, and returned %+v", diff, r.asked, resolution)
			}
			if again := r.resolve(nil); again != (changeset.Resolution{}) || r.ran != nil {
				t.Errorf("a second call ran %q, and returned %+v", r.ran, again)
			}
		})
	}
}

func TestALockfileIsMended(t *testing.T) {
	t.Parallel()
	before := Files{"package.json": "{}", "package-lock.json": `{"old": true}`}
	r := newRig(t, before)
	r.resolve(Files{"package.json": needs("1"), "package-lock.json": "<<<<<<< ours\n=======\n>>>>>>> theirs\n"})
	fixture.Contains(t, fixture.Read(r.Top, "package-lock.json"), "old")

	for manifest, want := range map[string]string{needs("1"): "old", "{}": "<missing>"} {
		r = newRig(t, before)
		if err := os.Remove(filepath.Join(r.Top, "package-lock.json")); err != nil {
			t.Fatal(err)
		}
		r.resolve(Files{"package.json": manifest})
		fixture.Contains(t, fixture.Read(r.Top, "package-lock.json"), want)
	}
}

func TestBadManifestsAreProblems(t *testing.T) {
	t.Parallel()
	r := newRig(t, everything)
	fixture.Contains(t, r.resolve(Files{"package.json": "{"}).Problem, "package.json is not valid")

	r = newRig(t, everything)
	outside := fixture.Dir(t, Files{"settings": "registry=https://x.test"})
	if err := os.Symlink(filepath.Join(outside, "settings"), filepath.Join(r.Top, ".npmrc")); err != nil {
		t.Skip(err)
	}
	fixture.Contains(t, r.resolve(Files{"package.json": needs("1")}).Problem, "changed file .npmrc")

	r = newRig(t, Files{"requirements.txt": ""})
	r.allows = true
	fixture.Contains(t, r.resolve(Files{"requirements.txt": "a @ git+https://x.test/a\n"}).Problem, "only wheels")
}

func TestAnotherToolsLockfileIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, Files{"package.json": "{}", "bun.lock": "{}"})
	note := r.resolve(Files{"package.json": needs("1")}).Note
	fixture.Contains(t, note, "does not update bun.lock")
	if len(r.notices) != 1 || r.ran != nil {
		t.Errorf("it said %q, and ran %q", r.notices, r.ran)
	}
}

func TestPlan(t *testing.T) {
	t.Parallel()
	r := newRig(t, Files{"go.mod": goMod + "require x.test/a v1.0.0\n", "Cargo.toml": cargoToml, "Cargo.lock": ""})
	changed := with(r.Users, Files{"Cargo.toml": cargoToml + "a = '1'\n"})
	run := func(files Files, missing bool) string {
		fixture.Write(t, r.Top, files)
		r.ran = nil
		if failure, err := r.Plan(files, missing).Run(t.Context()); failure != "" || err != nil {
			t.Fatal(failure, err)
		}
		return strings.Join(r.ran, "; ")
	}
	got := []string{r.Plan(r.Users, false).Key, run(r.Users, true), run(changed, false)}
	r.Accepted = changed
	got = append(got, run(changed, false))
	if diff := cmp.Diff([]string{"", ".: go mod download", "", ".: cargo fetch --locked"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAdded(t *testing.T) {
	t.Parallel()
	before := with(everything, Files{"web/package.json": `{"dependencies": {"b": "1"}}`, "web/pnpm-lock.yaml": ""})
	after := with(before, Files{
		"web/package.json":     `{"dependencies": {"b": "2"}, "devDependencies": {"@me/c": "1"}}`,
		"go.mod":               goMod + "require x.test/a v1.0.0\nrequire x.test/b v1.0.0 // indirect\n",
		"Cargo.toml":           cargoToml + "a = {version = '1', features = ['x']}\n",
		"pyproject.toml":       pyproject + "dependencies = ['My_Package[x]>=1; os_name == \"posix\"']\n",
		"web/requirements.txt": "a==1 \\\n  --hash=sha256:00  # why\n",
	})
	want := []changeset.Dependencies{
		{Manifest: "../Cargo.toml", Added: []string{"a"}, Install: "cd .. && cargo fetch"},
		{Manifest: "../go.mod", Added: []string{"x.test/a"}, Install: "cd .. && go mod download"},
		{Manifest: "../pyproject.toml", Added: []string{"my-package"}, Install: "cd .. && uv sync"},
		{Manifest: "package.json", Added: []string{"@me/c"}, Install: "pnpm install"},
		{Manifest: "requirements.txt", Added: []string{"a"}, Install: "pip install -r requirements.txt"},
	}
	if diff := cmp.Diff(want, Added(before, after, "web")); diff != "" {
		t.Error(diff)
	}
}

func TestFollows(t *testing.T) {
	t.Parallel()
	changed := []string{"web/a/package.json", "api/go.mod"}
	for name, want := range map[string]bool{
		"web/yarn.lock": true, "../pnpm-lock.yaml": true, "web/.yarn/cache/a.zip": true, "api/go.sum": true, "api/vendor/modules.txt": true,
		"other/yarn.lock": false, "Cargo.lock": false, "web/vendor/a.js": false, "api/main.go": false, "web/package.json": false,
	} {
		if got := Follows(name, changed); got != want {
			t.Errorf("Follows(%q) = %v", name, got)
		}
	}
}

func TestAdvice(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		"cd web && pnpm add a": "package.json", "go get x.test/a": "go.mod", "cargo add a": "Cargo.toml", ".venv/bin/pip3 install a": "requirements",
	} {
		fixture.Contains(t, Advice(command), want)
	}
	if advice := Advice("npm test && go generate && cargo build"); advice != "" {
		t.Error(advice)
	}
}

func TestPoetryRanges(t *testing.T) {
	t.Parallel()
	for version, want := range map[string]string{
		"^1.2": ">=1.2,==1.*", "^0.2.3": ">=0.2.3,==0.2.*", "~1.2.3": ">=1.2.3,==1.2.*", "~1": ">=1,==1.*", "1.2": "==1.2", ">=1,<2": ">=1,<2", "*": "", "^1 || ^2": "",
	} {
		if got := pipRange(version); got != want {
			t.Errorf("pipRange(%q) = %q, want %q", version, got, want)
		}
	}
}

func FuzzManifests(f *testing.F) {
	for _, content := range everything {
		f.Add(content)
	}
	f.Add("a[b]>=1 ; x\n-r more.txt\n-i https://x.test\n")
	f.Add("[tool.poetry.dependencies]\na = {version = '^0.0', extras = ['b']}\n")
	f.Fuzz(func(t *testing.T, content string) {
		files := Files{}
		for _, name := range []string{"package.json", "pnpm-workspace.yaml", "go.mod", "Cargo.toml", "pyproject.toml", "requirements.txt", "yarn.lock"} {
			files[name] = content
		}
		_, _ = lockedSources("yarn.lock", content)
		for _, p := range files.projects() {
			for _, r := range p.requires(p.root) {
				isForPip := p.tool == pip
				if isForPip && (strings.HasPrefix(r.spec, "-") || strings.Contains(r.spec, "\n")) {
					t.Errorf("pip would read an option in %q", r.spec)
				}
			}
		}
	})
}
