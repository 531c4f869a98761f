package lockfiles

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
)

// publicRegistries need no approval in a lockfile.
var publicRegistries = []string{
	"https://registry.npmjs.org", "https://registry.yarnpkg.com",
	"https://pypi.org/simple", "https://files.pythonhosted.org",
	"registry+https://github.com/rust-lang/crates.io-index", "sparse+https://index.crates.io/",
}

// approveAll asks for whatever the tool would use that the user's files do not have.
// users are the projects of those.
func (s *step) approveAll(ctx context.Context, users []*project) error {
	known := map[string]bool{}
	for _, p := range users {
		for _, m := range p.manifests {
			for _, item := range m.guarded {
				known[item] = true
			}
		}
	}
	for _, name := range s.names() {
		for _, item := range s.manifests[name].guarded {
			if known[item] {
				continue
			}
			if err := s.approve(ctx, item, "Take it out of "+name); err != nil {
				return err
			}
		}
	}
	if err := s.approveSettings(ctx); err != nil {
		return err
	}
	return s.approveLockfiles(ctx)
}

// approve asks the user whether the tool may use something. remedy tells the worker what to do if not.
func (s *step) approve(ctx context.Context, what, remedy string) error {
	approved := s.checkout.Approve != nil && s.checkout.Approve(ctx, s.tool.name+" with "+what)
	if approved || ctx.Err() != nil {
		return ctx.Err()
	}
	return failuref("%s would use %s. That needs the user's approval, which was not given."+changeset.Advice+"%s, and use the project's own registry or say what you could not do.",
		s.tool.name, what, remedy)
}

// settings lists the files that may steer the project's tool, whether or not they exist.
func (p *project) settings() []string {
	var names []string
	for _, name := range p.names() {
		if IsSetting(name) {
			names = append(names, name)
		}
		names = append(names, around(name, p.eco.settings)...)
	}
	for _, name := range slices.Clone(names) {
		for _, link := range settingLinks(name, p.files[name]) {
			names = append(names, beside(name, link))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// maxShown is about two lines of a changed setting, for the question.
const maxShown = 160

func (s *step) approveSettings(ctx context.Context) error {
	for _, name := range s.settings() {
		now, exists := s.files[name]
		was, existed := s.checkout.Users[name]
		unchanged := exists == existed && (digest(now) == digest(was) || digest(now) == was)
		if unchanged || exists && s.isUsersCopy(name) {
			continue
		}
		// The digest makes an approval hold for this content alone.
		what := fmt.Sprintf("the changed file %s (%.12s)", name, digest(now))
		added := slices.DeleteFunc(strings.Split(now, "\n"), func(line string) bool { return strings.Contains(was, line) })
		if len(added) > 0 {
			what += ": " + text.Clip(text.Printable(text.OneLine(strings.Join(added, "; "))), maxShown)
		}
		if err := s.approve(ctx, what, "Put that file back as it was"); err != nil {
			return err
		}
	}
	return nil
}

// isUsersCopy reports whether a file is a copy of the user's, as an ignored one may be.
func (s *step) isUsersCopy(name string) bool {
	c := s.checkout
	if c.UsersTop == c.Top || s.files[name] == unreadable {
		return false
	}
	data, err := os.ReadFile(path.Join(c.UsersTop, name))
	return err == nil && string(data) == s.files[name]
}

// approveLockfiles asks for the sources that were written into a lockfile by hand. It reads all the
// lockfiles in the folder, ignored ones too, since a tool may take hints from another's.
func (s *step) approveLockfiles(ctx context.Context) error {
	for _, base := range s.eco.lockfiles {
		name := s.at(base)
		content := s.read(name)
		trusted := []string{s.checkout.Users[name], s.checkout.written[name]}
		if s.accepted != nil && s.accepted.lockfile == name {
			trusted = append(trusted, s.accepted.locked())
		}
		// The tool is told to read none where the project has none.
		if s.lockfile == "" || content == "" || slices.Contains(trusted, content) {
			continue
		}
		sources, err := lockedSources(name, content)
		if err != nil {
			return failuref("%s is not valid: %v."+changeset.Advice+"Put it back as it was, and muster will update it.", name, err)
		}
		known := slices.Clone(publicRegistries)
		for _, earlier := range trusted {
			more, _ := lockedSources(name, earlier) // one that is not valid vouches for nothing
			known = append(known, more...)
		}
		for _, source := range sources {
			if slices.Contains(known, source) {
				continue
			}
			if err := s.approve(ctx, "the source "+source, "Put "+name+" back as it was, since muster updates it"); err != nil {
				return err
			}
		}
	}
	return nil
}

var (
	// address matches what makes a tool reach for another machine, or run a program.
	address = text.Regexp(`(?i)([a-z][a-z+]*://|\b(https?|github|gitlab|bitbucket|gist|exec):|\bgit@[\w.-]+:)[^\s"'#]+`)
	// repositoryName matches npm's short form for a repository on GitHub.
	repositoryName = text.Regexp(`^\w[\w.-]*/[\w.-]+(#.*)?$`)
)

// lockedSources returns the registries, repositories and addresses in a lockfile.
func lockedSources(name, content string) ([]string, error) {
	leaves, err := lockfileLeaves(name, content)
	if err != nil {
		return nil, err
	}
	var sources []string
	for _, l := range leaves {
		isProse := slices.Contains([]string{"deprecated", "description", "license", "funding"}, l.key(-1)) || l.key(-2) == "funding"
		isSpec := l.key(-2) == "requires" || slices.Contains(nodeSections, l.key(-2))
		if isProse && !isSpec {
			continue
		}
		if isSpec && repositoryName().MatchString(l.value) {
			sources = append(sources, l.value)
		}
		line := strings.Join(l.keys, " ") + " " + l.value
		if unescaped, err := url.PathUnescape(line); err == nil {
			line = unescaped
		}
		for _, found := range address().FindAllString(line, -1) {
			inRegistry := strings.Contains(found, "/-/") || l.key(1) == "wheels" || l.key(1) == "sdist"
			if u, err := url.Parse(found); err == nil && inRegistry && u.Host != "" {
				found = u.Scheme + "://" + u.Host
			}
			sources = append(sources, found)
		}
	}
	slices.Sort(sources)
	return slices.Compact(sources), nil
}

func lockfileLeaves(name, content string) ([]leaf, error) {
	switch base := path.Base(name); {
	case base == "go.sum", strings.HasPrefix(base, "bun."): // the first has no sources, and no step reads the others
		return nil, nil
	case base != "yarn.lock" || isModernYarnLock(content):
		return leavesOf(name, content)
	case strings.Contains(content, `\`) || content == unreadable:
		return nil, errors.New("it has characters that Yarn does not write")
	}
	// Classic Yarn has a format of its own, with a key and a value on each line.
	var leaves []leaf
	for line := range strings.Lines(content) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.HasPrefix(key, "#") {
			leaves = append(leaves, leaf{keys: []string{"dependencies", key}, value: strings.Trim(value, `"`)})
		}
	}
	return leaves, nil
}
