package lockfiles

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

var cargoSections = []string{"dependencies", "dev-dependencies", "build-dependencies", "dev_dependencies", "build_dependencies"}

func parseCargo(name, content string) (manifest, error) {
	leaves, err := leavesOf(name, content)
	var m manifest
	for _, l := range leaves {
		// section is the index of the key below which crates are named.
		section := 0
		if l.under("workspace") {
			section = 1
		} else if l.under("target") {
			section = 2
		}
		isDependency := slices.Contains(cargoSections, l.key(section))
		switch {
		case isDependency, l.under("patch", "replace"):
			m.addCrateDetail(l, section+2)
		case l.under("workspace.members", "package.workspace"):
			m.addLocal(l.value, "Cargo.toml")
		case !l.under("package.name", "package.version", "workspace.package.version", "workspace.exclude", "features"):
			continue
		}
		m.declared = append(m.declared, l.String())
		if isDependency {
			r := requirement{name: l.key(section + 1)}
			if detail := l.key(section + 2); detail == "" || detail == "version" {
				r.spec = l.value
			}
			m.requires = append(m.requires, r)
		}
	}
	return m, err
}

// addCrateDetail notes where a crate comes from. depth is the index of the first key that is not its name.
func (m *manifest) addCrateDetail(l leaf, depth int) {
	if len(l.keys) <= depth {
		return
	}
	switch l.key(-1) {
	case "git", "registry", "registry-index":
		m.addSource(l.value)
	case "path":
		m.addLocal(l.value, "Cargo.toml")
	}
}

var cargo = &tool{name: "Cargo", lockfile: "Cargo.lock", lock: lockCargo, install: installCargo, command: "cargo fetch"}

func lockCargo(ctx context.Context, s *step) error {
	if err := s.run(ctx, "", "cargo fetch"); err != nil {
		return err
	}
	// A new "*" becomes the version that it got, as cargo add would write it.
	packages := lockedPackages(s.read(s.at("Cargo.lock")))
	for _, name := range s.names() {
		for _, r := range s.changedSince(s.accepted, name) {
			version := newest(packages, r.name)
			if r.spec != "*" || version == "" {
				continue
			}
			wildcard := regexp.MustCompile(`(?m)^(\s*` + regexp.QuoteMeta(r.name) + `\s*=\s*(?:\{.*\bversion\s*=\s*)?)"\*"`)
			if err := s.write(name, wildcard.ReplaceAllString(s.read(name), `${1}"`+version+`"`)); err != nil {
				return err
			}
		}
	}
	return s.run(ctx, "", "cargo fetch")
}

// newest returns the highest version of a crate, without its build data, or "".
func newest(packages []lockedPackage, name string) string {
	var highest string
	for _, p := range packages {
		if p.Name == name && semver.Compare("v"+p.Version, highest) > 0 {
			highest = semver.Canonical("v" + p.Version)
		}
	}
	return strings.TrimPrefix(highest, "v")
}

func installCargo(ctx context.Context, s *step) error {
	if s.lockfile == "" {
		return s.run(ctx, "", "cargo fetch")
	}
	return s.run(ctx, "", "cargo fetch --locked")
}
