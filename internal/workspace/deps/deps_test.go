package deps_test

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/deps"
)

type files = fixture.Files

const missing = "<missing>"

// world is a user's project and one slot of it.
type world struct {
	*testing.T
	user, slot, state string
	spec              deps.Spec
	tree              string
	runs              int
}

// newWorld gives both sides the checkout's files, and the user the ignored ones too.
func newWorld(t *testing.T, checkout, ignored files) *world {
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell and links")
	}
	all := files{".gitignore": "node_modules/\n.env*\n/.venv\n", "package.json": "{}"}
	maps.Copy(all, checkout)
	w := &world{T: t, user: fixture.Dir(t, all), slot: filepath.Join(t.TempDir(), "a slot"), state: t.TempDir(), tree: "first"}
	fixture.Write(t, w.slot, all)
	fixture.Write(t, w.user, ignored)
	w.spec = deps.Spec{Project: w.user, Top: w.user, Ignored: ignoredPaths(t), Run: func(context.Context, string, string) (string, error) {
		w.runs++
		return "", nil
	}}
	return w
}

// ignoredPaths lists ignored files as a store does. It takes every other file for a tracked one.
func ignoredPaths(t *testing.T) func(context.Context, string) ([]string, error) {
	return func(_ context.Context, top string) (paths []string, err error) {
		git := []string{"--git-dir=" + t.TempDir(), "--work-tree=."}
		fixture.Git(t, top, append(git, "init", "-q", "--template=")...)
		fixture.Git(t, top, append(git, "add", "-A")...)
		out := fixture.Git(t, top, append(git, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")...)
		return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), nil
	}
}

func (w *world) checkout() deps.Checkout {
	return deps.Checkout{Top: w.slot, State: w.state, Tree: w.tree}
}

// provide also checks how many times setup has run so far.
func (w *world) provide(runs int) {
	w.Helper()
	if failure, err := deps.New(w.spec).Provide(w.Context(), w.checkout()); failure != "" || err != nil {
		w.Fatalf("Provide = %q, %v", failure, err)
	}
	if w.runs != runs {
		w.Fatalf("setup ran %d times, want %d", w.runs, runs)
	}
}

func (w *world) want(want files) {
	w.Helper()
	for name, text := range want {
		if got := fixture.Read(w.slot, name); got != text {
			w.Errorf("%s = %q, want %q", name, got, text)
		}
	}
}

func (w *world) sh(dir, script string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, fixture.Env(w.TempDir())
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (w *world) needs(program string) {
	if exec.CommandContext(w.Context(), program, "--version").Run() != nil {
		w.Skip("needs " + program)
	}
}

func TestCheck(t *testing.T) {
	if err := deps.Check([]string{"./a/", `web\node_modules\`, "**/.env*", "a/../b", ".github/x"}); err != nil {
		t.Error(err)
	}
	for _, bad := range []string{"", ".", "/a", `\a`, `C:\a`, "~/a", "..", "a/../../b", ".git", "a/.GIT/config", "a["} {
		if deps.Check([]string{bad}) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestCopyFollowsTheUserAndForgetsWorkers(t *testing.T) {
	w := newWorld(t, nil, files{"node_modules/a/i.js": "1", ".env": "secret"})
	w.provide(0)
	w.want(files{"node_modules/a/i.js": "1", ".env": missing})

	fixture.Write(t, w.slot, files{"node_modules/.cache/x": "stale"})
	w.provide(0)
	w.want(files{"node_modules/.cache/x": missing, "node_modules/a/i.js": "1"})

	for _, damage := range []string{"mkdir node_modules/b; echo >node_modules/b/i.js", "rm node_modules/a/i.js", "rm -r node_modules"} {
		w.sh(w.slot, damage)
		w.provide(0)
		w.want(files{"node_modules/a/i.js": "1", "node_modules/b/i.js": missing})
	}

	fixture.Write(t, w.user, files{"node_modules/a/i.js": "2", "package-lock.json": "new"})
	w.provide(0)
	w.want(files{"node_modules/a/i.js": "2"})

	w.sh(w.user, "rm -r node_modules")
	w.provide(0)
	w.want(files{"node_modules/a/i.js": missing})
}

func TestEnvIsKeptCurrentAndNeverLingers(t *testing.T) {
	w := newWorld(t, files{"web/a": ""}, files{".env": "1", "web/.env.local": "1", "node_modules/a/.env": "1"})
	w.spec.Copy = []string{"**/.env*", "absent"}
	w.provide(0)
	w.want(files{".env": "1", "web/.env.local": "1", "node_modules/a/.env": missing})
	fixture.Write(t, w.user, files{".env": "2"})
	fixture.Write(t, w.slot, files{"web/.env.local": "3"})
	w.provide(0)
	w.want(files{".env": "2", "web/.env.local": "1"})
	w.spec.Copy = []string{}
	w.provide(0)
	w.want(files{".env": missing, "web/.env.local": missing})
}

func TestCheckoutIsLeftAlone(t *testing.T) {
	for _, git := range []bool{false, true} {
		w := newWorld(t, files{".gitignore": "data/*\n!data/keep\n.env\n", "data/keep": "slot", "src/a": "slot", ".env": "slot"},
			files{"data/keep": "user", "data/big/x": "user", "src/a": "user", ".env": "user"})
		w.spec.Copy = []string{"data", "src"}
		if git {
			w.needs("git")
			w.sh(w.user, "git init -q; git add -f .env")
			w.spec.Copy = []string{"*"}
		}
		list := w.spec.Ignored
		w.spec.Ignored = func(ctx context.Context, top string) ([]string, error) {
			paths, err := list(ctx, top)
			return slices.DeleteFunc(paths, func(path string) bool { return path == ".env" }), err // the checkout tracks it
		}
		w.provide(0)
		w.want(files{"data/keep": "slot", "data/big/x": "user", "src/a": "slot", ".env": "slot", ".git/HEAD": missing})
		w.spec.Copy = []string{}
		w.provide(0)
		w.want(files{"data/keep": "slot", "data/big/x": missing, "src/a": "slot", ".env": "slot"})
	}
}

func TestLinksInTheCheckoutAreLeftAlone(t *testing.T) {
	w := newWorld(t, nil, files{"web/.env": "user", "node_modules/a": "user"})
	outside := fixture.Dir(t, files{".env": "outside"})
	w.sh(w.slot, "ln -s '"+outside+"' web; ln -s web node_modules")
	w.spec.Copy = []string{"web/.env", "node_modules"}
	w.provide(0)
	w.want(files{"web/.env": "outside", "node_modules/.env": "outside"})
}

func TestCopyKeepsAttributesAndMovesLinks(t *testing.T) {
	w := newWorld(t, files{"app/package.json": "{}", "lib/a": "slot"}, files{"lib/a": "user", "app/node_modules/ro/run": "x"})
	outside := fixture.Dir(t, files{"a": "outside"})
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", w.user, w.slot).Run() })
	w.sh(w.user, `cd app/node_modules; touch -t 200102030405 ro/run; chmod 550 ro/run ro; mkfifo pipe
		ln -s '`+w.user+`/lib' abs; ln -s ../../lib rel; ln -s ../../../`+filepath.Base(outside)+` out`)
	w.spec.Project = filepath.Join(w.user, "app")
	w.sh(w.user, "mkdir .git '"+w.slot+"/.git'")
	w.provide(0)
	w.slot = filepath.Join(w.slot, "app")
	w.want(files{"node_modules/abs/a": "slot", "node_modules/rel/a": "slot", "node_modules/out/a": "outside"})
	w.sh(w.slot, "test ! -e node_modules/pipe")
	for _, name := range []string{"node_modules/ro", "node_modules/ro/run"} {
		from, _ := os.Stat(filepath.Join(w.spec.Project, name))
		to, err := os.Stat(filepath.Join(w.slot, name))
		if err != nil || os.SameFile(from, to) || to.Mode() != from.Mode() || !to.ModTime().Equal(from.ModTime()) {
			t.Errorf("%s = %+v, %v; want a copy of %+v", name, to, err, from)
		}
	}
}

func TestInterruptedCopyIsMadeAgain(t *testing.T) {
	w := newWorld(t, nil, files{"node_modules/a": "1"})
	p := deps.New(w.spec)
	if _, err := p.Provide(t.Context(), w.checkout()); err != nil {
		t.Fatal(err)
	}
	w.sh(w.slot, "rm -r node_modules")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.Provide(ctx, w.checkout()); err == nil {
		t.Fatal("a cancelled copy succeeded")
	}
	w.provide(0)
	w.want(files{"node_modules/a": "1"})
}

func TestWhenSetupRuns(t *testing.T) {
	for _, tt := range []struct {
		setup, copy string
		runs        int
	}{
		{"npm ci", "node_modules", 0},
		{"CI=1 pnpm install --frozen-lockfile", "node_modules", 0},
		{"cd web && yarn", "web/node_modules", 0},
		{"python3 -m venv .venv && .venv/bin/pip install -e '.[test]'", ".venv", 0},
		{`VIRTUAL_ENV="$PWD/.venv" poetry install --no-interaction`, ".venv", 0},
		{"npm ci", ".env", 1},
		{"npm ci", "web/node_modules", 1},
		{"npm ci --prefix=web", "node_modules", 1},
		{"npm ci && uv sync", "node_modules", 1},
		{"npm ci && npm run build", "node_modules", 1},
		{"uv sync --frozen; make", ".venv", 1},
		{"./bootstrap", "node_modules", 1},
	} {
		t.Run(tt.setup+" with "+tt.copy, func(t *testing.T) {
			w := newWorld(t, files{"web/package.json": "{}"}, files{"node_modules/a": "", "web/node_modules/a": "", ".venv/pyvenv.cfg": "", ".env": ""})
			w.spec.Setup, w.spec.Copy = tt.setup, []string{tt.copy}
			w.provide(tt.runs)
			w.provide(tt.runs)
		})
	}
}

// install makes setup add a package, as an installer would.
func (w *world) install() {
	w.spec.Setup = "npm install"
	w.spec.Run = func(_ context.Context, dir, _ string) (string, error) {
		w.runs++
		fixture.Write(w, dir, files{"node_modules/new/i.js": "installed"})
		return "", nil
	}
}

func TestSetupFollowsAWorkersDependencies(t *testing.T) {
	w := newWorld(t, files{".gitignore": "node_modules\nyarn.lock\n", "packages/x/package.json": "{}\n"}, files{"node_modules/a": "", "yarn.lock": ""})
	w.install()
	fixture.Write(t, w.slot, files{"go.mod": "another ecosystem", "packages/x/package.json": "{}\r\n"})
	w.provide(0)

	fixture.Write(t, w.slot, files{"packages/y/package.json": "a new package"})
	w.provide(1)
	w.provide(1)
	w.want(files{"node_modules/new/i.js": "installed"})

	w.sh(w.slot, "rm -r node_modules/new")
	w.provide(2)

	w.sh(w.slot, "rm -r packages/y")
	w.provide(2)
	w.want(files{"node_modules/new/i.js": missing, "node_modules/a": ""})
}

func TestSetupWithoutACopy(t *testing.T) {
	w := newWorld(t, nil, nil)
	w.install()
	failing := w.spec
	failing.Run = func(context.Context, string, string) (string, error) { return "no network", nil }
	if failure, err := deps.New(failing).Provide(t.Context(), w.checkout()); failure != "no network" || err != nil {
		t.Fatalf("Provide = %q, %v", failure, err)
	}
	w.provide(1)
	w.provide(1)
	fixture.Write(t, w.slot, files{"node_modules/leftover": ""})
	w.provide(2)
	w.want(files{"node_modules/leftover": missing, "node_modules/new/i.js": "installed"})
	w.spec.Setup = "npm ci"
	w.provide(3)
}

func TestSlotsAtOnce(t *testing.T) {
	w := newWorld(t, nil, files{"node_modules/a": "1"})
	p := deps.New(w.spec)
	var wg sync.WaitGroup
	for range 4 {
		dir, state := fixture.Dir(t, files{".gitignore": "node_modules"}), t.TempDir()
		wg.Go(func() {
			if _, err := p.Provide(t.Context(), deps.Checkout{Top: dir, State: state}); err != nil || fixture.Read(dir, "node_modules/a") != "1" {
				t.Errorf("no copy: %v", err)
			}
		})
	}
	wg.Wait()
}
