package lockfiles

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/muster/muster/internal/shell/shellword"
)

// parseGo reads go.mod or go.work.
func parseGo(name, content string) (manifest, error) {
	var m manifest
	if path.Base(name) == "go.work" {
		work, err := modfile.ParseWork(name, []byte(content), nil)
		if err != nil {
			return m, err
		}
		m.addReplacements(work.Replace)
		return m, nil
	}

	// The go command accepts a query such as latest for a version, and the parser does not.
	queries := map[string]string{}
	file, err := modfile.Parse(name, []byte(content), func(modulePath, version string) (string, error) {
		if module.CanonicalVersion(version) == version {
			return version, nil
		}
		queries[modulePath] = version
		_, major, _ := module.SplitPathVersion(modulePath)
		return cmp.Or(strings.Trim(major, "/."), "v0") + ".0.0", nil
	})
	if err != nil {
		return m, err
	}
	for _, r := range file.Require {
		version := cmp.Or(queries[r.Mod.Path], r.Mod.Version)
		m.declared = append(m.declared, r.Mod.Path+" "+version)
		if !r.Indirect {
			m.requires = append(m.requires, requirement{name: r.Mod.Path, spec: version})
		}
	}
	for _, e := range file.Exclude {
		m.declared = append(m.declared, "exclude "+e.Mod.String())
	}
	for _, t := range file.Tool {
		m.declared = append(m.declared, "tool "+t.Path)
	}
	m.addReplacements(file.Replace)
	return m, nil
}

func (m *manifest) addReplacements(replacements []*modfile.Replace) {
	for _, r := range replacements {
		m.declared = append(m.declared, fmt.Sprint(r.Old, " => ", r.New))
		if r.New.Version == "" {
			m.addLocal(r.New.Path, "go.mod")
		} else if r.New.Path != r.Old.Path {
			m.addSource(r.New.Path + " in place of " + r.Old.Path)
		}
	}
}

var goTool = &tool{name: "Go", lockfile: "go.sum", lock: lockGo, install: installGo, command: "go mod download", readsCode: true}

// proxyOnly keeps Go from turning to a module's own host when the proxy lacks it. GOPRIVATE still holds.
const proxyOnly = `export GOPROXY="$(go env GOPROXY | sed 's/[,|]direct.*//')"`

// lockGo fetches what the new requirements need, whatever is imported later. It tidies only at the end,
// and even then keeps a direct requirement that nothing imports.
func lockGo(ctx context.Context, s *step) error {
	if err := getModules(ctx, s, s.changedSince(s.accepted, s.root)); err != nil {
		return err
	}
	if s.final {
		if err := tidy(ctx, s); err != nil {
			return err
		}
	}
	if err := s.run(ctx, proxyOnly, "go mod download"); err != nil {
		return err
	}
	if command := vendorCommand(s); command != "" {
		return s.run(ctx, proxyOnly, command)
	}
	return nil
}

// getModules has go.sum cover modules, and all that their packages import.
func getModules(ctx context.Context, s *step, modules []requirement) error {
	var plain, packages []string
	for _, r := range modules {
		if err := module.CheckImportPath(r.name); err != nil {
			return failuref("%s: %v", s.root, err)
		}
		plain = append(plain, shellword.Quote(r.name+"@"+r.spec))
		packages = append(packages, shellword.Quote(r.name+"/...@"+r.spec))
	}
	if len(plain) == 0 {
		return nil
	}
	// The first fails if any package of a module is broken, which need not be one that is wanted.
	return s.run(ctx, proxyOnly+"\ngo get "+strings.Join(packages, " ")+" 2>/dev/null && exit", "go get "+strings.Join(plain, " "))
}

func tidy(ctx context.Context, s *step) error {
	before, _ := parseGo(s.root, s.read(s.root)) // the go command has accepted it
	// With -e, an import that cannot be found is left for the compiler to explain.
	if err := s.run(ctx, proxyOnly, "go mod tidy -e"); err != nil {
		return err
	}
	after, _ := parseGo(s.root, s.read(s.root))
	dropped := slices.DeleteFunc(before.requires, func(r requirement) bool {
		return slices.ContainsFunc(after.declared, func(line string) bool { return strings.HasPrefix(line, r.name+" ") })
	})
	for _, r := range dropped {
		if err := s.run(ctx, "", "go mod edit -require="+shellword.Quote(r.name+"@"+r.spec)); err != nil {
			return err
		}
	}
	return getModules(ctx, s, dropped)
}

// vendorCommand returns the command that refreshes the vendor folder, or "" if there is none.
func vendorCommand(s *step) string {
	for _, work := range around(s.root, []string{"go.work"}) {
		if s.files.has(work) && s.exists(beside(work, "vendor/modules.txt")) {
			return "go work vendor -e"
		}
	}
	if s.exists(s.at("vendor/modules.txt")) {
		return "GOWORK=off go mod vendor -e"
	}
	return ""
}

// installGo leaves the judgement of go.sum to the compiler, which refuses one that lacks an entry.
func installGo(ctx context.Context, s *step) error {
	if vendorCommand(s) != "" {
		return nil
	}
	return s.run(ctx, "", "go mod download")
}
