// Package configs holds muster's settings: the built-in defaults, and the files laid over them.
package configs

import (
	"time"

	"github.com/muster/muster/agenttypes"
)

// Config is all of muster's settings. Start from [Default] or [Load], then change what you need.
// Its methods other than Merge only read, and are safe for concurrent use.
type Config struct {
	Model         string                     `yaml:"model" doc:"The default model: provider/name, local, or a name at OPENAI_BASE_URL."`
	Fallback      []string                   `yaml:"fallback" doc:"Models that take over, in this order, when one stays down."`
	Providers     map[string]Provider        `yaml:"providers" doc:"Model servers, by the prefix that selects them."`
	Models        map[string]Model           `yaml:"models" doc:"Facts about models, by full name."`
	Agent         string                     `yaml:"agent" doc:"The type of the top agent, unless --agent names one. A batch does not use it."`
	Agents        map[string]agenttypes.Type `yaml:"agents" doc:"Agent types. A built-in name tunes that type; a new name adds one."`
	SkillDirs     []string                   `yaml:"skill_dirs" doc:"More folders of skills, relative to this file."`
	BuiltinSkills *bool                      `yaml:"builtin_skills" doc:"Set to false to drop the skills that come with muster."`
	Verify        Verify                     `yaml:"verify" doc:"The command that must pass for a change to count."`
	Review        Review                     `yaml:"review" doc:"An agent that reviews each change before it lands."`
	Limits        Limits                     `yaml:"limits" doc:"Limits for the whole tree of agents."`
	Workspace     Workspace                  `yaml:"workspace" doc:"Where writing workers work."`

	Sandbox     Sandbox     `yaml:"sandbox" doc:"What the operating system lets commands do."`
	Permissions Permissions `yaml:"permissions" doc:"Rules for commands, such as bash(git push *). Those of all files add up."`
	Hooks       Hooks       `yaml:"hooks" doc:"Commands that run around tool calls, and when agents and runs end. Those of all files add up."`

	MCP map[string]MCPServer `yaml:"mcp" doc:"MCP servers, by name. A type gets their tools by listing mcp__NAME__TOOL or mcp__NAME__*."`
	// UnusableMCP says, by name, why [Load] left out a server of the project's. The name "" is all of [MCPFile].
	UnusableMCP map[string]string `yaml:"-"`
	// SignInDir, if set, is what [Config.SignIns] returns. It is for a run with a state folder of its own.
	SignInDir string `yaml:"-"`

	// BaseURL, if set, sends Model verbatim to this chat-completions server.
	BaseURL string `yaml:"-"`
	// Problems are what [Load] found wrong in Markdown agent files.
	Problems []agenttypes.Problem `yaml:"-"`
	// Files are the YAML files that [Load] read, and File is that of [Sources].
	Files []string `yaml:"-"`
	File  string   `yaml:"-"`
	// Grants are the settings in the project's own files that need the user's trust.
	Grants []Grant `yaml:"-"`
	// Origins gives "file:line" for each dotted key that a file set.
	Origins map[string]string `yaml:",origins"`

	env Env // for ~ in paths
}

// Model is what muster should know about one model.
type Model struct {
	Context         int    `yaml:"context" min:"512" doc:"Its window, in tokens."`
	MaxOutputTokens int    `yaml:"max_output_tokens" min:"16" doc:"The longest reply, unless the agent type sets one."`
	ForceFirstCall  bool   `yaml:"force_first_call" doc:"Require a tool call in a conversation's first reply. For weak models."`
	Guided          *bool  `yaml:"guided" doc:"Lead it through fixed steps in place of free tool calls. The default for small local models."`
	Tier            string `yaml:"tier" enum:"standard|flex" doc:"flex uses the provider's spare capacity, which is slower and mostly cheaper."`
	Vision          *bool  `yaml:"vision" doc:"Whether it can see images and PDFs. If unset, they are sent until its server refuses them."`
	Price           *Price `yaml:"price" doc:"US dollars for a million tokens."`
}

// Price is in US dollars for a million tokens.
type Price struct {
	Input      float64  `yaml:"input" min:"0" doc:"Prompt tokens."`
	Cached     *float64 `yaml:"cached" min:"0" doc:"Prompt tokens read from the cache; the input price if unset."`
	CacheWrite *float64 `yaml:"cache_write" min:"0" doc:"Prompt tokens written to the cache; if unset, the input price, and a quarter more where muster asks for breakpoints."`
	Output     float64  `yaml:"output" min:"0" doc:"Reply tokens."`
}

// Review says who reviews changes.
type Review struct {
	Agent string `yaml:"agent" doc:"The type of the reviewer, such as review. Without one, nothing is reviewed."`
}

// Limits bound a whole run.
type Limits struct {
	Parallel int           `yaml:"parallel" min:"1" doc:"Workers at work at once."`
	Depth    int           `yaml:"depth" min:"0" doc:"Levels of workers below the top agent."`
	Agents   int           `yaml:"agents" min:"0" doc:"Workers in one run."`
	Tokens   int           `yaml:"tokens" min:"0" doc:"Tokens in and out, cached ones included; 0 is no limit."`
	Cost     float64       `yaml:"cost" min:"0" doc:"US dollars; 0 is no limit."`
	Time     time.Duration `yaml:"time" doc:"The longest that a run may take."`
}

// Workspace says where writing workers work.
type Workspace struct {
	Mode    string   `yaml:"mode" enum:"isolated|inplace" doc:"isolated gives each writer a private copy; inplace edits the project directly, one writer at a time."`
	Setup   string   `yaml:"setup" doc:"A command that installs dependencies in a writer's private copy of the project."`
	Copy    []string `yaml:"copy" doc:"Ignored files and folders that such a copy needs, such as node_modules."`
	Resolve bool     `yaml:"resolve" doc:"When a worker changes a manifest, update the lockfile and install the packages, with the network and without their scripts."`
}

// The values of [Sandbox.Mode].
const (
	SandboxAuto     = "auto"
	SandboxRequired = "required"
	SandboxOff      = "off"
)

// Sandbox says what the operating system lets commands do.
type Sandbox struct {
	Mode     string   `yaml:"mode" enum:"auto|required|off" doc:"auto uses the sandbox where there is one; required refuses to run without it."`
	Network  bool     `yaml:"network" doc:"Let workers' commands use the network."`
	Hosts    []string `yaml:"hosts" doc:"The only hosts that web_fetch, and commands without the network, may reach: example.com, *.example.com or 127.0.0.1:8080. Those of all files add up."`
	Writable []string `yaml:"writable" doc:"More folders that writers, verify and setup may write, relative to this file."`
	Env      []string `yaml:"env" doc:"Variables that commands get although they look like keys."`
	Hide     []string `yaml:"hide" doc:"More files that no model may read, as lines of .gitignore. A line that starts with ! shows a file again. Those of all files add up."`

	// Hidden are more folders that commands may not read, apart from the project's own. No file sets it.
	Hidden []string `yaml:"-"`
	// Cache, if set, is the folder of the commands' build caches, in place of the project's own. No file sets it.
	Cache string `yaml:"-"`
}

// Permissions are rules for the commands of every agent.
type Permissions struct {
	Allow []string `yaml:"allow" doc:"Commands that need no approval outside the sandbox, and exceptions to ask."`
	Ask   []string `yaml:"ask" doc:"Commands that need approval even in the sandbox."`
	Deny  []string `yaml:"deny" doc:"Commands that never run."`
}
