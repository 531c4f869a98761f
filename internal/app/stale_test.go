package app_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestNoStaleProductPassesABrokenChange(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		needs        []string
		files        fixture.Files
		yaml, breaks string
	}{
		"an object file": {
			needs: []string{"make", "cc"}, yaml: "verify: make test", breaks: "rm b.c",
			files: fixture.Files{"Makefile": "test: a.o b.o\n\tcc -o app a.o b.o && ./app\n", "a.c": "int b(void); int main(void) { return b(); }", "b.c": "int b(void) { return 0; }"},
		},
		"a copied resource": {
			yaml: "verify: mkdir -p dist && cp res/* dist && test -f dist/logo", breaks: "mv res/logo res/icon", files: fixture.Files{"res/logo": "x"},
		},
		"a product of setup": {
			yaml: "verify: test -f dist/logo\nworkspace: {setup: mkdir -p dist && cp res/* dist}", breaks: "mv res/logo res/icon", files: fixture.Files{"res/logo": "x"},
		},
		"a folder that ignores itself": {
			yaml: "verify: mkdir -p out && echo '*' >out/.gitignore && cp res/* out && test -f out/logo", breaks: "mv res/logo res/icon", files: fixture.Files{"res/logo": "x"},
		},
		"an empty folder": {
			yaml: "verify: for f in res/*; do mkdir -p dist/$f; done; test -d dist/res/logo", breaks: "mv res/logo res/icon", files: fixture.Files{"res/logo": "x"},
		},
		"bytecode": { // with one time for every version, Python cannot tell an edit of the same size
			needs: []string{"python3"}, yaml: "verify: touch -t 200102030405 calc.py && python3 -c 'import calc; assert calc.two == 2'",
			breaks: "echo 'two = 3' >calc.py", files: fixture.Files{"calc.py": "two = 2\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needsPrograms(t, c.needs...)
			c.files[".gitignore"] = "*.o\napp\ndist\n__pycache__\n"
			tr := &trial{yaml: c.yaml, dir: fixture.Repo(t, c.files), parts: one(s.Use(s.Bash(c.breaks)), s.Say("ok"), s.Say("it is fine"))}
			tr.run(t).want("incomplete passed [1:failed] []")
			tr.parts, tr.script = one(writes("harmless", "x")...), nil
			tr.run(t).want("done passed [1:done] [harmless]")
		})
	}
}

func TestARejectedChangesProductsFailNothingElse(t *testing.T) {
	t.Parallel()
	const check = "mkdir -p dist && cp src/* dist && for f in dist/*; do sh $f || exit; done"
	(&trial{
		yaml: "verify: " + check, files: fixture.Files{".gitignore": "dist\n", "src/a.sh": "true"},
		parts: one(s.Use(s.Write("src/bad.sh", "false"), s.Bash(check)), s.Say("ok"), s.Use(s.Bash("test ! -e dist && rm src/bad.sh && echo true >src/b.sh")), s.Say("repaired")),
	}).run(t).want("done passed [1:done] [src/b.sh]")
}

func TestCargoKeepsDependenciesAndNothingStale(t *testing.T) {
	t.Parallel()
	needsPrograms(t, "cargo")
	const script = `fn main() { for f in std::fs::read_dir("res").unwrap() { let f = f.unwrap();
		std::fs::copy(f.path(), std::path::Path::new(&std::env::var("OUT_DIR").unwrap()).join(f.file_name())).unwrap(); } }`
	const program = `fn main() { assert_eq!(include_str!(concat!(env!("OUT_DIR"), "/logo")).len(), dep::ONE); }`
	log := t.TempDir()
	home, _ := os.UserHomeDir()
	tr := &trial{
		opts: app.Options{Env: []string{"RUSTUP_HOME=" + cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup"))}},
		yaml: writable(log) + "verify: cargo build --offline 2>>" + log + "/built && target/debug/app",
		dir: fixture.Repo(t, fixture.Files{
			".gitignore": "target\nCargo.lock\n", "build.rs": script, "res/logo": "x", "src/main.rs": program, "src/lib.rs": "",
			"Cargo.toml":            "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\ndep = '1'\n",
			".cargo/config.toml":    "[source.crates-io]\nreplace-with = 'local'\n[source.local]\ndirectory = 'vendor'\n",
			"vendor/dep/Cargo.toml": "[package]\nname = 'dep'\nversion = '1.0.0'\n", "vendor/dep/.cargo-checksum.json": `{"files": {}}`,
			"vendor/dep/build.rs": "fn main() {}", "vendor/dep/src/lib.rs": "pub const ONE: usize = 1;",
		}),
	}
	for _, breaks := range []s.Call{s.Bash("mv res/logo res/icon"), s.Bash("rm src/main.rs"), s.Edit("src/main.rs", "_eq", "_ne")} {
		tr.parts, tr.script = one(s.Use(breaks), s.Say("ok"), s.Say("it is fine")), nil
		tr.run(t).want("incomplete passed [1:failed] []")
	}
	if built := fixture.Read(log, "built"); strings.Count(built, "Compiling dep ") != 1 {
		t.Errorf("the dependency was not built exactly once:\n%s", built)
	}
}

func TestGoKeepsItsBuildCache(t *testing.T) {
	t.Parallel()
	needsPrograms(t, "go")
	log := t.TempDir()
	trial{
		yaml: writable(log) + "verify: go build -v . 2>>" + log + "/built",
		dir: fixture.Repo(t, fixture.Files{
			"go.mod": "module app\n", "dep/dep.go": "package dep\nconst One = 1\n", "app.go": "package app\nimport \"app/dep\"\nconst A = dep.One\n",
		}),
	}.judges(t, "app.go", "package app\nimport \"app/dep\"\nconst B = dep.One\n", "package app\nimport \"app/dep\"\nconst A = dep.Two\n")
	if built := fixture.Read(log, "built"); strings.Count(built, "app/dep\n") != 1 {
		t.Errorf("the dependency was not built exactly once:\n%s", built)
	}
}
