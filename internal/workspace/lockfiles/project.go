package lockfiles

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// A project is what one run of a tool covers: a root manifest, its members and local packages, and their lockfile.
type project struct {
	eco  *ecosystem
	tool *tool
	// root names the root manifest, and identifies the project from one tree to the next.
	root string
	// lockfile is "" if the project has none.
	lockfile  string
	manifests map[string]manifest
	// invalid says which manifest cannot be parsed.
	invalid error
	files   Files
}

// projects returns the projects of a tree, outermost first.
func (f Files) projects() []*project {
	names := slices.SortedFunc(maps.Keys(f), func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	})
	var projects []*project
	members := map[string]bool{}
	for _, name := range names {
		eco := ecosystemOf(name)
		if eco == nil || eco.manifests != nil && path.Base(name) != eco.manifests[0] {
			continue
		}
		p := &project{eco: eco, root: name, files: f, manifests: map[string]manifest{}}
		p.tool = eco.choose(f, p.dir())
		if p.tool != nil && (f.has(p.at(p.tool.lockfile)) || p.tool.readsCode) {
			p.lockfile = p.at(p.tool.lockfile)
		}
		if members[name] && p.lockfile == "" && !eco.standalone {
			continue
		}
		p.gather(names)
		for member := range p.manifests {
			members[member] = true
		}
		projects = append(projects, p)
	}
	return projects
}

func (f Files) has(name string) bool {
	_, ok := f[name]
	return ok
}

// gather parses the manifests that the root leads to.
func (p *project) gather(names []string) {
	queue := []string{p.root}
	if len(p.eco.manifests) > 1 { // the others describe a workspace
		queue = append(queue, around(p.root, p.eco.manifests[1:])...)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		_, seen := p.manifests[name]
		if seen || !p.files.has(name) {
			continue
		}
		if ecosystemOf(name) != p.eco { // such as an archive, which is guarded as a setting is
			p.manifests[name] = manifest{declared: []string{digest(p.files[name])}}
			continue
		}
		m, err := p.eco.parse(name, p.files[name])
		if err != nil && p.invalid == nil {
			p.invalid = fmt.Errorf("%s is not valid: %w", name, err)
		}
		for _, link := range m.links {
			link = beside(name, link)
			if !fs.ValidPath(link) {
				m.guarded = append(m.guarded, link+", which is outside the repository")
			}
			queue = append(queue, Source{Names: names}.expand(link)...)
		}
		p.manifests[name] = m
	}
}

func (p *project) dir() string { return path.Dir(p.root) }

// at returns the name of a file in the project's folder.
func (p *project) at(base string) string { return path.Join(p.dir(), base) }

// names lists the project's manifests.
func (p *project) names() []string { return slices.Sorted(maps.Keys(p.manifests)) }

// declared is a digest of what the manifests ask for. That of a nil project is "".
func (p *project) declared() string {
	if p == nil {
		return ""
	}
	var parts []string
	for _, name := range p.names() {
		m := p.manifests[name]
		parts = slices.Concat(parts, []string{name}, m.declared, m.guarded)
		if name != p.root {
			parts = append(parts, m.identity...)
		}
	}
	return digest(parts...)
}

// state changes whenever the lockfile or the installed packages may have to.
func (p *project) state() string {
	if p == nil {
		return ""
	}
	return digest(p.declared(), p.lockfile, p.locked())
}

// locked returns the content of the lockfile, if there is one.
func (p *project) locked() string {
	if p == nil {
		return ""
	}
	return p.files[p.lockfile]
}

// requires returns the direct dependencies in one of the manifests. A nil project has none.
func (p *project) requires(name string) []requirement {
	if p == nil {
		return nil
	}
	return p.manifests[name].requires
}

// changedSince returns the requirements of a manifest that are new or different since an earlier state of the project.
func (p *project) changedSince(earlier *project, name string) []requirement {
	return slices.DeleteFunc(slices.Clone(p.requires(name)), func(r requirement) bool {
		return slices.Contains(earlier.requires(name), r)
	})
}

// isEmpty reports whether there is nothing to lock or to install.
func (p *project) isEmpty() bool {
	return p.locked() == "" && !slices.ContainsFunc(p.names(), func(name string) bool { return len(p.requires(name)) > 0 })
}

// find returns the project with the given root, or nil.
func find(projects []*project, root string) *project {
	for _, p := range projects {
		if p.root == root {
			return p
		}
	}
	return nil
}
