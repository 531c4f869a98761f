package detect

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

// Python answers questions about the Python environments that a project's commands may use.
type Python struct {
	// Dir is the user's project folder.
	Dir string
	// Getenv reads the user's environment.
	Getenv func(name string) string
}

func (p Python) root() root { return root(ondisk.Resolve(p.Dir)) }

// UvEnv returns the existing environment that `uv run` uses, or "".
func (p Python) UvEnv() string {
	r := p.root()
	name := cmp.Or(p.Getenv("UV_PROJECT_ENVIRONMENT"), ".venv")
	for _, dir := range append([]string{""}, r.above()...) {
		venv := name
		if !filepath.IsAbs(name) {
			venv = filepath.Join(r.path(dir), name)
		}
		if root(venv).file("pyvenv.cfg") {
			return venv
		}
	}
	return ""
}

// poetryEnvs returns the environments that Poetry keeps for the project in its cache, which it names after the project's path.
func (p Python) poetryEnvs() (venvs []string) {
	sum := sha256.Sum256([]byte(p.root()))
	pattern := "*-" + base64.URLEncoding.EncodeToString(sum[:])[:8] + "-py*"
	home := p.Getenv("HOME")
	cache := cmp.Or(p.Getenv("POETRY_CACHE_DIR"), filepath.Join(cmp.Or(p.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), "pypoetry"))
	for _, dir := range []string{cmp.Or(p.Getenv("POETRY_VIRTUALENVS_PATH"), filepath.Join(cache, "virtualenvs")), filepath.Join(home, "Library/Caches/pypoetry/virtualenvs")} {
		venvs = append(venvs, root(dir).paths(pattern)...)
	}
	return venvs
}

// Installed names the tools, of uv and Poetry, that have an environment for the project outside it.
func (p Python) Installed() (tools []string) {
	if filepath.IsAbs(p.Getenv("UV_PROJECT_ENVIRONMENT")) && p.UvEnv() != "" {
		tools = append(tools, "uv")
	}
	if p.Getenv("VIRTUAL_ENV") != "" || len(p.poetryEnvs()) > 0 {
		tools = append(tools, "poetry")
	}
	return tools
}

// prefixes returns the folders of all the installations that a command in checkout may run.
func (p Python) prefixes(checkout string) []string {
	prefixes := append(p.poetryEnvs(), p.UvEnv(), p.Getenv("VIRTUAL_ENV"), p.Getenv("CONDA_PREFIX"), filepath.Join(p.Getenv("HOME"), ".local"))
	for _, r := range []root{p.root(), root(checkout)} {
		for _, venv := range append(virtualEnvs(r, ""), hoistedEnv(r)) {
			prefixes = append(prefixes, r.path(venv))
		}
	}
	for _, dir := range filepath.SplitList(p.Getenv("PATH")) {
		if !root(dir).file("python3", "python", "python.exe") {
			continue
		}
		// The last three are Debian's place for pip, and the versions behind a shim of pyenv, asdf or mise.
		parent := root(filepath.Dir(dir))
		prefixes = append(prefixes, dir, string(parent), filepath.Join(ondisk.Resolve(filepath.Join(dir, "python3")), "../.."))
		prefixes = slices.Concat(prefixes, parent.paths("local"), parent.paths("versions/*"), parent.paths("installs/python/*"))
		break
	}
	slices.Sort(prefixes)
	return slices.DeleteFunc(slices.Compact(prefixes), func(prefix string) bool { return !filepath.IsAbs(prefix) })
}

// sitePackages returns the folders of the packages that are installed below prefix.
func sitePackages(prefix string) []string {
	return slices.Concat(root(prefix).paths("lib/p*/*-packages"), root(prefix).paths("Lib/site-packages"))
}

// paths is glob with absolute results.
func (r root) paths(pattern string) []string {
	names := r.glob(pattern)
	for i, name := range names {
		names[i] = r.path(name)
	}
	return names
}

// ImportRoot returns the folder, "src" or ".", that must be on PYTHONPATH for a command in checkout to import
// the project's files and not an installed copy of them. It returns "" if there is no such copy, or if that has
// compiled modules, which the files lack. With editable, an install that leads to Dir counts as a copy.
func (p Python) ImportRoot(checkout string, editable bool) string {
	r := p.root()
	if !isPythonPackage(r) {
		return ""
	}
	var sites []root
	for _, prefix := range p.prefixes(checkout) {
		for _, site := range sitePackages(prefix) {
			sites = append(sites, root(site))
		}
	}
	for _, dir := range []string{"src", "."} {
		names := topLevel(r, dir)
		hides := func(site root) bool {
			isCopy := func(name string) bool { return isPureCopy(site, name) }
			return slices.ContainsFunc(names, isCopy) || editable && leadsTo(site, r)
		}
		if len(names) > 0 && slices.ContainsFunc(sites, hides) {
			return dir
		}
	}
	return ""
}

// notImported are names that a project's root has for other purposes, and that careless packages install.
var notImported = []string{"test", "tests", "docs", "examples", "scripts", "src", "setup.py", "conftest.py", "__init__.py"}

// topLevel returns the names of the modules and packages in dir.
func topLevel(r root, dir string) (names []string) {
	entries, _ := os.ReadDir(r.path(dir))
	for _, entry := range entries {
		name := entry.Name()
		folder := root(filepath.Join(r.path(dir), name))
		isPackage := entry.IsDir() && !strings.Contains(name, ".") && len(folder.glob("*.py"))+len(folder.glob("*/__init__.py")) > 0
		if (isPackage || filepath.Ext(name) == ".py") && !slices.Contains(notImported, name) {
			names = append(names, name)
		}
	}
	return names
}

// isPureCopy reports whether site has the module or package called name, with no compiled part.
func isPureCopy(site root, name string) bool {
	isCompiled := func(file string) bool { return slices.Contains([]string{".so", ".pyd"}, filepath.Ext(file)) }
	return site.file(name) || site.folder(name) && !slices.ContainsFunc(site.list(name, testDepth), isCompiled)
}

// leadsTo reports whether site has an editable install of the project in r.
func leadsTo(site, r root) bool {
	return slices.ContainsFunc(slices.Concat(site.glob("*.pth"), site.glob("__editable__*.py")), func(name string) bool {
		text := site.read(name) + "\n"
		return strings.Contains(text, string(r)+string(filepath.Separator)) || strings.Contains(text, string(r)+"\n")
	})
}
