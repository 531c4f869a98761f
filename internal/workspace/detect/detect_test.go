package detect_test

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/detect"
)

const (
	jest     = `{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}`
	funcTest = "def test_a():\n    pass\n"
	caseTest = "import unittest\n\nclass A(unittest.TestCase):\n    def test_a(self):\n        pass\n"
)

type files = fixture.Files

var projects = []struct {
	name                       string
	files                      files
	kinds, verify, setup, copy string
}{
	{name: "empty"},
	{name: "folder named like a manifest", files: files{"go.mod/x": ""}},
	{"go", files{"go.mod": "", "Makefile": "test:\n"}, "Go", "go test ./...", "", ""},
	{"go workspace", files{"go.work": ""}, "Go", "go test $(go list -m -f '{{.Path}}/...')", "", ""},
	{"go with Python samples", files{"go.mod": "", "testdata/test_a.py": funcTest}, "Go", "go test ./...", "", ""},

	{"npm", files{"package.json": jest, "package-lock.json": ""}, "npm", "CI=1 npm test", "npm ci", ""},
	{"npm unlocked", files{"package.json": jest}, "npm", "CI=1 npm test", "npm install --no-package-lock", ""},
	{"npm installed", files{"package.json": jest, "node_modules/a/test_a.py": funcTest}, "npm", "CI=1 npm test", "npm install --no-save --no-audit", "node_modules"},
	{"npm without dependencies", files{"package.json": `{"scripts": {"test": "node --test"}}`}, "npm", "CI=1 npm test", "", ""},
	{"npm placeholder", files{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}, "npm", "", "", ""},
	{"npm watching", files{"package.json": `{"scripts": {"test": "jest --watch", "test:ci": "jest"}}`}, "npm", "CI=1 npm run test:ci", "", ""},
	{"npm not watching", files{"package.json": `{"scripts": {"test": "jest --watchAll=false"}}`}, "npm", "CI=1 npm test", "", ""},
	{"npm broken", files{"package.json": "{", "Makefile": "test:\n"}, "npm Make", "make test", "", ""},
	{"npm odd field", files{"package.json": `{"dependencies": [], "scripts": {"//": [], "test": "x"}}`}, "npm", "CI=1 npm test", "", ""},
	{"pnpm", files{"package.json": jest, "pnpm-lock.yaml": ""}, "pnpm", "CI=1 pnpm test", "pnpm install --frozen-lockfile", ""},
	{"pnpm workspace", files{
		"package.json": jest, "pnpm-workspace.yaml": "", "node_modules/a/package.json": "", "node_modules/a/node_modules/b": "",
		"packages/x/package.json": "", "packages/x/node_modules/b": "",
	}, "pnpm", "CI=1 pnpm test", "pnpm install --no-lockfile", "node_modules packages/x/node_modules"},
	{"packageManager beats lockfile", files{"package.json": `{"packageManager": "pnpm@9.0.0", "dependencies": {"a": "1"}}`, "yarn.lock": ""}, "pnpm", "", "pnpm install --no-lockfile", ""},
	{"yarn 1", files{"package.json": jest, "yarn.lock": ""}, "yarn", "CI=1 yarn test", "yarn install --frozen-lockfile", ""},
	{"yarn 4", files{"package.json": `{"packageManager": "yarn@4.1.0", "workspaces": ["a"]}`, "yarn.lock": ""}, "yarn", "", "yarn install --immutable", ""},
	{"bun", files{"package.json": jest, "bun.lock": ""}, "bun", "CI=1 bun run test", "bun install --frozen-lockfile", ""},

	{"pytest by style", files{"test_a.py": funcTest}, "Python", "python3 -m pytest", "", ""},
	{"pytest by requirement", files{"requirements/dev.txt": "pytest==8\n", "tests/test_a.py": caseTest}, "Python", "python3 -m pytest", "", ""},
	{"pytest in a comment", files{"requirements.txt": "# no pytest\n", "test_a.py": caseTest}, "Python", "python3 -m unittest discover", "", ""},
	{"src layout", files{"pyproject.toml": "", "src/a/__init__.py": "", "tests/test_a.py": funcTest}, "Python", "PYTHONPATH=src:$PYTHONPATH python3 -m pytest", "", ""},
	{"unittest in a package", files{"tests/__init__.py": "", "tests/test_a.py": caseTest}, "Python", "python3 -m unittest discover", "", ""},
	{"unittest in a plain folder", files{"tests/a_test.py": caseTest}, "Python", "python3 -m unittest discover -s tests -p '*test*.py'", "", ""},
	{"unittest in an odd folder", files{"setup.py": "", "a's b/test_a.py": caseTest}, "Python", `python3 -m unittest discover -s 'a'\''s b'`, "", ""},
	{"unittest in two folders", files{"setup.py": "", "tests/a/test_a.py": caseTest, "tests/a/test_b.py": caseTest, "tests/b/test_c.py": caseTest},
		"Python", "python3 -m unittest discover -s tests/a && python3 -m unittest discover -s tests/b", "", ""},
	{"django", files{"manage.py": "import django\n", "shop/tests.py": caseTest}, "Python", "python3 manage.py test", "", ""},
	{"no tests of its own", files{"pyproject.toml": "[tool.pytest]\n", "venv/pyvenv.cfg": "", "venv/lib/test_a.py": funcTest}, "Python", "", "", "venv"},
	{"venv beats uv", files{".venv/pyvenv.cfg": "", "uv.lock": "", "test_a.py": funcTest}, "Python", ".venv/bin/python -m pytest", "uv sync --frozen --inexact", ".venv"},
	{"uv with another venv", files{"venv/pyvenv.cfg": "", "uv.lock": ""}, "Python", "", "UV_PROJECT_ENVIRONMENT=venv uv sync --frozen --inexact", "venv"},
	{"venv of poetry", files{".venv/pyvenv.cfg": "", "poetry.lock": ""}, "Python", "", `VIRTUAL_ENV="$PWD/.venv" poetry install --no-interaction`, ".venv"},
	{"venv with requirements", files{"venv/pyvenv.cfg": "", "requirements.txt": "", "requirements-docs.txt": "", "requirements/dev.txt": ""},
		"Python", "", "venv/bin/python -m pip install -r requirements.txt -r requirements/dev.txt", "venv"},
	{"venv without pip", files{".venv/pyvenv.cfg": "uv = 0.9\n", "requirements.txt": ""}, "Python", "", "uv pip install --python .venv/bin/python -r requirements.txt", ".venv"},
	{"editable install", files{
		".venv/pyvenv.cfg": "", ".venv/lib/python3.12/site-packages/a-1.dist-info/direct_url.json": `{"dir_info": {"editable": true}}`,
		"pyproject.toml": "[project]\n[project.optional-dependencies]\ntest = [\"pytest\"]\n",
	}, "Python", "", ".venv/bin/python -m pip install -e '.[test]'", ".venv"},
	{"venv with pytest", files{"venv/pyvenv.cfg": "", "venv/bin/pytest": "", "test_a.py": caseTest}, "Python", "venv/bin/python -m pytest", "", "venv"},
	{"venv on Windows", files{"venv/pyvenv.cfg": "", "venv/Scripts/python.exe": "", "test_a.py": funcTest}, "Python", "venv/Scripts/python.exe -m pytest", "", "venv"},
	{"uv", files{"pyproject.toml": "[dependency-groups]\ndev = [\"pytest\"]\n", "uv.lock": "", "test_a.py": funcTest}, "Python", "uv run --frozen python -m pytest", "uv sync --frozen", ""},
	{"uv group", files{"pyproject.toml": "[dependency-groups]\nqa = [\"pytest\"]\n", "uv.lock": ""}, "Python", "", "uv sync --frozen --group qa", ""},
	{"uv extra", files{"pyproject.toml": "[project.optional-dependencies]\ndocs = []\ntest = [\n  \"pytest\",\n]\n", "uv.lock": ""}, "Python", "", "uv sync --frozen --extra test", ""},
	{"poetry", files{"pyproject.toml": "", "poetry.lock": "", "test_a.py": funcTest}, "Python", "poetry run python -m pytest", "poetry install --no-interaction", ""},

	{"cargo", files{"Cargo.toml": "[package]\n"}, "Cargo", "cargo test --no-fail-fast", "", ""},
	{"cargo workspace", files{"Cargo.toml": "[workspace]\n"}, "Cargo", "cargo test --workspace --no-fail-fast", "", ""},
	{"maven", files{"pom.xml": ""}, "Maven", "mvn -B test", "", ""},
	{"maven wrapper", files{"pom.xml": "", "mvnw": ""}, "Maven", "sh mvnw -B test", "", ""},
	{"gradle", files{"build.gradle.kts": ""}, "Gradle", "gradle test", "", ""},
	{"the build that was used wins", files{"pom.xml": "", "build.gradle": "", "gradlew": "", "target/a": ""}, "Maven", "mvn -B test", "", ""},
	{"the build with a wrapper wins", files{"pom.xml": "", "settings.gradle": "", "gradlew": ""}, "Gradle", "sh gradlew test", "", ""},

	{"make", files{"Makefile": "check test: all\n\t./run\n"}, "Make", "make test", "", ""},
	{"make check", files{"Makefile": "check: all\n"}, "Make", "make check", "", ""},
	{name: "cmake without tests", files: files{"CMakeLists.txt": "project(a)\n# enable_testing()\n"}},
	{"C with tooling", files{"Makefile": "test:\n", "src/a.c": "", "package.json": jest, "requirements.txt": "", "tests/test_a.py": funcTest},
		"npm Python Make", "make test", "npm install --no-package-lock", ""},
	{"Python with an extension", files{"Makefile": "test:\n", "a.c": "", "setup.py": "", "test_a.py": funcTest}, "Python", "python3 -m pytest", "", ""},
	{"Node with an addon", files{"Makefile": "test:\n", "a.c": "", "binding.gyp": "", "package.json": `{"scripts": {"test": "x"}}`}, "npm", "CI=1 npm test", "", ""},
	{"Python with a Makefile", files{"Makefile": "test:\n", "test_a.py": funcTest}, "Python", "python3 -m pytest", "", ""},
	{"go with a stray Python test", files{"go.mod": "", "test/test_a.py": funcTest}, "Go Python", "go test ./...", "", ""},
	{"venv of any name", files{".venv310/pyvenv.cfg": "", ".venv311/pyvenv.cfg": "", ".venv311/bin/pytest": "", "test_a.py": funcTest},
		"Python", ".venv311/bin/python -m pytest", "", ".venv311"},
	{name: "make without the target", files: files{"Makefile": ".PHONY: test\ntest := 1\ntest ::= 1\n# test:\nunit-test:\n\techo test: x\n"}},
	{name: "shadowed makefile", files: files{"GNUmakefile": "all:\n", "Makefile": "test:\n"}},

	{"several", files{"go.mod": "", "package.json": jest, "package-lock.json": "", "pyproject.toml": "", "uv.lock": "", "test_a.py": funcTest},
		"Go npm Python", "go test ./... && CI=1 npm test && uv run --frozen python -m pytest", "npm ci && uv sync --frozen", ""},
}

