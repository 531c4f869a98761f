package lockfiles

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/shellword"
	"github.com/muster/muster/internal/text"
)

var nodeSections = []string{"dependencies", "devDependencies", "optionalDependencies", "peerDependencies"}

// parseNode reads package.json or pnpm-workspace.yaml.
func parseNode(name, content string) (manifest, error) {
	leaves, err := leavesOf(name, content)
	var m manifest
	for _, l := range leaves {
		// pnpm takes the same keys from its own file and from a part of package.json.
		forPnpm := path.Base(name) != "package.json" || l.under("pnpm")
		if l.under("pnpm") {
			l.keys = l.keys[1:]
		}
		switch {
		case l.under(nodeSections...):
			m.requires = append(m.requires, requirement{name: l.key(1), spec: l.value})
			m.addNodeSpec(l.value)
		case l.under("overrides", "resolutions", "catalog", "catalogs", "packageExtensions"):
			m.addNodeSpec(l.value)
		case l.under("workspaces") && l.key(1) != "nohoist", forPnpm && l.under("packages"):
			m.addLocal(l.value, "package.json")
		case forPnpm, l.under("packageManager", "devEngines", "volta"):
			m.addSetting(l.String())
		case l.under("name", "version"):
			m.identity = append(m.identity, l.String())
			continue
		case !l.under("peerDependenciesMeta", "dependenciesMeta", "bin"):
			continue
		}
		m.declared = append(m.declared, l.String())
	}
	return m, err
}

var (
	// fromRegistry matches a range or a tag, also under an alias, and a member of the workspace by its name.
	fromRegistry = text.Regexp(`^((npm|workspace):(@[\w.-]+/)?|catalog:|\$(@[\w.-]+/)?)?[^:/\\]*$`)
	fromDisk     = text.Regexp(`^(?:(?:file|link|portal|workspace):(.*)|([./~].*))$`)
)

// addNodeSpec notes where a version comes from. What is not known to be harmless counts as a source.
func (m *manifest) addNodeSpec(spec string) {
	local := fromDisk().FindStringSubmatch(spec)
	switch {
	case fromRegistry().MatchString(spec) && archive().MatchString(spec):
		m.addLocal(spec, "package.json")
	case fromRegistry().MatchString(spec) && !strings.HasPrefix(spec, "."):
	case local != nil:
		m.addLocal(local[1]+local[2], "package.json")
	default:
		m.addSource(spec)
	}
}

var classicYarnPath = text.Regexp(`(?m)^"?yarn-path"?\s+"?([^"\r\n]+)`)

// settingLinks returns the programs that a file of settings has Yarn load.
func settingLinks(name, content string) []string {
	var links []string
	switch path.Base(name) {
	case ".yarnrc", ".npmrc":
		for _, m := range classicYarnPath().FindAllStringSubmatch(content, -1) {
			links = append(links, m[1])
		}
	case ".yarnrc.yml":
		leaves, _ := leavesOf(name, content) // Yarn refuses a file that is not valid
		for _, l := range leaves {
			if l.under("yarnPath", "plugins.path") || l.key(-1) == "plugins" {
				links = append(links, l.value)
			}
		}
	}
	return links
}

func isModernYarnLock(content string) bool { return strings.Contains(content, "\n__metadata:") }

func chooseNode(files Files, dir string) *tool {
	has := func(base string) bool { return files.has(path.Join(dir, base)) }
	document, _ := decode("package.json", files[path.Join(dir, "package.json")]) // its project reports the error
	pinned, _ := document["packageManager"].(string)
	name, version, _ := strings.Cut(pinned, "@")
	if name == "" {
		switch {
		case has("pnpm-lock.yaml"), has("pnpm-workspace.yaml"):
			name = "pnpm"
		case has("yarn.lock"):
			name = "yarn"
		case has("bun.lock"), has("bun.lockb"):
			name = "bun"
		}
	}
	modern := has(".yarnrc.yml") || isModernYarnLock(files[path.Join(dir, "yarn.lock")]) || version != "" && !strings.HasPrefix(version, "1.")
	switch {
	case name == "bun":
		return nil
	case name == "pnpm":
		return pnpm
	case name == "yarn" && modern:
		return yarn(modernYarn, []string{"node_modules", ".yarn/cache"})
	case name == "yarn":
		return yarn(classicYarn, nodeProducts)
	case has("npm-shrinkwrap.json"):
		return npm("npm-shrinkwrap.json")
	}
	return npm("package-lock.json")
}

