package detect

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/shellword"
	"github.com/muster/muster/internal/text"
)

// virtualEnvs returns the virtual environments in dir, whatever their names. Those with the usual names come first.
func virtualEnvs(r root, dir string) []string {
	bases := []string{".venv", "venv", "env"}
	entries, _ := os.ReadDir(r.path(dir))
	for _, entry := range entries {
		if !entry.Type().IsRegular() && !slices.Contains(bases, entry.Name()) {
			bases = append(bases, entry.Name())
		}
	}
	var names []string
	for _, base := range bases {
		if name := path.Join(dir, base); r.file(name + "/pyvenv.cfg") {
			names = append(names, name)
		}
	}
	return names
}

// virtualEnv returns the virtual environment in dir that runs the tests, or "".
func virtualEnv(r root, dir string) string {
	names := virtualEnvs(r, dir)
	if len(names) == 0 {
		return ""
	}
	withPytest := slices.IndexFunc(names, func(name string) bool { return hasPytest(r, name) })
	return names[max(withPytest, 0)]
}

func hasPytest(r root, venv string) bool {
	return r.file(venv+"/bin/pytest", venv+"/Scripts/pytest.exe")
}

// hoistedEnv returns the nearest virtual environment above the project in its repository, or "".
func hoistedEnv(r root) string {
	for _, dir := range r.above() {
		if venv := virtualEnv(r, dir); venv != "" {
			return venv
		}
	}
	return ""
}

// venvPython returns the shell's word for the interpreter of venv.
func venvPython(r root, venv string) string {
	if r.file(venv + "/Scripts/python.exe") {
		return shellword.Quote(venv + "/Scripts/python.exe")
	}
	return shellword.Quote(venv + "/bin/python")
}

// forTests matches the requirements files that tests need. Others, such as those
// for documentation or another platform, may not even install together.
var forTests = text.Regexp(`^((dev|tests?)[-_])?requirements([-_./](base|dev|tests?))?\.txt$`)

// venvSetup returns the command that adds to a copy of venv what the project
// declares, and removes nothing. It names venv, or the tool might install into
// the environment that the user's shell has activated.
func venvSetup(r root, venv string) string {
	switch {
	case r.file("uv.lock") && venv == ".venv":
		return "uv sync --frozen --inexact" + testExtras(r, "uv")
	case r.file("uv.lock"):
		return "UV_PROJECT_ENVIRONMENT=" + shellword.Quote(venv) + " uv sync --frozen --inexact" + testExtras(r, "uv")
	case r.file("poetry.lock"):
		return `VIRTUAL_ENV="$PWD/` + venv + `" poetry install --no-interaction` + testExtras(r, "poetry")
	}
	var args []string
	for _, name := range requirements(r) {
		if forTests().MatchString(name) {
			args = append(args, "-r", name)
		}
	}
	// Many a project with a pyproject.toml cannot be installed, so only do as the user did.
	if isPythonPackage(r) && hasEditable(r, venv) {
		target := "."
		if extra, ok := strings.CutPrefix(testExtras(r, "pip"), " --extras "); ok {
			target = ".[" + extra + "]"
		}
		args = append(args, "-e", shellword.Quote(target))
	}
	return pipInstall(r, venv, args)
}

// madeByUv reports whether uv created venv, which then has no pip.
func madeByUv(r root, venv string) bool { return r.matches(venv+"/pyvenv.cfg", `(?m)^uv =`) }

// pipInstall returns the command that installs args in venv, or "" if there are none.
func pipInstall(r root, venv string, args []string) string {
	switch {
	case args == nil:
		return ""
	case madeByUv(r, venv):
		return "uv pip install --python " + venvPython(r, venv) + " " + strings.Join(args, " ")
	}
	return venvPython(r, venv) + " -m pip install " + strings.Join(args, " ")
}

// createsEnv matches a command that makes its own virtual environment.
var createsEnv = text.Regexp(`\b(-?m venv|virtualenv|uv (venv|sync))\b`)

// FromScratch returns setup for a copy of the project in dir that has none of its ignored files. If setup
// or verify relies on the project's virtual environment, the result first makes one, with the packages
// that the user asked for in theirs.
func FromScratch(dir, setup, verify string) string {
	r := root(dir)
	venvs := virtualEnvs(r, "")
	used := slices.IndexFunc(venvs, func(venv string) bool {
		return regexp.MustCompile(`(^|[\s/'"=])` + regexp.QuoteMeta(venv) + `[/"]`).MatchString(setup + " " + verify)
	})
	if used < 0 || createsEnv().MatchString(setup) {
		return setup
	}
	venv := venvs[used]
	create := "python3 -m venv "
	if madeByUv(r, venv) {
		create = "uv venv "
	}
	if r.matches(venv+"/pyvenv.cfg", `(?m)^include-system-site-packages = true`) {
		create += "--system-site-packages "
	}
	args, hasProject := requested(r, venv)
	if hasProject && !strings.Contains(setup, " -e ") {
		args = append(args, "-e", ".")
	}
	return and(and(create+shellword.Quote(venv), pipInstall(r, venv, args)), setup)
}

// requested returns pip's arguments for the packages that were installed in venv by name, and whether the project is there.
func requested(r root, venv string) (args []string, hasProject bool) {
	for _, packages := range sitePackages(r.path(venv)) {
		site := root(packages)
		for _, info := range site.list("", 1) {
			release, isInfo := strings.CutSuffix(info, ".dist-info")
			name, version, _ := strings.Cut(release, "-")
			switch {
			case !isInfo || name == "pip" || !site.file(info+"/REQUESTED"):
			case !site.file(info + "/direct_url.json"):
				args = append(args, shellword.Quote(name)+"=="+shellword.Quote(version))
			case strings.Contains(site.read(info+"/direct_url.json"), "/"+filepath.Base(string(r))+`"`):
				hasProject = true
			}
		}
	}
	return args, hasProject
}

// hasEditable reports whether some package is installed in venv in editable mode.
func hasEditable(r root, venv string) bool {
	for _, packages := range sitePackages(r.path(venv)) {
		site := root(packages)
		saysEditable := func(name string) bool { return site.matches(name, `"editable":\s*true`) }
		if len(site.glob("*.egg-link")) > 0 || slices.ContainsFunc(site.glob("*.dist-info/direct_url.json"), saysEditable) {
			return true
		}
	}
	return false
}
