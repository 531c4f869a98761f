package lockfiles

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/shellword"
	"github.com/muster/muster/internal/text"
)

// The user's Python environment may be read-only, or lie outside the project. So the packages that it
// lacks go into an overlay, which is a folder for each project that comes first on the search path.

func overlaysIn(scratch string) string { return filepath.Join(scratch, "python") }

func (p *project) overlayName() string { return digest(p.root)[:12] }

// Environment returns env with the Python packages in a [Checkout]'s Scratch on its search paths, and the
// folder that a command must then be able to read. If there are none, it returns env and "".
func Environment(env []string, scratch string) (_ []string, readable string) {
	folder := overlaysIn(scratch)
	entries, _ := os.ReadDir(folder) // most checkouts have none
	if len(entries) == 0 {
		return env, ""
	}
	for _, entry := range entries {
		env = prepend(env, "PYTHONPATH", filepath.Join(folder, entry.Name()))
		env = prepend(env, "PATH", filepath.Join(folder, entry.Name(), "bin"))
	}
	// uv run would try to download the same packages.
	return append(env, "UV_NO_SYNC=1"), folder
}

func prepend(env []string, variable, dir string) []string {
	var rest []string
	value := dir
	for _, entry := range env {
		old, found := strings.CutPrefix(entry, variable+"=")
		if !found {
			rest = append(rest, entry)
		} else if old != "" {
			value = dir + string(filepath.ListSeparator) + old
		}
	}
	return append(rest, variable+"="+value)
}

