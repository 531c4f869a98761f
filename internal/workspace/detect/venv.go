package detect

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// virtualEnv returns the path of the virtual environment in dir, or "".
func virtualEnv(r root, dir string) string {
	for _, base := range []string{".venv", "venv", "env"} {
		if name := path.Join(dir, base); r.file(name + "/pyvenv.cfg") {
			return name
		}
	}
	return ""
}

// forTests matches the requirements files that tests need. Others, such as those
// for documentation or another platform, may not even install together.
var forTests = regexp.MustCompile(`^((dev|tests?)[-_])?requirements([-_./](base|dev|tests?))?\.txt$`)

// venvSetup returns the command that adds to a copy of venv what the project
// declares, and removes nothing. It names venv, or the tool might install into
// the environment that the user's shell has activated.
func venvSetup(r root, venv, interpreter string) string {
	switch {
	case r.file("uv.lock") && venv == ".venv":
		return "uv sync --frozen --inexact" + testExtras(r, "uv")
	case r.file("uv.lock"):
		return "UV_PROJECT_ENVIRONMENT=" + venv + " uv sync --frozen --inexact" + testExtras(r, "uv")
	case r.file("poetry.lock"):
		return `VIRTUAL_ENV="$PWD/` + venv + `" poetry install --no-interaction` + testExtras(r, "poetry")
	}
	var args []string
	for _, name := range requirements(r) {
		if forTests.MatchString(name) {
			args = append(args, "-r", name)
		}
	}
	// Many a project with a pyproject.toml cannot be installed, so only do as the user did.
	isPackage := r.file("setup.py") || r.matches("pyproject.toml", `(?m)^\[(project|build-system)\]`)
	if isPackage && hasEditable(r, venv) {
		target := "."
		if extra, ok := strings.CutPrefix(testExtras(r, "pip"), " --extras "); ok {
			target = ".[" + extra + "]"
		}
		args = append(args, "-e", quote(target))
	}
	switch {
	case args == nil:
		return ""
	case r.matches(venv+"/pyvenv.cfg", `(?m)^uv =`): // such an environment has no pip
		return "uv pip install --python " + interpreter + " " + strings.Join(args, " ")
	}
	return interpreter + " -m pip install " + strings.Join(args, " ")
}

// hasEditable reports whether some package is installed in venv in editable mode.
func hasEditable(r root, venv string) bool {
	project := os.DirFS(string(r))
	saysEditable := func(name string) bool { return r.matches(name, `"editable":\s*true`) }
	for _, packages := range []string{"/lib/*/site-packages/", "/Lib/site-packages/"} {
		links, _ := fs.Glob(project, venv+packages+"*.egg-link")
		origins, _ := fs.Glob(project, venv+packages+"*.dist-info/direct_url.json")
		if len(links) > 0 || slices.ContainsFunc(origins, saysEditable) {
			return true
		}
	}
	return false
}
