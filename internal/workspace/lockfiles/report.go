package lockfiles

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/shell/shellword"
	"github.com/muster/muster/internal/text"
)

// Added returns the direct dependencies that after has and before lacks. Paths and commands are for the folder prefix.
func Added(before, after Files, prefix string) []changeset.Dependencies {
	var all []changeset.Dependencies
	earlier := before.projects()
	projects := after.projects()
	for _, p := range projects {
		for _, name := range p.names() {
			ownProject := name != p.root && find(projects, name) != nil
			reported := slices.ContainsFunc(all, func(d changeset.Dependencies) bool { return d.Manifest == relative(prefix, name) })
			added := addedNames(p, earlier, name)
			if ownProject || reported || len(added) == 0 {
				continue
			}
			all = append(all, changeset.Dependencies{Manifest: relative(prefix, name), Added: added, Install: p.command(prefix)})
		}
	}
	return all
}

func addedNames(p *project, earlier []*project, name string) []string {
	had := map[string]bool{}
	for _, e := range earlier {
		for _, r := range e.requires(name) {
			had[r.name] = true
		}
	}
	var added []string
	for _, r := range p.requires(name) {
		if !had[r.name] {
			added = append(added, r.name)
		}
	}
	slices.Sort(added)
	return slices.Compact(added)
}

// command returns what the user runs in the folder prefix to install the project's dependencies, or "" if that is not known.
func (p *project) command(prefix string) string {
	switch {
	case p.tool == nil:
		return ""
	case p.eco == requirementsFiles:
		return "pip install -r " + shellword.Quote(relative(prefix, p.root))
	}
	return inFolder(prefix, p.dir(), p.tool.command)
}

// generatedPath matches what lock steps write besides lockfiles. Its group is the project's folder.
var generatedPath = text.Regexp(`^(|.*?/)(vendor/|\.yarn/cache/|\.pnp\.|go\.work\.sum$)`)

// Follows reports whether a lock step writes the named file when one of the changed files is a manifest.
// All are slash paths from one folder.
func Follows(name string, changed []string) bool {
	dir := path.Dir(name)
	concerns := func(eco *ecosystem) bool { return slices.Contains(eco.lockfiles, path.Base(name)) }
	if m := generatedPath().FindStringSubmatch(name); m != nil {
		dir = path.Clean(m[1])
		concerns = func(eco *ecosystem) bool {
			return eco == goModules && !strings.HasPrefix(m[2], ".") || eco == nodePackages && strings.HasPrefix(m[2], ".")
		}
	}
	return slices.ContainsFunc(changed, func(manifest string) bool {
		eco := ecosystemOf(manifest)
		below := strings.Trim(dir, "./") == "" || strings.HasPrefix(manifest, dir+"/")
		return eco != nil && Watched(manifest) && below && concerns(eco)
	})
}

var installers = text.Regexp(`(?:^|[\s;&|(/])(?:(npm|pnpm|yarn) (?:-\S+ )*(?:install|i|add|update|up|upgrade|view|info)` +
	`|(go) (?:get|mod tidy|mod download|list -m)|(cargo) (?:add|fetch|update|search|info)` +
	`|(uv|poetry) (?:add|lock|sync|install|update)|(pip)[\d.]* (?:install|download|index))(?:\s|$)`)

// Advice tells a worker whose command asks a registry how to add a dependency. It is "" for any other command.
func Advice(command string) string {
	m := installers().FindStringSubmatch(command)
	if m == nil {
		return ""
	}
	var how string
	switch strings.Join(m[1:], "") {
	case "go":
		how = "write `require MODULE VERSION` in go.mod, with `latest` for the latest version"
	case "cargo":
		how = `write it in Cargo.toml, with "*" for the latest version`
	case "poetry":
		how = `write it in pyproject.toml, with no version or "*" for the latest`
	case "uv", "pip":
		how = "write it in pyproject.toml or the requirements file, with no version for the latest"
	default:
		how = `write it in package.json, with "latest" for the latest version`
	}
	return "Your commands have no network. To add or update a dependency, " + how +
		". muster then updates the lockfile and installs it before your next command."
}
