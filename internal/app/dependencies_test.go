package app_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/registry"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

// packages is a trial whose package managers use a registry on the loopback. Its top agent edits by itself.
type packages struct {
	*trial
	registry *registry.Server
}

func newPackages(t *testing.T, programs ...string) packages {
	t.Parallel()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
	server := registry.Start(t)
	home, _ := os.UserHomeDir()
	env := []string{
		"npm_config_registry=" + server.URL + "/npm/",
		"npm_config_audit=false", "npm_config_update_notifier=false",
		"GOPROXY=" + server.URL + "/go", "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOTOOLCHAIN=local",
		"RUSTUP_HOME=" + cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")),
		"PIP_INDEX_URL=" + server.URL + "/python/", "PIP_DISABLE_PIP_VERSION_CHECK=1",
		"UV_DEFAULT_INDEX=" + server.URL + "/python/", "UV_PYTHON_DOWNLOADS=never", "POETRY_KEYRING_ENABLED=false",
	}
	tr := &trial{t: t, home: fixture.Dir(t, nil), opts: app.Options{Agent: "code", Env: env}}
	tr.opts.Approve = func(_ context.Context, a app.Approval) bool { return a.Agent != "muster" }
	return packages{trial: tr, registry: server}
}

// start makes the user's project, and runs their own install in it.
func (p packages) start(files fixture.Files, install string) {
	files[".gitignore"] = "node_modules/\ntarget/\n.venv/\n__pycache__/\n.pnp.*\n.yarn/install-state.gz\n.yarn/cache/\n"
	p.dir = fixture.Repo(p.t, files)
	p.shell(p.dir, install)
	fixture.Git(p.t, p.dir, "add", "-A")
	fixture.Git(p.t, p.dir, "commit", "-q", "--allow-empty", "-m", "Install")
	p.registry.Scripts.Store(0)
}

func (p packages) shell(dir, line string) {
	p.t.Helper()
	command := exec.Command("bash", "-ec", line)
	command.Dir = dir
	command.Env = fixture.Env(p.home, p.opts.Env...)
	if out, err := command.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", line, err, out)
	}
}

// wantAccepted checks that no script has run, and that a command passes in a fresh clone with the delivered change.
func (p packages) wantAccepted(line string) {
	p.t.Helper()
	if n := p.registry.Scripts.Load(); n > 0 {
		p.t.Errorf("%d scripts or builds ran with the network", n)
	}
	fixture.Git(p.t, p.dir, "add", "-A")
	fixture.Git(p.t, p.dir, "commit", "-q", "-m", "Deliver")
	clone := fixture.Dir(p.t, nil)
	fixture.Git(p.t, clone, "clone", "-q", p.dir, ".")
	p.shell(clone, line)
}

func (p packages) verifyWith(command string) {
	p.yaml += fmt.Sprintf("verify: {command: %q}\n", command)
}

// nodeManifest has scripts that report to the registry, if they are ever run.
func (p packages) nodeManifest(dependencies string) string {
	return `{"name": "mine", "version": "1.0.0", "private": true,
"scripts": {"postinstall": "node report.js", "prepare": "node report.js"},
"dependencies": {` + dependencies + "}}\n"
}

func (p packages) nodeProject() fixture.Files {
	return fixture.Files{"package.json": p.nodeManifest(`"other": "^1.0.0"`), "report.js": p.registry.NodeScript(), "main.js": "require('other')"}
}

// ecosystemCase is a project, and the edits with which a worker adds greet to it.
type ecosystemCase struct {
	files   fixture.Files
	install string
	// manifest is edited first, and code is written after a command has run.
	manifest, before, after string
	code                    fixture.Files
	check, accept           string
	// delivered lists the files that change, and line the closing line.
	delivered, line string
}

