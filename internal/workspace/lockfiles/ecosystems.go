package lockfiles

import (
	"context"
	"path"
	"slices"
	"strings"
)

// An ecosystem is a kind of manifest, with the tools that work on it.
type ecosystem struct {
	// manifests are the names of its files. The first is the one that makes a folder a project.
	manifests []string
	// settings are the files that steer its tools, from a project's folder or any above it.
	settings  []string
	lockfiles []string
	parse     func(name, content string) (manifest, error)
	// standalone says that each manifest is a project, even if another refers to it.
	standalone bool
}

// A tool is a package manager.
type tool struct {
	name, lockfile string
	// lock brings the lockfile up to date with the manifests, and installs.
	lock func(context.Context, *step) error
	// install installs what the lockfile says, and fails if that does not match the manifests.
	install func(context.Context, *step) error
	// command is what the user runs afterwards.
	command string
	// products are the folders that it fills in the project.
	products []string
	// readsCode says that the lockfile also depends on what the code imports, and is made even if there was none.
	readsCode bool
	// overlay says that it installs beside the checkout, and only what the user's environment lacks.
	overlay bool
}

// versionManagers choose which program a tool's name stands for.
var versionManagers = []string{".tool-versions", "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml"}

var (
	nodePackages = &ecosystem{
		manifests: []string{"package.json", "pnpm-workspace.yaml"},
		settings: append([]string{
			".npmrc", ".yarnrc", ".yarnrc.yml", ".env.yarn", "yarn.config.cjs", ".corepack.env", ".pnpmfile.cjs", ".pnpmfile.mjs",
		}, versionManagers...),
		lockfiles: []string{"pnpm-lock.yaml", "yarn.lock", "npm-shrinkwrap.json", "package-lock.json", "bun.lock", "bun.lockb"},
		parse:     parseNode,
	}
	goModules = &ecosystem{
		manifests:  []string{"go.mod", "go.work"},
		settings:   versionManagers,
		lockfiles:  []string{"go.sum"},
		parse:      parseGo,
		standalone: true,
	}
	crates = &ecosystem{
		manifests: []string{"Cargo.toml"},
		settings:  append([]string{".cargo/config", ".cargo/config.toml", "rust-toolchain", "rust-toolchain.toml"}, versionManagers...),
		lockfiles: []string{"Cargo.lock"},
		parse:     parseCargo,
	}
	pythonProjects = &ecosystem{
		manifests: []string{"pyproject.toml"},
		settings:  []string{"uv.toml", "poetry.toml", ".python-version"},
		lockfiles: []string{"uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"},
		parse:     parsePyproject,
	}
	// requirementsFiles have no fixed name.
	requirementsFiles = &ecosystem{
		parse:      parseRequirements,
		standalone: true,
	}

	ecosystems = []*ecosystem{nodePackages, goModules, crates, pythonProjects}
)

// choose returns the tool of the project in dir, or nil if that is one which muster does not run.
func (eco *ecosystem) choose(files Files, dir string) *tool {
	switch eco {
	case nodePackages:
		return chooseNode(files, dir)
	case goModules:
		return goTool
	case crates:
		return cargo
	case pythonProjects:
		return choosePython(files, dir)
	default:
		return pip
	}
}

// ecosystemOf returns the ecosystem of a manifest, and nil for any other file that [Load] reads.
func ecosystemOf(name string) *ecosystem {
	for _, eco := range ecosystems {
		if slices.Contains(eco.manifests, path.Base(name)) {
			return eco
		}
	}
	if ext := path.Ext(name); ext == ".txt" || ext == ".in" {
		return requirementsFiles
	}
	return nil
}

// IsLockfile reports whether the named file is a lockfile.
func IsLockfile(name string) bool {
	return slices.ContainsFunc(ecosystems, func(eco *ecosystem) bool { return slices.Contains(eco.lockfiles, path.Base(name)) })
}

// IsSetting reports whether the named file can be neither a manifest nor a lockfile.
func IsSetting(name string) bool { return ecosystemOf(name) == nil && !IsLockfile(name) }

// notProjects are the folders whose manifests are samples or other people's.
var notProjects = []string{"node_modules", "vendor", "third_party", "site-packages", "testdata", "fixtures", "__fixtures__"}

// Watched reports whether the named file is a manifest or a lockfile of one of the repository's own projects.
func Watched(name string) bool {
	if IsSetting(name) {
		return false
	}
	if slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return slices.Contains(notProjects, part) }) {
		return false
	}
	if ecosystemOf(name) != requirementsFiles {
		return true
	}
	named := strings.Contains(path.Base(name), "requirements") || path.Base(path.Dir(name)) == "requirements"
	return named && path.Ext(name) == ".txt"
}
