package detect

import (
	"encoding/json"
	"path"
	"strings"

	"github.com/muster/muster/internal/text"
)

// memberDepth reaches packages/group/name/node_modules.
const memberDepth = 4

// manifest is the part of package.json that matters here.
type manifest struct {
	PackageManager       string
	Scripts              map[string]string
	Workspaces           any
	Main                 string
	Exports, Bin         any
	Dependencies         map[string]any
	DevDependencies      map[string]any
	OptionalDependencies map[string]any
}

func readManifest(r root) manifest {
	var m manifest
	// A field of the wrong type is skipped, and the others still decode.
	_ = json.Unmarshal([]byte(r.read("package.json")), &m)
	return m
}

func node(r root) Project {
	if !r.file("package.json") {
		return Project{}
	}
	m := readManifest(r)
	// In a package of a workspace, the installer is that of the whole.
	top := workspaceRoot(r)
	topManifest := readManifest(top)
	tool := nodeTool(top, topManifest)
	p := found(tool, nodeVerify(tool, m.Scripts))
	installed := r.folder("node_modules")
	hasDependencies := len(m.Dependencies)+len(m.DevDependencies)+len(m.OptionalDependencies) > 0
	if installed || isWorkspace(top) || hasDependencies {
		p.Setup = nodeSetup(top, tool, topManifest)
	}
	if installed {
		p.Copy = append([]string{"node_modules"}, memberModules(r)...)
	}
	return p
}

func isWorkspace(r root) bool {
	return readManifest(r).Workspaces != nil || r.file("pnpm-workspace.yaml")
}

// workspaceRoot returns the workspace that r is a package of, or else r.
func workspaceRoot(r root) root {
	if isWorkspace(r) || r.file("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb") {
		return r
	}
	for _, dir := range r.above() {
		if outer := root(r.path(dir)); isWorkspace(outer) {
			return outer
		}
	}
	return r
}

// memberModules lists the node_modules of the packages of r, if it is a workspace.
func memberModules(r root) (names []string) {
	if !isWorkspace(r) {
		return nil
	}
	for _, name := range r.list("", memberDepth) {
		dir, base := path.Split(name)
		if base == "node_modules" && dir != "" && r.file(dir+"package.json") {
			names = append(names, name)
		}
	}
	return names
}

// isNodePackage reports whether package.json describes something that runs, and not only tools.
func isNodePackage(r root) bool {
	m := readManifest(r)
	return m.Exports != nil || m.Bin != nil || r.file(m.Main, m.Main+".js", "binding.gyp") || len(m.Dependencies) > 0 || isWorkspace(r)
}

func nodeTool(r root, m manifest) string {
	tool, _, _ := strings.Cut(m.PackageManager, "@")
	switch {
	case tool == "npm", tool == "pnpm", tool == "yarn", tool == "bun":
		return tool
	case r.file("pnpm-lock.yaml", "pnpm-workspace.yaml"):
		return "pnpm"
	case r.file("bun.lock", "bun.lockb"):
		return "bun"
	case r.file("yarn.lock"):
		return "yarn"
	}
	return "npm"
}

// watches matches the flags that keep a test runner alive in spite of CI=1.
var watches = text.Regexp(`(^|\s)(--watch(All)?(=true)?|vitest (watch|dev))(\s|$)`)

// nodeVerify returns the first test script that ends by itself. CI=1 turns off
// the watch mode that Vitest and react-scripts default to.
func nodeVerify(tool string, scripts map[string]string) string {
	for _, name := range []string{"test", "test:ci", "test:run", "test:unit"} {
		script := strings.TrimSpace(scripts[name])
		if script == "" || strings.Contains(script, "no test specified") || watches().MatchString(script) {
			continue
		}
		// "bun test" is Bun's own runner, not the script.
		if name == "test" && tool != "bun" {
			return "CI=1 " + tool + " test"
		}
		return "CI=1 " + tool + " run " + name
	}
	return ""
}

// nodeSetup installs without writing a lockfile, which would show up as a
// worker's change.
func nodeSetup(r root, tool string, m manifest) string {
	switch tool {
	case "pnpm":
		if r.file("pnpm-lock.yaml") {
			return "pnpm install --frozen-lockfile"
		}
		return "pnpm install --no-lockfile"
	case "bun":
		if r.file("bun.lock", "bun.lockb") {
			return "bun install --frozen-lockfile"
		}
		return "bun install --no-save"
	case "yarn":
		version, pinned := strings.CutPrefix(m.PackageManager, "yarn@")
		modern := r.file(".yarnrc.yml") || (pinned && !strings.HasPrefix(version, "1."))
		switch {
		case !modern:
			return "yarn install --frozen-lockfile"
		case r.file("yarn.lock"):
			return "yarn install --immutable"
		}
		return "yarn install" // Yarn 2 and later cannot work without a lockfile
	}
	switch {
	case r.folder("node_modules"):
		// "npm ci" would start by deleting the copy.
		return "npm install --no-save --no-audit"
	case r.file("package-lock.json", "npm-shrinkwrap.json"):
		return "npm ci"
	}
	return "npm install --no-package-lock"
}