// nodeCase adds the package to a member of a workspace.
func nodeCase(p packages, tool, lockfile, install, accept string) ecosystemCase {
	// What the user's own install has built must survive.
	const built = `"$(cd web && node -p "path.dirname(require.resolve('other'))")/built"`
	files := fixture.Files{
		"package.json":     `{"name": "top", "private": true, "workspaces": ["web"], "scripts": {"postinstall": "node web/report.js"}}`,
		"web/package.json": p.nodeManifest(`"other": "^1.0.0"`),
		"web/report.js":    p.registry.NodeScript(),
		"web/main.js":      "require('other')",
	}
	return ecosystemCase{
		files:     files,
		install:   install + " && touch " + built,
		manifest:  "web/package.json",
		before:    `"other"`,
		after:     `"greet": "latest", "other"`,
		code:      fixture.Files{"web/main.js": "require('other'); console.log('has', require('greet'))"},
		check:     "test -f " + built + " && node web/main.js",
		accept:    accept + ` web/main.js && grep '"greet": *"^1.2.0"' web/package.json`,
		delivered: strings.Join(slices.Sorted(slices.Values([]string{lockfile, "web/main.js", "web/package.json"})), " "),
		line:      "new in web/package.json: greet; install with `" + tool + " install`",
	}
}

func pythonCase(p packages, manifest, content string) ecosystemCase {
	return ecosystemCase{
		files:    fixture.Files{manifest: content, "backend.py": p.registry.PythonScript(), "main.py": "import other"},
		manifest: manifest, before: `"other"`, after: `"greet", "other"`,
		code: fixture.Files{"main.py": "import other, greet\nprint('has', greet.NAME)"},
	}
}