func TestDir(t *testing.T) {
	encodings := map[string]func(string) string{
		"plain":        func(s string) string { return s },
		"BOM and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16": func(s string) string {
			var b []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
				b = append(b, byte(unit), byte(unit>>8))
			}
			return string(b)
		},
	}
	for _, tt := range projects {
		want := detect.Project{Verify: tt.verify, Setup: tt.setup, Copy: list(tt.copy), Kinds: list(tt.kinds)}
		for encoding, encode := range encodings {
			t.Run(tt.name+"/"+encoding, func(t *testing.T) {
				saved := files{}
				for name, text := range tt.files {
					saved[name] = encode(text)
				}
				if got := detect.Dir(fixture.Dir(t, saved)); !reflect.DeepEqual(got, want) {
					t.Errorf("got  %#v\nwant %#v", got, want)
				}
			})
		}
	}
}

func TestExecutableWrapperRunsDirectly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no run bits")
	}
	dir := fixture.Dir(t, files{"build.gradle": "", "gradlew": ""})
	if err := os.Chmod(filepath.Join(dir, "gradlew"), 0o755); err != nil {
		t.Fatal(err)
	}
	if got := detect.Dir(dir).Verify; got != "./gradlew test" {
		t.Errorf("Verify = %q", got)
	}
}

