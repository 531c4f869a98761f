package commands

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/text"
)

// KnownAgent is a program that speaks the Agent Client Protocol, with what it needs in the sandbox.
type KnownAgent struct {
	// Name is what its type is called in the manual.
	Name, Title string
	Command     []string
	// Adapts is the vendor's own program, if Command is an adapter for it, and Package is then the adapter's name at npm.
	Adapts, Package string
	// Hosts, Env and SignIn are what the keys of a type add to. Env turns off updates and telemetry too.
	Hosts, Env, SignIn []string
	// State are the folders with its settings and transcripts. They and SignIn are slash paths from the home folder.
	State []string
	// Settings are files for its home folder, which have it ask before it acts, and send no telemetry.
	Settings map[string]string
	// TitleIsCommand says that it names the command for which it asks only in the request's title.
	TitleIsCommand bool
	// Login says how to sign it in.
	Login string
}

// programsMark stands in [KnownAgent.Settings] for a JSON list of the programs on the PATH.
const programsMark = "$PROGRAMS"

// codexSettings turn off the sandbox of Codex, which cannot start inside muster's, and what its provider
// would do past that: searches, and the apps that are connected to the account.
const codexSettings = `default_permissions = "muster"
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.apps = false
[permissions.muster]
filesystem = { ":root" = "write" }
network.enabled = true
`

// KnownAgents returns the programs that need no key but command.
func KnownAgents() []KnownAgent {
	return []KnownAgent{{
		Name:    "claude",
		Title:   "Claude Code",
		Command: []string{"claude-agent-acp"},
		Adapts:  "claude",
		Package: "@agentclientprotocol/claude-agent-acp",
		Hosts:   []string{"api.anthropic.com", "platform.claude.com", "console.anthropic.com"},
		Env: []string{
			"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ENABLE_CLAUDEAI_MCP_SERVERS=false",
		},
		SignIn:   []string{".claude/.credentials.json"},
		State:    []string{".claude"},
		Settings: map[string]string{".claude/settings.json": `{"permissions":{"defaultMode":"default","ask":["Bash"]}}`},
		Login:    "Run `claude auth login`, or set ANTHROPIC_API_KEY. On macOS, set CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints.",
	}, {
		Name:    "codex",
		Title:   "Codex",
		Command: []string{"codex-acp"},
		Adapts:  "codex",
		Package: "@agentclientprotocol/codex-acp",
		Hosts:   []string{"api.openai.com", "auth.openai.com", "chatgpt.com"},
		Env:     []string{"CODEX_API_KEY", "OPENAI_API_KEY", "NO_BROWSER=1", "INITIAL_AGENT_MODE=permission-profile:muster", `DEFAULT_AUTH_REQUEST={"methodId":"api-key"}`},
		SignIn:  []string{".codex/auth.json"},
		State:   []string{".codex"},
		Settings: map[string]string{
			".codex/config.toml": codexSettings,
			// It asks only about the commands that a rule names.
			".codex/rules/muster.rules": `prefix_rule(pattern = [` + programsMark + `], decision = "prompt")`,
		},
		Login: "Run `codex login`, or set OPENAI_API_KEY.",
	}, {
		Name:           "gemini",
		Title:          "Gemini CLI",
		Command:        []string{"gemini", "--acp"},
		Hosts:          []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"},
		Env:            []string{"GEMINI_API_KEY", "NO_BROWSER=1"},
		SignIn:         []string{".gemini/oauth_creds.json"},
		State:          []string{".gemini"},
		Settings:       map[string]string{".gemini/settings.json": `{"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false}}`},
		TitleIsCommand: true,
		Login:          "Set GEMINI_API_KEY, or sign in with `gemini` and add ~/.gemini/settings.json to the type's sign_in.",
	}, {
		Name:    "opencode",
		Title:   "opencode",
		Command: []string{"opencode", "acp"},
		Hosts:   []string{"opencode.ai", "models.opencode.ai"},
		Env: []string{
			"OPENCODE_API_KEY", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
			`OPENCODE_PERMISSION={"bash":"ask","edit":"ask","webfetch":"ask","websearch":"ask"}`,
		},
		SignIn: []string{".local/share/opencode/auth.json"},
		State:  []string{".local/share/opencode", ".local/state/opencode", ".config/opencode"},
		Login:  "Run `opencode auth login`, or name your provider's key in the type's env.",
	}}
}

// Stanza returns the lines that make it a type, for the user's settings.
func (k KnownAgent) Stanza() string {
	const format = "agents:\n  %s:\n    description: Changes code with %s.\n    command: [%s]"
	return fmt.Sprintf(format, k.Name, k.Title, strings.Join(k.Command, ", "))
}

// Known returns the entry for a type's program, which is zero if there is none.
func Known(t agenttypes.Type) KnownAgent {
	for _, known := range KnownAgents() {
		if t.Outside() && known.Command[0] == programName(t) {
			return known
		}
	}
	return KnownAgent{}
}

func programName(t agenttypes.Type) string {
	name := filepath.Base(t.Command[0])
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// movedFolders has the variables that move a folder out of the home folder, by its slash path from there.
var movedFolders = map[string]string{
	".claude": "CLAUDE_CONFIG_DIR", ".codex": "CODEX_HOME",
	".cache": "XDG_CACHE_HOME", ".npm": "npm_config_cache", ".bun/install/cache": "BUN_INSTALL_CACHE_DIR",
	".config": "XDG_CONFIG_HOME", ".local/share": "XDG_DATA_HOME", ".local/state": "XDG_STATE_HOME",
}

// projectCaches has the variables of what the project's tools keep in the shared cache, with its slash path from there.
// The rest of a program's cache is its own, since it may keep code there that runs with its sign-in.
var projectCaches = map[string]string{
	"COREPACK_HOME": "node/corepack", "POETRY_CACHE_DIR": "pypoetry", "HF_HOME": "huggingface",
	"PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "CYPRESS_CACHE_FOLDER": "Cypress",
}

// agentSwitch matches the variables that steer a known agent. muster often inherits them from one that has started it.
var agentSwitch = text.Regexp(`^(IS_SANDBOX|SANDBOX|CLAUDECODE|(CLAUDE|CODEX|GEMINI|OPENCODE)_.*)$`)

// usersPath returns where the user has what is usually at a slash path from the home folder. An absolute path stays as it is.
func (p Policy) usersPath(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	for folder, variable := range movedFolders {
		rest, inside := strings.CutPrefix(name+"/", folder+"/")
		if moved := p.Env.Get(variable); inside && filepath.IsAbs(moved) {
			return filepath.Join(moved, rest)
		}
	}
	return filepath.Join(p.Env.Home(), name)
}

// signInOf returns a type's sign-in as slash paths from the home folder. What lies elsewhere is absolute.
func (p Policy) signInOf(t agenttypes.Type) []string {
	names := Known(t).SignIn
	for _, name := range t.SignIn {
		name = strings.TrimPrefix(name, "~/")
		if !filepath.IsAbs(name) {
			name = filepath.Join(p.Env.Home(), name)
		}
		if rel, err := filepath.Rel(p.Env.Home(), name); err == nil && filepath.IsLocal(rel) {
			name = filepath.ToSlash(rel)
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// signIns returns the files and folders with the sign-ins of all types, which no command may read.
func (p Policy) signIns() (paths []string) {
	for _, t := range p.Config.Agents {
		for _, name := range p.signInOf(t) {
			paths = append(paths, p.usersPath(name))
		}
	}
	return paths
}