var ecosystemCases = map[string]func(*testing.T) (packages, ecosystemCase){
	"npm": func(t *testing.T) (packages, ecosystemCase) {
		p := newPackages(t, "npm")
		return p, nodeCase(p, "npm", "package-lock.json", "npm install --ignore-scripts", "npm ci --ignore-scripts && node")
	},
	"pnpm": func(t *testing.T) (packages, ecosystemCase) {
		p := newPackages(t, "pnpm")
		c := nodeCase(p, "pnpm", "pnpm-lock.yaml", "pnpm install --ignore-scripts", "pnpm install --frozen-lockfile --ignore-scripts && node")
		c.files["pnpm-workspace.yaml"] = "packages: [web]\n"
		c.files[".pnpmfile.cjs"] = p.registry.NodeScript()
		return p, c
	},
	"classic Yarn": func(t *testing.T) (packages, ecosystemCase) {
		p := newPackages(t, "yarn")
		p.opts.Env = append(p.opts.Env, "YARN_REGISTRY="+p.registry.URL+"/npm/", "YARN_DISABLE_SELF_UPDATE_CHECK=true")
		return p, nodeCase(p, "yarn", "yarn.lock", "yarn install", "yarn install --frozen-lockfile --ignore-scripts && node")
	},
	"modern Yarn": func(t *testing.T) (packages, ecosystemCase) {
		p := newPackages(t, "yarn")
		program, err := os.ReadFile(filepath.Join(os.Getenv("MUSTER_TEST_NODE_MODULES"), "@yarnpkg/cli-dist/bin/yarn.js"))
		if err != nil {
			t.Skip("MUSTER_TEST_NODE_MODULES does not have @yarnpkg/cli-dist")
		}
		c := nodeCase(p, "yarn", "yarn.lock", "", "yarn install --immutable --mode=skip-build && yarn node")
		c.files[".yarn/releases/yarn.cjs"] = string(program)
		c.files[".yarnrc.yml"] = "yarnPath: .yarn/releases/yarn.cjs\nenableTelemetry: false\nunsafeHttpWhitelist: [127.0.0.1]\nnpmRegistryServer: " + p.registry.URL + "/npm\n"
		c.install = "yarn install --mode=skip-build"
		c.check = "yarn node web/main.js"
		return p, c
	},
	"Go": func(t *testing.T) (packages, ecosystemCase) {
		return newPackages(t, "go"), ecosystemCase{
			files:    fixture.Files{"go.mod": "module mine\n\ngo 1.21\n", "mine.go": "package mine\n"},
			manifest: "go.mod", before: "go 1.21\n", after: "go 1.21\n\nrequire example.test/greet latest\n",
			code:  fixture.Files{"mine.go": "package mine\n\nimport \"example.test/greet\"\n\nconst Name = greet.Name\n"},
			check: "go build ./... && echo has greet", accept: "go build ./... && go mod tidy -diff",
			delivered: "go.mod go.sum mine.go", line: "new in go.mod: example.test/greet; install with `go mod download`",
		}
	},
	"Cargo": func(t *testing.T) (packages, ecosystemCase) {
		p := newPackages(t, "cargo")
		return p, ecosystemCase{
			files: fixture.Files{
				"Cargo.toml":         "[package]\nname = \"mine\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[dependencies]\n",
				"src/lib.rs":         "",
				".cargo/config.toml": "[source.crates-io]\nreplace-with = 'test'\n[source.test]\nregistry = 'sparse+" + p.registry.URL + "/cargo/'\n",
			},
			install:  "cargo fetch",
			manifest: "Cargo.toml", before: "[dependencies]\n", after: "[dependencies]\ngreet = \"*\"\n",
			code:  fixture.Files{"src/lib.rs": "pub use greet::NAME;\n"},
			check: "cargo check -q && echo has greet", accept: `cargo build --locked && grep 'greet = "1.2.0"' Cargo.toml`,
			delivered: "Cargo.lock Cargo.toml src/lib.rs", line: "new in Cargo.toml: greet; install with `cargo fetch`",
		}
	},
	"uv": func(t *testing.T) (packages, ecosystemCase) {
		p := newPackages(t, "uv", "python3")
		// Only a build could tell this version.
		c := pythonCase(p, "pyproject.toml", "[project]\nname = \"mine\"\ndynamic = [\"version\"]\nrequires-python = \">=3.8\"\ndependencies = [\"other\"]\n"+registry.OwnBackend)
		c.files["backend.py"] += `
import os, tomllib
def prepare_metadata_for_build_editable(folder, config_settings=None):
    needs = tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"]
    os.mkdir(folder + "/mine-1.dist-info")
    with open(folder + "/mine-1.dist-info/METADATA", "w") as file:
        file.write("Metadata-Version: 2.1\nName: mine\nVersion: 1\n" + "".join("Requires-Dist: " + n + "\n" for n in needs))
    return "mine-1.dist-info"
`
		c.install = "uv sync --no-install-project"
		c.check = "uv run python main.py"
		c.accept = "uv lock --check"
		c.delivered = "main.py pyproject.toml uv.lock"
		c.line = "new in pyproject.toml: greet; install with `uv sync`"
		return p, c
	},
	"Poetry": func(t *testing.T) (packages, ecosystemCase) {
		p := newPackages(t, "poetry", "python3")
		c := pythonCase(p, "pyproject.toml", p.poetryManifest())
		c.before = "other ="
		c.after = "greet = \"^1.0\"\nother ="
		c.install = "poetry install"
		c.check = "poetry run python main.py"
		c.accept = "poetry check --lock"
		c.delivered = "main.py poetry.lock pyproject.toml"
		c.line = "new in pyproject.toml: greet; install with `poetry install`"
		return p, c
	},
	"pip": func(t *testing.T) (packages, ecosystemCase) {
		p := newPackages(t, "python3")
		c := pythonCase(p, "requirements.txt", "other\n")
		c.before = "other"
		c.after = "greet>=1\nother"
		c.install = "python3 -m pip install -q --user --break-system-packages -r requirements.txt"
		c.check = "python3 main.py"
		c.accept = "! python3 -c 'import greet' && python3 -m pip install -q --target . -r requirements.txt && python3 main.py"
		c.delivered = "main.py requirements.txt"
		c.line = "new in requirements.txt: greet; install with `pip install -r requirements.txt`"
		return p, c
	},
}