func TestNestedDependencies(t *testing.T) {
	got := detect.Dir(fixture.Dir(t, files{
		".gitignore": "node_modules/\n!/kept/node_modules/\n/dist/\n", "go.mod": "",
		"web/node_modules/a/node_modules/b": "", "apps/x/node_modules/a": "", "a/b/c/node_modules/a": "",
		"kept/node_modules/a": "", "dist/node_modules/a": "",
		"py3/pyvenv.cfg": "", "py3/.gitignore": "*\n", ".venv/pyvenv.cfg": "",
		"api/.venv/pyvenv.cfg": "", "api/.venv/.gitignore": "*\n", "tools/venv/pyvenv.cfg": "",
	})).Copy
	if want := list(".venv api/.venv apps/x/node_modules py3 web/node_modules"); !reflect.DeepEqual(got, want) {
		t.Errorf("Copy = %q, want %q", got, want)
	}
}

func TestAPackageOfAMonorepo(t *testing.T) {
	top := fixture.Dir(t, files{
		".git/HEAD": "", "package.json": "{}", "pnpm-workspace.yaml": "", "pnpm-lock.yaml": "", "node_modules/a": "", "py311/pyvenv.cfg": "",
		"packages/a/package.json": jest, "packages/a/test_a.py": funcTest, "packages/b/package.json": "{}", "packages/b/node_modules/a": "",
	})
	want := detect.Project{Verify: "CI=1 pnpm test && ../../py311/bin/python -m pytest", Setup: "pnpm install --frozen-lockfile", Kinds: list("pnpm Python")}
	if got := detect.Dir(filepath.Join(top, "packages/a")); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
	if got, want := detect.Hoisted(top, "packages/a"), list("py311 node_modules packages/b/node_modules"); !reflect.DeepEqual(got, want) {
		t.Errorf("Hoisted = %q, want %q", got, want)
	}
}

