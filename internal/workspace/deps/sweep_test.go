package deps_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/deps"
)

func TestOnlyCopiesAndSoundCachesStay(t *testing.T) {
	w := newWorld(t, files{".gitignore": "node_modules\n*.o\n/dist\n/target\n/.cache\n__pycache__\n", "src/a.c": "kept"},
		files{"node_modules/a": "kept", "node_modules/.prisma/x": "kept", "node_modules/.vite/x": "the user's"})
	w.provide(0)
	const debug = "target/debug/"
	stays := files{
		".cache/go/00/x": "", ".cache/go/README": "", ".cache/go/trim.txt": "", "target/CACHEDIR.TAG": "",
		debug + "deps/libdep-1.rlib": "", debug + "incremental/a/b": "", debug + ".fingerprint/dep-2/run": "", debug + "build/dep-2/out/x": "",
		debug + "build/dep-1/build_script_build-1.d":    "x.d: /home/.cargo/registry/src/i/dep/build.rs\n",
		debug + "build/my-app-1/build_script_build-1.d": "/vendor/x.d: build.rs\n",
	}
	goes := files{
		"src/b.o": "", "dist/a/b/c/d/bad.sh": "", "src/__pycache__/a.pyc": "", "node_modules/.cache/x": "", "node_modules/.other/x": "",
		"node_modules/.vite/x": "", "own/.gitignore": "*", "own/x": "", ".cache/babel/x": "", "target/doc/x": "",
		debug + "my-app": "", debug + "examples/x": "", debug + "build/my-app-2/out/x": "", debug + ".fingerprint/my-app-2/run": "",
	}
	fixture.Write(t, w.slot, stays)
	fixture.Write(t, w.slot, goes)
	w.provide(0)
	w.want(stays)
	w.want(files{"src/a.c": "kept", "node_modules/a": "kept", "node_modules/.prisma/x": "kept"})
	for _, name := range []string{"dist", "own", "src/__pycache__"} {
		goes[name] = ""
	}
	for name := range goes {
		if ondisk.Exists(filepath.Join(w.slot, name)) {
			t.Errorf("%s is still there", name)
		}
	}
}

func TestNothingIsRemovedThroughALink(t *testing.T) {
	w := newWorld(t, files{".gitignore": "/target\n/dist\n"}, nil)
	outside := fixture.Dir(t, files{"own-1/a.d": "a: build.rs", "own-2/out/x": "theirs", "x": "theirs"})
	w.sh(w.slot, "mkdir -p target/debug/.fingerprint; ln -s '"+outside+"' target/debug/build; ln -s '"+outside+"' dist")
	w.provide(0)
	if got := fixture.Read(outside, "x") + fixture.Read(outside, "own-2/out/x"); got != "theirstheirs" {
		t.Errorf("the files outside hold %q", got)
	}
}

func TestASetupThatBuildsRunsForEachTree(t *testing.T) {
	for _, tt := range []struct {
		setup, makes string
		runs         int
	}{
		{"npm ci", "node_modules/a .husky/_/h src/a.egg-info/PKG-INFO", 1},
		{"./bootstrap", "node_modules/a __pycache__/a.pyc", 1},
		{"npm ci && npm run build", "node_modules/a dist/a", 2},
		{"npm ci", "node_modules/a dist/a", 2},
		{"make", "copied/a", 2},
	} {
		t.Run(tt.setup+" makes "+tt.makes, func(t *testing.T) {
			w := newWorld(t, files{".gitignore": "node_modules\n_\n*.egg-info\n__pycache__\ndist\ncopied\n", "src/a": "", ".husky/h": ""}, files{"copied/b": ""})
			w.spec.Setup, w.spec.Copy = tt.setup, []string{"copied"}
			made := strings.Fields(tt.makes)
			w.spec.Run = func(_ context.Context, dir, _ string) (string, error) {
				w.runs++
				for _, name := range made {
					fixture.Write(t, dir, files{name: w.tree, name + "-" + w.tree: ""})
				}
				return "", nil
			}
			w.provide(1)
			w.provide(1)
			w.want(files{made[0]: "first"})
			w.tree = "second"
			w.provide(tt.runs)
			if product := made[len(made)-1]; tt.runs == 2 {
				w.want(files{product: "second", product + "-first": missing})
			}
		})
	}
}

func TestWhatElseIsCopied(t *testing.T) {
	w := newWorld(t, files{
		".gitignore": "node_modules\n.env*\n.venv*\ngen/\nkey\n", ".worktreeinclude": ".env*\n!.env.prod\ngen/*.h\nkey\ntracked\n", "tracked": "slot",
		"package.json": `{"workspaces": ["*"]}`, "app/package.json": "{}", "lib/package.json": "{}",
	}, files{
		"node_modules/a": "1", "lib/node_modules/a": "1", ".venv311/pyvenv.cfg": "1", "app/node_modules/a": "1", "tracked": "user",
		"app/.env": "1", ".env.prod": "1", "gen/a.h": "1", "gen/a.o": "1", "gen/late/a": "1", "key": "1",
	})
	w.spec.Project, w.spec.Copy, w.spec.Setup = filepath.Join(w.user, "app"), []string{"node_modules"}, "npm install"
	w.spec.Private = func(path string) bool { return filepath.Base(path) == "key" }
	w.provide(0)
	w.want(files{
		"node_modules/a": "1", "lib/node_modules/a": "1", ".venv311/pyvenv.cfg": "1", "app/node_modules/a": "1", "tracked": "slot",
		"app/.env": "1", ".env.prod": missing, "gen/a.h": "1", "gen/a.o": missing, "key": missing,
	})

	p := deps.New(w.spec)
	if !p.Provides("node_modules/") || !p.Provides("node_modules/a") || p.Provides("gen/") || p.Provides("gen/late/") || p.Provides("key") {
		t.Error("Provides disagrees with what was copied")
	}
	p.Include("gen/late/")
	if _, err := p.Provide(t.Context(), w.checkout()); err != nil || !p.Provides("gen/late/") {
		t.Errorf("after Include: %v", err)
	}
	w.want(files{"gen/late/a": "1"})
}

func TestAOneOffCopy(t *testing.T) {
	w := newWorld(t, nil, files{"gen/a": "user", "linked/a": "user", "file": "user", ".git/config": "user"})
	outside := fixture.Dir(t, files{"a": "outside"})
	fixture.Write(t, w.slot, files{"gen/old": ""})
	w.sh(w.slot, "ln -s '"+outside+"' linked; ln -s '"+outside+"/a' file")
	if err := deps.Copy(t.Context(), w.user, w.slot, []string{"gen/", "linked/a", "file", "absent", ".git/"}); err != nil {
		t.Fatal(err)
	}
	w.want(files{"gen/a": "user", "gen/old": missing, "linked/a": "outside", "file": "user", ".git/config": missing})
}

func TestACopyIsMadeAgainForAnotherView(t *testing.T) {
	w := newWorld(t, nil, nil)
	fixture.Write(t, w.user, files{".venv/pyvenv.cfg": w.user})
	for _, mounted := range []bool{false, true, false} {
		w.spec.Mounted = func(string) bool { return mounted }
		w.provide(0)
		w.want(files{".venv/pyvenv.cfg": map[bool]string{true: w.user, false: w.slot}[mounted]})
	}
}