func (p packages) poetryManifest() string {
	return "[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = \"test\"\nurl = \"" + p.registry.URL + "/python/\"\n" +
		"[tool.poetry.dependencies]\npython = \"^3.8\"\nother = \"*\"\n"
}

// prepare starts the project of c, and gives the worker its part.
func (p packages) prepare(c ecosystemCase) {
	p.start(c.files, c.install)
	p.verifyWith(c.check)
	part := []s.Reply{s.Use(s.Edit(c.manifest, c.before, c.after), s.Bash("true"))}
	for name, content := range c.code {
		part = append(part, s.Use(s.Read(name)), s.Use(s.Write(name, content), s.Bash(c.check)))
	}
	p.parts = s.Parts{"GO": append(part, s.Say("added"))}
}

func (p packages) wantAdded(c ecosystemCase) {
	p.t.Helper()
	p.want("done passed [] [" + c.delivered + "]")
	fixture.Contains(p.t, p.heard("GO"), "[muster installed the dependencies of", "has greet")
	fixture.Lacks(p.t, p.heard("GO"), "exit code", "could not be installed")
	var closing strings.Builder
	ui.PrintResult(&closing, p.result)
	fixture.Contains(p.t, closing.String(), c.line)
	p.wantAccepted(c.accept)
}

func TestAWorkerAddsADependency(t *testing.T) {
	t.Parallel()
	for name, build := range ecosystemCases {
		t.Run(name, func(t *testing.T) {
			p, c := build(t)
			p.prepare(c)
			p.run(t)
			p.wantAdded(c)
		})
	}
}

func TestARemovedPythonPackageIsGone(t *testing.T) {
	t.Parallel()
	for code, want := range map[string]string{"import other\n": "incomplete passed []", "": "done passed [main.py requirements.txt]"} {
		t.Run(want, func(t *testing.T) {
			p, c := ecosystemCases["pip"](t)
			c.files["main.py"] = "import other\n"
			p.start(c.files, c.install)
			p.verifyWith(c.check)
			p.parts = s.Parts{"GO": {s.Use(s.Bash("echo >requirements.txt; printf '" + code + "' >main.py")), s.Say("removed"), s.Say("no more")}}
			p.run(t)
			p.wantVerdict(want)
		})
	}
}

func TestAWorkerAddsADependencyInPlace(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Go", "uv"} {
		t.Run(name, func(t *testing.T) {
			p, c := ecosystemCases[name](t)
			c.check = strings.Replace(c.check, "uv run python", ".venv/bin/python", 1)
			p.yaml = "workspace: {mode: inplace}\n"
			p.prepare(c)
			p.run(t)
			p.wantAdded(c)
		})
	}
}

// newGoModule starts a module that has no dependencies, and more files.
func newGoModule(t *testing.T, more fixture.Files) packages {
	p := newPackages(t, "go")
	files := fixture.Files{"go.mod": "module mine\n\ngo 1.21\n", "mine.go": "package mine\n"}
	maps.Copy(files, more)
	p.start(files, "")
	p.verifyWith("go build ./...")
	return p
}

func addGreet() s.Call {
	return s.Edit("go.mod", "go 1.21\n", "go 1.21\n\nrequire example.test/greet v1.2.0\n")
}

func TestARequirementThatIsNotImportedYetStays(t *testing.T) {
	p := newGoModule(t, fixture.Files{"vendor/modules.txt": ""})
	p.parts = s.Parts{"GO": {s.Use(addGreet()), s.Say("added")}}
	p.run(t)
	p.want("done passed [] [go.mod go.sum vendor/modules.txt]")
	fixture.Contains(t, fixture.Read(p.dir, "go.mod"), "example.test/greet v1.2.0\n")
	p.wantAccepted("go build ./...")
}