func TestFromScratch(t *testing.T) {
	const site = ".venv/lib/python3.12/site-packages/"
	dir := fixture.Dir(t, files{
		".venv/pyvenv.cfg": "", site + "pytest-8.1.dist-info/REQUESTED": "", site + "pluggy-1.5.dist-info/RECORD": "", site + "pip-24.dist-info/REQUESTED": "",
	})
	const create = "python3 -m venv .venv && .venv/bin/python -m pip install pytest==8.1"
	for _, tt := range []struct{ setup, verify, want string }{
		{"", ".venv/bin/python -m pytest", create},
		{".venv/bin/pip install -r r.txt", "make test", create + " && .venv/bin/pip install -r r.txt"},
		{"python -m venv .venv", ".venv/bin/pytest", "python -m venv .venv"},
		{"uv sync", ".venv/bin/pytest", "uv sync"},
		{"npm ci", "npm test", "npm ci"},
	} {
		if got := detect.FromScratch(dir, tt.setup, tt.verify); got != tt.want {
			t.Errorf("FromScratch(%q, %q) = %q, want %q", tt.setup, tt.verify, got, tt.want)
		}
	}
}

func TestImportRoot(t *testing.T) {
	const site = "lib/python3.12/site-packages/"
	for name, tt := range map[string]struct {
		project, installed files
		want               string
	}{
		"package in src":  {files{"src/a/__init__.py": ""}, files{site + "a/__init__.py": ""}, "src"},
		"module":          {files{"a.py": ""}, files{site + "a.py": ""}, "."},
		"not installed":   {files{"a.py": "", "tests/test_a.py": ""}, files{site + "b.py": "", site + "tests/test_b.py": ""}, ""},
		"compiled":        {files{"a/__init__.py": ""}, files{site + "a/__init__.py": "", site + "a/fast.so": ""}, ""},
		"behind the shim": {files{"a.py": ""}, files{"versions/3.12/" + site + "a.py": ""}, "."},
	} {
		tt.project["setup.py"] = ""
		tt.installed["bin/python3"] = ""
		dir, env := fixture.Dir(t, tt.project), map[string]string{"PATH": filepath.Join(fixture.Dir(t, tt.installed), "bin")}
		if got := (detect.Python{Dir: dir, Getenv: func(name string) string { return env[name] }}).ImportRoot(dir, false); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func TestMissingFolder(t *testing.T) {
	if got := detect.Dir(filepath.Join(t.TempDir(), "missing")); !reflect.DeepEqual(got, detect.Project{}) {
		t.Errorf("got %#v", got)
	}
}

func list(words string) []string {
	if words == "" {
		return nil
	}
	return strings.Fields(words)
}
