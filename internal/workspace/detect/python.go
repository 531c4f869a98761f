package detect

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/shellword"
	"github.com/muster/muster/internal/text"
)

// testDepth reaches src/package/part/tests/test_x.py.
const testDepth = 5

var (
	testFile     = text.Regexp(`^(test_.*|tests?|.*_test)\.py$`)
	pytestStyle  = text.Regexp(`(?m)^(import pytest|from pytest|(async )?def test|class Test\w*(\(\))?:)`)
	unittestCase = text.Regexp(`\bunittest\b|TestCase\b`)
	namesPytest  = text.Regexp(`(?m)^[^#\n]*\bpytest\b`)
)

func python(r root) Project {
	venv := virtualEnv(r, "")
	tests := slices.DeleteFunc(r.list("", testDepth), func(name string) bool { return !testFile().MatchString(path.Base(name)) })
	// Without a manifest, tests deep in the tree are more likely the samples or
	// tooling of a project in another language.
	if !declaresPython(r) {
		tests = slices.DeleteFunc(tests, func(name string) bool {
			return !slices.Contains([]string{".", "test", "tests"}, path.Dir(name))
		})
		if len(tests) == 0 {
			return Project{}
		}
	}

	p := found("Python", "")
	interpreter := "python3"
	hoisted := hoistedEnv(r)
	switch {
	case venv != "":
		p.Copy = []string{venv}
		interpreter = venvPython(r, venv)
		p.Setup = venvSetup(r, venv)
	case r.file("uv.lock"):
		// --frozen leaves the lockfile alone.
		p.Setup = "uv sync --frozen" + testExtras(r, "uv")
		interpreter = "uv run --frozen python"
	case r.file("poetry.lock"):
		p.Setup = "poetry install --no-interaction" + testExtras(r, "poetry")
		interpreter = "poetry run python"
	case hoisted != "":
		venv = hoisted
		interpreter = venvPython(r, venv)
	}
	// Without this, the system's Python finds no package under src, or worse,
	// one installed from the user's own tree.
	if interpreter == "python3" && r.folder("src") && !r.file("src/__init__.py") {
		interpreter = "PYTHONPATH=src:$PYTHONPATH python3"
	}
	for _, args := range pythonRuns(r, venv, tests) {
		p.Verify = and(p.Verify, interpreter+" "+args)
	}
	return p
}

// declaresPython reports whether the project has a manifest, settings or an environment for Python.
func declaresPython(r root) bool {
	hasSettings := r.file("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "manage.py")
	return hasSettings || len(requirements(r)) > 0 || virtualEnv(r, "") != ""
}

// isPythonPackage reports whether the project can be installed.
func isPythonPackage(r root) bool {
	return r.file("setup.py") || r.matches("pyproject.toml", `(?m)^\[(project|build-system|tool\.poetry)\]`)
}

// requirements lists pip's requirements files.
func requirements(r root) []string {
	names := append(r.list("", 1), r.list("requirements", 1)...)
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.Contains(name, "requirements") || path.Ext(name) != ".txt"
	})
}

// testExtras returns the flags that install pytest when an optional extra or
// group holds it, which a plain install leaves out.
func testExtras(r root, tool string) string {
	var table, key string
	for line := range strings.Lines(r.read("pyproject.toml")) {
		if strings.HasPrefix(line, "[") {
			table, _, _ = strings.Cut(line[1:], "]")
			key = ""
		} else if m := listKey().FindStringSubmatch(line); m != nil {
			key = m[1]
		}
		switch {
		case key == "" || !namesPytest().MatchString(line):
		case table == "project.optional-dependencies" && tool == "uv":
			return " --extra " + key
		case table == "project.optional-dependencies":
			return " --extras " + key
		case table == "dependency-groups" && tool == "uv" && key != "dev":
			return " --group " + key
		}
	}
	return ""
}

var listKey = text.Regexp(`^\s*"?(\w[\w-]*)"?\s*=\s*\[`)

// pythonRuns returns the interpreter's arguments for each run. Without tests
// there is none, since a runner fails when it finds nothing.
func pythonRuns(r root, venv string, tests []string) []string {
	if r.file("pytest.ini") || (len(tests) > 0 && usesPytest(r)) {
		return []string{"-m pytest"}
	}
	var cases []string
	for _, name := range tests {
		switch text := r.read(name); {
		case pytestStyle().MatchString(text):
			return []string{"-m pytest"}
		case unittestCase().MatchString(text):
			cases = append(cases, name)
		}
	}
	switch {
	case len(tests) > 0 && r.matches("manage.py", `\bdjango\b`):
		return []string{"manage.py test"}
	case len(cases) == 0:
		return nil
	case venv != "" && hasPytest(r, venv):
		return []string{"-m pytest"}
	}
	return unittestRuns(r, cases)
}

func usesPytest(r root) bool {
	configs := append(requirements(r), "pyproject.toml", "setup.cfg", "setup.py", "tox.ini")
	return r.file("conftest.py", "tests/conftest.py", "test/conftest.py") ||
		slices.ContainsFunc(configs, func(name string) bool { return namesPytest().MatchString(r.read(name)) })
}

// unittestRuns returns the runs that together find all cases. Discovery enters
// only packages and reads only test*.py, and before Python 3.12 it passes when
// it finds nothing.
func unittestRuns(r root, cases []string) []string {
	var pattern string
	if slices.ContainsFunc(cases, func(name string) bool { return !strings.HasPrefix(path.Base(name), "test") }) {
		pattern = " -p '*test*.py'"
	}
	var runs []string
	for _, name := range cases {
		start := path.Dir(name)
		for start != "." && r.file(start+"/__init__.py") {
			start = path.Dir(start)
		}
		run := "-m unittest discover"
		if start != "." {
			run += " -s " + shellword.Quote(start)
		}
		runs = append(runs, run+pattern)
	}
	slices.Sort(runs)
	return slices.Compact(runs)
}