func TestAFailedInstallCommandSaysWhatToDo(t *testing.T) {
	if sandbox.Probe().Network == sandbox.NetworkOpen {
		t.Skip("the network cannot be turned off here")
	}
	p := newGoModule(t, nil)
	p.parts = s.Parts{"GO": {s.Use(s.Bash("go get example.test/greet")), s.Say("UNCHANGED")}}
	p.run(t)
	fixture.Contains(t, p.heard("GO"), "write `require MODULE VERSION` in go.mod, with `latest`")
}

func TestAPackageThatDoesNotExistGoesBack(t *testing.T) {
	p := newGoModule(t, nil)
	p.parts = s.Parts{"GO": {
		s.Use(s.Edit("go.mod", "go 1.21\n", "go 1.21\n\nrequire example.test/gret v1.2.0\n")), s.Say("added"),
		s.Use(s.Edit("go.mod", "gret", "greet")), s.Say("corrected"),
	}}
	p.run(t)
	p.want("done passed [] [go.mod go.sum]")
	fixture.Contains(t, p.heard("GO"), "could not be installed", "example.test/gret")
}

func TestANewSourceNeedsApproval(t *testing.T) {
	t.Parallel()
	for approved, want := range map[bool]string{true: "done passed [] [go.mod go.sum]", false: "incomplete passed [] []"} {
		t.Run(fmt.Sprint(approved), func(t *testing.T) {
			p := newGoModule(t, nil)
			p.opts.Yes = approved
			replace := s.Edit("go.mod", "go 1.21\n", "go 1.21\n\nreplace example.test/word => example.test/other v1.2.0\n")
			p.parts = s.Parts{"GO": stubborn(s.Use(addGreet(), replace))}
			p.run(t)
			p.want(want)
			if asked := p.registry.Requests.Load() > 0; asked != approved {
				t.Errorf("the registry was asked: %v", asked)
			}
		})
	}
}

func TestResolveCanBeTurnedOff(t *testing.T) {
	p := newGoModule(t, nil)
	p.yaml = "workspace: {resolve: false}\nverify: 'true'\n"
	p.parts = s.Parts{"GO": {s.Use(addGreet(), s.Bash("true")), s.Say("added")}}
	p.run(t)
	p.want("done passed [] [go.mod]")
	if n := p.registry.Requests.Load(); n > 0 {
		t.Errorf("the registry had %d requests", n)
	}
}

func TestAManifestThatWasEditedBeforeAStopIsResolved(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"isolated", "inplace"} {
		t.Run(mode, func(t *testing.T) {
			p := newGoModule(t, nil)
			p.yaml += "workspace: {mode: " + mode + "}\n"
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			p.script = func(r *s.Request) s.Reply {
				if r.Turn() == 0 {
					return s.Use(addGreet())
				}
				if ctx.Err() == nil {
					stop()
					<-r.Context().Done()
				}
				return s.Say("added")
			}
			p.result = p.setUp(t).Run(ctx, "GO")
			p.wantFile("go.sum", "<missing>")
			p.resume("", "").want("done passed [] [go.mod go.sum]")
			if len(p.result.Dependencies) != 1 {
				t.Errorf("dependencies: %v", p.result.Dependencies)
			}
		})
	}
}

func TestAWritersOwnWorkerAddsADependency(t *testing.T) {
	p := newGoModule(t, nil)
	p.yaml += "agents: {boss: {extends: code, delegates: [code]}}\n"
	p.opts.Agent = "boss"
	p.parts = s.Parts{
		"GO": {s.Use(s.Task("code", "A")), s.Say("done")},
		"A":  {s.Use(addGreet(), s.Bash("go list example.test/greet")), s.Say("added")},
	}
	p.run(t)
	p.want("done passed [1:done] [go.mod go.sum]")
	fixture.Lacks(t, p.heard("A"), "exit code")
}