// nodeCommands are the command lines of a package manager for Node.js.
type nodeCommands struct {
	prelude string
	// install and add take flags, which keep scripts from running.
	install, add, flags string
	// One of these goes with install: to update the lockfile, to obey it, or to do without one.
	update, frozen, unlocked string
}

func (n nodeCommands) lock(ctx context.Context, s *step) error {
	if s.lockfile == "" {
		return n.obey(ctx, s)
	}
	for _, name := range s.names() {
		if err := n.pinLatest(ctx, s, name); err != nil {
			return err
		}
	}
	return s.run(ctx, n.prelude, strings.TrimSpace(n.install+" "+n.flags+" "+n.update))
}

// pinLatest has the tool write a range for each new "latest" in a manifest. It does so for a package that is added by name.
func (n nodeCommands) pinLatest(ctx context.Context, s *step, name string) error {
	var latest []string
	for _, r := range s.changedSince(s.accepted, name) {
		if r.spec != "latest" || !nodeName().MatchString(r.name) {
			continue
		}
		latest = append(latest, shellword.Quote(r.name+"@latest"))
		// pnpm would keep the tag.
		entry := regexp.MustCompile(`("` + regexp.QuoteMeta(r.name) + `"\s*:\s*)"latest"`)
		if err := s.write(name, entry.ReplaceAllString(s.read(name), `${1}"*"`)); err != nil {
			return err
		}
	}
	if len(latest) == 0 {
		return nil
	}
	line := n.add + " " + n.flags + " " + strings.Join(latest, " ")
	return s.run(ctx, n.prelude, inFolder(s.dir(), path.Dir(name), line))
}

// nodeName matches a package's name, and nothing that a tool would take for a flag or an address.
var nodeName = text.Regexp(`^(@[\w.-]+/)?\w[\w.-]*$`)

func (n nodeCommands) obey(ctx context.Context, s *step) error {
	mode := n.frozen
	if s.lockfile == "" {
		mode = n.unlocked
	}
	return s.run(ctx, n.prelude, strings.TrimSpace(n.install+" "+n.flags+" "+mode))
}

// nodeProducts are the folders in which a package's dependencies are installed.
var nodeProducts = []string{"node_modules"}

var npmCommands = nodeCommands{
	// Before version 11, npm runs the prepare scripts of a workspace in spite of --ignore-scripts.
	prelude:  "export npm_config_script_shell=/usr/bin/true npm_config_audit=false npm_config_fund=false npm_config_update_notifier=false",
	install:  "npm install",
	add:      "npm install",
	flags:    "--ignore-scripts --include=dev",
	frozen:   "--no-save",
	unlocked: "--no-package-lock",
}

func npm(lockfile string) *tool {
	return &tool{name: "npm", lockfile: lockfile, lock: npmCommands.lock, install: installWithNpm, command: "npm install", products: nodeProducts}
}

// installWithNpm has npm ci judge the lockfile on the stage. In the checkout it would delete
// node_modules, and with it what the user's own install has built.
func installWithNpm(ctx context.Context, s *step) error {
	if s.lockfile != "" {
		stage, err := s.stage()
		if err != nil {
			return err
		}
		if err := s.runIn(ctx, stage, npmCommands.prelude, "npm ci --dry-run --ignore-scripts"); err != nil {
			return err
		}
	}
	return npmCommands.obey(ctx, s)
}

