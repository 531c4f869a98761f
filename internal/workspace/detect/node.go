package detect

import (
	"encoding/json"
	"path"
	"regexp"
	"strings"
)

// memberDepth reaches packages/group/name/node_modules.
const memberDepth = 4

// manifest is the part of package.json that matters here.
type manifest struct {
	PackageManager       string
	Scripts              map[string]string
	Workspaces           any
	Dependencies         map[string]any
	DevDependencies      map[string]any
	OptionalDependencies map[string]any
}

func readManifest(r root, name string) manifest {
	var m manifest
	// A field of the wrong type is skipped, and the others still decode.
	_ = json.Unmarshal([]byte(r.read(name)), &m)
	return m
}

func node(r root) Project {
	if !r.file("package.json") {
		return Project{}
	}
	m := readManifest(r, "package.json")
	tool := nodeTool(r, m)
	p := found(tool, nodeVerify(tool, m.Scripts))
	installed := r.folder("node_modules")
	workspace := m.Workspaces != nil || r.file("pnpm-workspace.yaml")
	hasDependencies := len(m.Dependencies)+len(m.DevDependencies)+len(m.OptionalDependencies) > 0
	if installed || workspace || hasDependencies {
		p.Setup = nodeSetup(r, tool, m)
	}
	if installed {
		p.Copy = []string{"node_modules"}
	}
	if installed && workspace {
		r.walk("", memberDepth, func(name string) {
			dir, base := path.Split(name)
			if base == "node_modules" && dir != "" && r.file(dir+"package.json") {
				p.Copy = append(p.Copy, name)
			}
		})
	}
	return p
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
var watches = regexp.MustCompile(`(^|\s)(--watch(All)?(=true)?|vitest (watch|dev))(\s|$)`)

// nodeVerify returns the first test script that ends by itself. CI=1 turns off
// the watch mode that Vitest and react-scripts default to.
func nodeVerify(tool string, scripts map[string]string) string {
	for _, name := range []string{"test", "test:ci", "test:run", "test:unit"} {
		script := strings.TrimSpace(scripts[name])
		if script == "" || strings.Contains(script, "no test specified") || watches.MatchString(script) {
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