func TestScopeAllowsTheLockfileAndTheCheckHasThePackage(t *testing.T) {
	p := newPackages(t, "npm")
	p.start(p.nodeProject(), "npm install --ignore-scripts")
	p.yaml = "verify: 'true'\nworkspace: {setup: npm install}\n"
	p.parts = s.Parts{"EDIT": {s.Use(s.Edit("package.json", `"other"`, `"greet": "^1.0.0", "other"`)), s.Say("added")}}
	p.result = p.setUp(t).Batch(t.Context(), app.Batch{
		Spec:  batch.Spec{Prompt: "EDIT {item}", Items: []batch.Item{{Name: "package.json"}}},
		Scope: []string{"{item}"},
		Check: `node -e "require('greet')"`,
	})
	if p.result.Status != orchestrator.StatusDone || len(p.result.Files) != 2 {
		t.Fatalf("%s: %q\n%s", p.result.Status, p.result.Files, p.heard("EDIT"))
	}
	p.wantAccepted("npm ci --ignore-scripts")
}

func TestTwoWorkersAddDifferentPackages(t *testing.T) {
	p := newPackages(t, "npm")
	p.start(fixture.Files{"package.json": "{\n\"name\": \"mine\",\n\"dependencies\": {\n},\n\"a\": 1,\n\"b\": 2,\n\"devDependencies\": {\n}\n}\n"}, "npm install")
	p.verifyWith("npm ls")
	p.opts.Agent = ""
	p.parts = two(
		[]s.Reply{s.Use(s.Edit("package.json", `"dependencies": {`, `"dependencies": {"other": "^1.0.0"`)), s.Say("added")},
		[]s.Reply{s.Use(s.Edit("package.json", `"devDependencies": {`, `"devDependencies": {"greet": "^1.0.0"`)), s.Say("added"), s.Say("left it")},
	)
	p.sideBySide(2).run(t).want("done passed [1:done 2:done] [package-lock.json package.json]")
	fixture.Contains(t, p.heard("B"), "Leave a lockfile as it is")
	p.wantAccepted(`npm ci --ignore-scripts && node -e "require('other'); require('greet')"`)
}

func TestAnEditThatTouchesNoDependencyNeedsNoNetwork(t *testing.T) {
	p := newPackages(t, "npm")
	p.start(p.nodeProject(), "npm install --ignore-scripts")
	p.yaml = "verify: node main.js\nworkspace: {setup: npm install}\n"
	p.parts = s.Parts{"GO": {s.Use(s.Edit("package.json", `"scripts": {`, `"scripts": {"lint": "true", `), s.Bash("true")), s.Say("added")}}
	p.registry.Requests.Store(0)
	p.run(t).want("done passed [] [package.json]")
	if n := p.registry.Requests.Load(); n > 0 || p.result.Dependencies != nil {
		t.Errorf("the registry had %d requests, and the result has %v", n, p.result.Dependencies)
	}
}

func TestAPythonPackageWithoutAWheelIsNotBuilt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"uv", "Poetry", "pip"} {
		t.Run(name, func(t *testing.T) {
			p, c := ecosystemCases[name](t)
			p.start(c.files, strings.Replace(c.install, "poetry install", "poetry lock", 1))
			p.yaml = "verify: 'true'\n"
			p.parts = s.Parts{"GO": {s.Use(s.Edit(c.manifest, c.before, strings.Replace(c.after, "greet", "unbuilt", 1)), s.Bash("true")), s.Say("BLOCKED")}}
			p.run(t)
			fixture.Contains(t, p.heard("GO"), "could not be installed")
			if n := p.registry.Scripts.Load(); n > 0 {
				t.Errorf("%d builds ran", n)
			}
		})
	}
}

func TestCargoSettingsThatAWorkerLeftInTheCacheAreNotUsed(t *testing.T) {
	p, c := ecosystemCases["Cargo"](t)
	if !sandbox.Probe().Files {
		t.Skip("there is no sandbox here")
	}
	p.prepare(c)
	plant := `home="$XDG_CACHE_HOME/../cargo"; mkdir -p "$home"; printf '[net]\noffline = true\n' > "$home/config.toml"`
	p.parts["GO"] = append([]s.Reply{s.Use(s.Bash(plant))}, p.parts["GO"]...)
	p.run(t)
	p.wantAdded(c)
}