// cacheHome is writable with or without a sandbox, which the folders that some tools choose are not.
const cacheHome = `"${XDG_CACHE_HOME:-$HOME/.cache}"`

var pnpm = &tool{
	name:     "pnpm",
	lockfile: "pnpm-lock.yaml",
	lock:     func(ctx context.Context, s *step) error { return withPnpm(ctx, s, nodeCommands.lock) },
	install:  func(ctx context.Context, s *step) error { return withPnpm(ctx, s, nodeCommands.obey) },
	command:  "pnpm install",
	products: nodeProducts,
}

// pnpmPrelude gives pnpm a store, and enters that in node_modules. At the name of another store pnpm
// would start afresh, and lose what the user's own install has built.
const pnpmPrelude = `store=` + cacheHome + `/muster-pnpm
set -- --store-dir="$store" --config.package-import-method=clone-or-copy --config.confirm-modules-purge=false --config.update-notifier=false
if [ -f node_modules/.modules.yaml ]; then
	node -e 'const file = "node_modules/.modules.yaml"
	fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(/(storeDir"?: *"?)[^"\n]*/, "$1" + process.argv[1]))' "$(pnpm store path --store-dir="$store" --config.ignore-pnpmfile=true)"
fi`

var pnpmStore = text.Regexp(`storeDir"?: .*`)

func withPnpm(ctx context.Context, s *step, action func(nodeCommands, context.Context, *step) error) error {
	commands := nodeCommands{
		prelude:  pnpmPrelude,
		install:  "pnpm install --prod=false",
		add:      "pnpm add --ignore-workspace-root-check",
		flags:    `--ignore-scripts "$@"`,
		update:   "--no-frozen-lockfile",
		frozen:   "--frozen-lockfile",
		unlocked: "--no-lockfile",
	}
	// Without its hooks, such a project would get a lockfile that the user's pnpm refuses.
	hasHooks := slices.ContainsFunc([]*project{s.users, s.project}, func(p *project) bool { return strings.Contains(p.locked(), "\npnpmfileChecksum:") })
	if !hasHooks {
		commands.flags += " --ignore-pnpmfile"
	} else if err := s.approve(ctx, "the project's pnpmfile, which is a program", "Leave the dependencies as they were"); err != nil {
		return err
	}

	record := s.at("node_modules/.modules.yaml")
	usersStore := pnpmStore().FindString(s.read(record))
	err := action(commands, ctx, s)
	if now := s.read(record); usersStore != "" && now != "" {
		err = errors.Join(err, s.write(record, pnpmStore().ReplaceAllLiteralString(now, usersStore)))
	}
	return err
}

func yarn(commands nodeCommands, products []string) *tool {
	return &tool{
		name:     "Yarn",
		lockfile: "yarn.lock",
		lock:     commands.lock,
		install:  commands.obey,
		command:  "yarn install",
		products: products,
	}
}

var classicYarn = nodeCommands{
	prelude:  "export YARN_DISABLE_SELF_UPDATE_CHECK=true",
	install:  "yarn install --production=false",
	add:      "yarn add --ignore-workspace-root-check",
	flags:    "--ignore-scripts --non-interactive --no-progress",
	frozen:   "--frozen-lockfile",
	unlocked: "--no-lockfile",
}

var modernYarn = nodeCommands{
	// The cache is in the project, since .pnp.cjs finds it by a relative path.
	prelude: "unset YARN_CACHE_FOLDER; export YARN_ENABLE_GLOBAL_CACHE=0 YARN_GLOBAL_FOLDER=" + cacheHome + "/muster-yarn " +
		"YARN_ENABLE_SCRIPTS=0 YARN_ENABLE_IMMUTABLE_INSTALLS=0 YARN_ENABLE_TELEMETRY=0",
	install: "yarn install",
	add:     "yarn add",
	flags:   "--mode=skip-build",
	frozen:  "--immutable",
}
