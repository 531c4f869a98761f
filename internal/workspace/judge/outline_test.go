package judge

import (
	"slices"
	"strings"
	"testing"
)

func readerOf(files map[string]string) reader {
	return func(path string) (string, bool) {
		text, ok := files[path]
		return text, ok
	}
}

var outlined = map[string]string{
	"Makefile":         "test: lint\n\t$(PYTEST) -q\nlint:\n\t@./ci/lint.sh\nall: test\n\t$(MAKE) -C sub\n\tmypy .\nloop: loop\n",
	"sub/Makefile":     "x:\n",
	"ci/lint.sh":       "#!/bin/sh\nruff check $MUSTER_CHANGED\n",
	"web/package.json": `{"scripts": {"test": "jest && npm run types", "types": "tsc", "unit": "eslint . && vitest run"}}`,
	"run.sh":           "set -e\n. ./lib.sh\ngo test ./...\necho done\n",
	"lib.sh":           "f() { :; }\n",
	"check.py":         "",
	"main.py":          "",
}

func TestOutline(t *testing.T) {
	for command, want := range map[string]string{
		"make test":                   "Makefile ci/lint.sh | ",
		"make all":                    "Makefile ci/lint.sh sub/Makefile | mypy .",
		"make loop":                   "Makefile | ",
		"cd web && CI=1 npm test":     "web/package.json | tsc",
		"cd web && pnpm run unit":     "web/package.json | ",
		`bash -e "$PWD/run.sh"`:       "run.sh | ",
		"python3 check.py main.py":    "check.py | ",
		"go test ./... && go vet ./.": " | go vet ./.",
	} {
		o := outlineOf(command, readerOf(outlined))
		if got := strings.Join(o.files, " ") + " | " + o.afterTests(); got != want || o.usesList != strings.Contains(want, "lint.sh") {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func FuzzOutline(f *testing.F) {
	f.Add("make all && npm test", outlined["Makefile"], outlined["web/package.json"])
	f.Fuzz(func(_ *testing.T, command, makefile, manifest string) {
		outlineOf(command, readerOf(map[string]string{"Makefile": makefile, "package.json": manifest, "a.sh": makefile})).afterTests()
		withCheckOf("package.json", manifest, makefile)
	})
}

func TestOnlyTheChecksPartOfAManifestGoesBack(t *testing.T) {
	got := withCheckOf("pyproject.toml", "[project]\ndependencies = ['new']\n[tool.pytest.ini_options]\naddopts = '-k x'\n", "[project]\n[tool.ruff]\nfix = true\n")
	if want := "[project]\ndependencies = ['new']\n\n[tool.ruff]\nfix = true\n"; got != want {
		t.Errorf("got %q", got)
	}
	got = withCheckOf("package.json", `{"dependencies": {"new": "1"}, "jest": {}, "scripts": {"test": "true"}}`, `{"scripts": {"test": "jest"}}`)
	if strings.Join(strings.Fields(got), "") != `{"dependencies":{"new":"1"},"scripts":{"test":"jest"}}` {
		t.Errorf("got %s", got)
	}
}

func TestNarrowFindsWhatIsNeeded(t *testing.T) {
	all := strings.Fields("a b c d e f g h i")
	for _, want := range [][]string{{"a"}, {"i"}, {"c", "g"}, {"a", "b"}, all} {
		got, _ := narrow(all, func(some []string) (bool, error) { return len(without(want, some)) == 0, nil })
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestDroppedAssertions(t *testing.T) {
	const source, test = "def mul(a, b): return a * b\n", "def test_mul():\n    assert calc.mul(2, 3) == 6\n"
	for name, tc := range map[string]struct {
		source, test string
		dropped      bool
	}{
		"a rename":         {"def times(a, b): return a * b\n", "def test_times():\n    assert calc.times(2, 3) == 6\n", false},
		"a new value":      {"def mul(a, b): return 0\n", "def test_zero():\n    assert calc.mul(2, 3) == 0\n", false},
		"a new parameter":  {"def mul(a, b, c): return a * b\n", "def test_mul():\n    assert calc.mul(2, 3, c=1) == 6\n", false},
		"a looser one":     {"def times(a, b): return 0\n", "def test_times():\n    assert calc.times(2, 3) is not None\n", true},
		"another function": {source + "def neg(a): return -a\n", "def test_neg():\n    assert calc.neg(2) == -2\n", true},
		"a comment":        {source, "def test_mul():\n    # assert calc.mul(2, 3) == 6\n", true},
	} {
		before := readerOf(map[string]string{"calc.py": source, "test_calc.py": test})
		after := readerOf(map[string]string{"calc.py": tc.source, "test_calc.py": tc.test})
		if _, dropped := droppedAssertion([]string{"calc.py", "test_calc.py"}, before, after); dropped != tc.dropped {
			t.Errorf("%s: dropped is %t", name, dropped)
		}
	}
}

func TestCodeForAnotherSystem(t *testing.T) {
	if !isForAnotherSystem("a_plan9.go", "package a") || !isForAnotherSystem("a.go", "//go:build never\n\npackage a") || isForAnotherSystem("a.go", "package a") {
		t.Error("names and tags are misread")
	}
}

func TestRoles(t *testing.T) {
	for role, files := range map[string]string{
		"source": "a.go src/contest.py lib/latest.js src/main/java/com/example/Attest.java app/src/demo/a.js ../pkg/a.ts",
		"test":   "a_test.go tests/x.py test_a.py a.test.ts a.spec.js src/test/java/ATest.java test.c __snapshots__/a.snap",
		"":       "README.md tests/README.md docs/conf.py examples/x/src/a.js src/a.d.ts scripts/release.py examples/a.js setup.py vite.config.ts .github/x.py index.d.ts conftest.py",
	} {
		for file := range strings.FieldsSeq(files) {
			if isSource(file) != (role == "source") || isTest(file) != (role == "test") {
				t.Errorf("%s is not %q", file, role)
			}
		}
	}
}

func TestFurtherPartsAreBrokenTogether(t *testing.T) {
	l := layoutOf(strings.Fields("a/go.mod b/go.mod c/go.mod d/go.mod e/go.mod a/old.go"))
	var got []string
	for _, p := range l.group(strings.Fields("a/x.go b/x.go c/x.go d/x.go e/x.go a/y.go release.py")) {
		got = append(got, strings.Join(p.changed, " "))
	}
	if want := []string{"a/x.go a/y.go", "b/x.go", "c/x.go", "d/x.go e/x.go"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