// pruneOverlays removes the overlays of all but the given projects.
func (c *Checkout) pruneOverlays(keep []*project) error {
	entries, _ := os.ReadDir(overlaysIn(c.Scratch)) // most checkouts have none
	for _, entry := range entries {
		if slices.ContainsFunc(keep, func(p *project) bool { return p.overlayName() == entry.Name() }) {
			continue
		}
		if err := os.RemoveAll(filepath.Join(overlaysIn(c.Scratch), entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// chooseInstaller defines install as the user's own pip, or as uv where there is no pip.
const chooseInstaller = `if [ "$tool" != uv ] && "$python" -m pip --version >/dev/null 2>&1; then
	install() { "$python" -m pip install --quiet --disable-pip-version-check --no-user --no-compile "$@"; }
elif command -v uv >/dev/null; then
	install() { uv pip install --quiet --python "$python" "$@"; }
else
	install() { python3 -m pip --python "$python" install --quiet "$@"; }
fi
`

// installOverlay installs the requirements that differ from the user's, at the versions of the lockfile.
func (s *step) installOverlay(ctx context.Context, stage, locked string) error {
	overlay := filepath.Join(overlaysIn(s.checkout.Scratch), s.overlayName())
	if err := os.RemoveAll(overlay); err != nil {
		return err
	}
	lock := readPins(locked)
	wanted, err := s.wanted(lock)
	if err == nil && len(wanted) > 0 {
		err = s.installWanted(ctx, stage, overlay, wanted, lock)
	}
	if err != nil {
		return err
	}
	return s.hideRemoved(ctx, stage, overlay, lock)
}

func (s *step) installWanted(ctx context.Context, stage, overlay string, wanted []string, lock pins) error {
	options, constraints := s.pipOptions()
	if s.tool.name != uvName { // it reads its indexes from the stage
		options = append(options, lock.indexOptions()...)
	}
	for name, version := range lock.versions {
		if version != "" {
			constraints = append(constraints, name+"=="+version)
		}
	}
	dir := filepath.Join(stage, filepath.FromSlash(s.dir()))
	for name, lines := range map[string][]string{"wanted.pip": append(options, wanted...), "limits.pip": constraints} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			return err
		}
	}
	prelude := s.pythonPrelude() + "tool=" + s.tool.name + "; overlay=" + shellword.Quote(overlay) + "\n" + chooseInstaller
	return s.runIn(ctx, stage, prelude, `install --only-binary :all: --target "$overlay" -r wanted.pip -c limits.pip`)
}

// wanted returns the requirements that the user's environment may not meet.
func (s *step) wanted(lock pins) ([]string, error) {
	var wanted []string
	for _, name := range s.names() {
		onlyLimits := s.eco == requirementsFiles && (name != s.root || strings.Contains(filepath.Base(name), "constraints"))
		if onlyLimits {
			continue
		}
		for _, r := range s.changedSince(s.users, name) {
			spec := r.spec
			if place := lock.addresses[r.name]; place != "" {
				spec = r.name + " @ " + place
			}
			// pip builds what it finds at an address, even when it is told to take only wheels.
			place, _, _ := strings.Cut(pep508Address(spec), "#")
			if place != "" && (!strings.HasSuffix(place, ".whl") || !strings.HasPrefix(place, "http")) {
				return nil, failuref("%s would have to be built, and muster installs only wheels. Use a release from the project's index.", spec)
			}
			if !lock.local[r.name] && !s.isOwnName(r.name) {
				wanted = append(wanted, spec)
			}
		}
	}
	for name, was := range readPins(s.users.locked()).versions {
		if now := lock.versions[name]; now != "" && was != "" && now != was {
			wanted = append(wanted, name)
		}
	}
	return wanted, nil
}

func pep508Address(spec string) string {
	if parts := pep508().FindStringSubmatch(spec); parts != nil {
		return parts[2]
	}
	return ""
}

// isOwnName reports whether name is the project's own, by which one extra includes another.
func (s *step) isOwnName(name string) bool {
	document, _ := decode(s.root, s.files[s.root]) // a requirements file has no name
	own, _ := tableAt(document, "project")["name"].(string)
	return normalName(own) == name
}

var (
	indexOption = text.Regexp(`^((-i|-f|--index-url|--extra-index-url|--find-links)[\s=]*https?://\S+|--trusted-host[\s=]+\S+|--pre)$`)
	extrasPart  = text.Regexp(`\[[^\]]*\]`)
)

// pipOptions returns the lines of the requirements files that choose an index, and those that limit a version.
func (s *step) pipOptions() (options, constraints []string) {
	if s.eco != requirementsFiles {
		return nil, nil
	}
	for _, name := range s.names() {
		for _, line := range s.manifests[name].declared {
			if indexOption().MatchString(line) {
				options = append(options, line)
			}
		}
		for _, r := range s.requires(name) {
			if pep508Address(r.spec) == "" {
				constraints = append(constraints, extrasPart().ReplaceAllString(r.spec, ""))
			}
		}
	}
	return options, constraints
}

// pins is what uv.lock or poetry.lock says about each package.
type pins struct {
	// versions has "" for a package whose version depends on the platform.
	versions map[string]string
	// addresses has the packages that come from no index, and local those of the repository.
	addresses map[string]string
	local     map[string]bool
	// indexes are Poetry's, with "" for the default.
	indexes []string
}

func readPins(locked string) pins {
	lock := pins{versions: map[string]string{}, addresses: map[string]string{}, local: map[string]bool{}}
	for _, p := range lockedPackages(locked) {
		name := normalName(p.Name)
		source, _ := p.Source.(map[string]any)
		field := func(key string) string {
			value, _ := source[key].(string)
			return value
		}
		switch kind := field("type"); {
		case source == nil, kind == "legacy", field("registry") != "":
			if _, several := lock.versions[name]; several {
				p.Version = ""
			}
			lock.versions[name] = p.Version
			lock.indexes = append(lock.indexes, field("url"))
		case kind == "git", field("git") != "":
			lock.addresses[name] = "git+" + field("git") + field("url")
		case kind == "url", kind == "" && field("url") != "":
			lock.addresses[name] = field("url")
		default:
			lock.local[name] = true
		}
	}
	slices.Sort(lock.indexes)
	lock.indexes = slices.Compact(lock.indexes)
	return lock
}

func (lock pins) indexOptions() []string {
	var options []string
	for i, index := range lock.indexes {
		option := "--extra-index-url " + index
		if i == 0 {
			option = "--index-url " + index
		}
		if indexOption().MatchString(option) {
			options = append(options, option)
		}
	}
	return options
}
