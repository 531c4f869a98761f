package deps

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// install is a step of a setup command that only fills a dependency folder in dir.
type install struct {
	kind kind
	dir  string
	// tool is the program, if it chooses its environment itself.
	tool string
}

var (
	assignments = text.Regexp(`^(\w+=\S* )+`)
	changeDir   = text.Regexp(`^cd ([\w./@-]+)$`)
	installers  = map[kind]*regexp.Regexp{
		node: regexp.MustCompile(`^((npm|pnpm|yarn|bun) (ci|i|install)|yarn)( -\S+)*$`),
		python: regexp.MustCompile(`^(\S*/)?(uv (sync|venv|pip (install|sync))|(poetry|pdm|pipenv) (install|sync)|` +
			`pip[\d.]* install|python[\d.]*(\.exe)? -m (pip install|venv))( |$)`),
		php: regexp.MustCompile(`^composer install( -\S+)*$`),
	}
	ownEnvironment = text.Regexp(`^(uv|poetry) (sync|install)\b`)
	// elsewhere matches the flags that send an installer to another folder.
	elsewhere = text.Regexp(` (-g|--(global|prefix|dir|cwd|directory|project|target|working-dir))\b`)
)

// parseInstalls returns the steps of a command that is nothing but well-known
// installers joined by &&, and otherwise nil. It starts in dir. When in doubt nil is safe, since the command then runs.
func parseInstalls(command, dir string) []install {
	var steps []install
	for step := range strings.SplitSeq(strings.TrimSpace(command), "&&") {
		if strings.ContainsAny(step, ";|&()`\n") || elsewhere().MatchString(step) {
			return nil
		}
		step = strings.Join(strings.Fields(step), " ")
		var tool string
		if m := ownEnvironment().FindStringSubmatch(step); m != nil {
			tool = m[1]
		}
		step = assignments().ReplaceAllString(step, "")
		if m := changeDir().FindStringSubmatch(step); m != nil && !path.IsAbs(m[1]) {
			dir = path.Join(dir, m[1])
			continue
		}
		before := len(steps)
		for kind, installer := range installers {
			if installer.MatchString(step) {
				steps = append(steps, install{kind: kind, dir: dir, tool: tool})
			}
		}
		if len(steps) == before {
			return nil
		}
	}
	return steps
}

// setupKey returns what a run of the setup command is remembered by, or "" if
// there is no need for one because copies holds all that it would install.
func (s *slot) setupKey(copies []string) string {
	if strings.TrimSpace(s.spec.Setup) == "" {
		return ""
	}
	var kinds []kind
	allCopied := s.installs != nil
	for _, step := range s.installs {
		kinds = append(kinds, step.kind)
		filledByStep := func(name string) bool {
			hoisted := step.dir == s.prefix && inside(step.dir, path.Dir(name))
			return (hoisted || path.Dir(name) == step.dir) && kindOf(join(s.spec.Top, name)) == step.kind
		}
		// An environment outside the project leads to the project's own path.
		outside := s.mounted && step.dir == s.prefix && slices.Contains(s.spec.Installed, step.tool)
		allCopied = allCopied && (outside || slices.ContainsFunc(copies, filledByStep))
	}
	declared := s.manifests.digest(s.Top, kinds)
	if allCopied && (s.Installation.Key != "" || declared == s.manifests.digest(s.spec.Top, kinds)) {
		return ""
	}
	return text.Digest(s.spec.Setup, s.Top, declared, strconv.FormatBool(s.mounted))
}

// install runs the installation and the setup command, or whichever of them is needed.
func (s *slot) install(ctx context.Context, key string) (failure string, err error) {
	if s.commandKey != "" && s.WithoutChanges != nil && s.spec.Offline.Run != nil {
		return s.installOnChanges(ctx, key)
	}
	failure, err = s.runInstallation(ctx)
	if failure != "" || err != nil || s.commandKey == "" {
		return failure, err
	}
	return s.spec.Run(ctx, s.dir(), s.spec.Setup)
}

func (s *slot) runInstallation(ctx context.Context) (failure string, err error) {
	if s.Installation.Key == "" {
		return "", nil
	}
	return s.Installation.Run(ctx)
}

// dir is the project's folder in the checkout.
func (s *slot) dir() string { return join(s.Top, s.prefix) }

// isBytecode reports whether name is what running a Python script leaves. Nothing needs it.
func isBytecode(name string) bool { return path.Base(name) == bytecode }

// setup installs, unless key is empty, and stamps what it left.
func (s *slot) setup(ctx context.Context, key string) (failure string, err error) {
	s.stamp.Setup = ""
	if err := s.stamp.save(); err != nil || key == "" {
		return "", err
	}
	if s.BeforeSetup != nil {
		s.BeforeSetup()
	}
	if failure, err := s.install(ctx, key); failure != "" || err != nil {
		return failure, err
	}
	for name, was := range maps.Clone(s.stamp.Copies) {
		if now := s.describe(name, key); now.Fingerprint != was.Fingerprint {
			now.Source = was.Source
			s.stamp.Copies[name] = now
		}
	}
	clear(s.stamp.Made)
	made, err := s.leftovers(ctx)
	if err != nil {
		return "", err
	}
	if s.Installed != nil {
		installed, err := s.Installed(ctx)
		if err != nil {
			return "", err
		}
		made = append(made, slices.DeleteFunc(installed, s.isCopied)...)
	}
	for _, name := range made {
		if !isBytecode(name) {
			s.stamp.Made[name] = s.describe(name, key)
		}
	}
	s.stamp.Setup = key
	return "", s.stamp.save()
}

// installerRecord matches what installers write outside their folders: hidden files such as .pnp.cjs,
// lockfiles, and a Python package's metadata. Anything else comes from a build that they started.
var installerRecord = text.Regexp(`(^|/)(\.|[^/]*\.egg-info(/|$))|version\.py$`)

// describe returns the record of name, which the setup with key has made or altered.
func (s *slot) describe(name, key string) record {
	file := join(s.Top, name)
	r := record{Fingerprint: fingerprint(file), Setup: key}
	onlyInstalls := s.installs != nil || s.commandKey == ""
	installed := onlyInstalls && (installerRecord().MatchString(name) || manifestKind(name) != "")
	if !installed && kindOf(file) == "" {
		r.Tree = s.Tree
	}
	return r
}
