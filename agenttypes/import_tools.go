package agenttypes

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/shell/shellrule"

	"github.com/muster/muster/internal/text"
)

var (
	// listKeys name an agent's tools; the first that is present counts. Claude Code ignores
	// allowed-tools on an agent, but whoever writes it means a limit.
	listKeys       = []string{"tools", "allowed-tools", "allowedTools", "allowed_tools"}
	disallowKeys   = []string{"disallowedTools", "disallowed-tools", "disallowed_tools", "deny"}
	permissionKeys = []string{"permission", "permissions"}
	toolKeys       = slices.Concat(listKeys, disallowKeys, permissionKeys)

	readingTools = []string{"read", "glob", "grep"}
	usualTools   = []string{"read", "write", "edit", "glob", "grep", "bash"}
	negation     = text.Regexp(`^(?i:except|excluding|without|not?|but|-)$`)
	// copilotTool matches names that no other dialect has.
	copilotTool = text.Regexp(`/|^(?:search|execute|codebase|editFiles|runCommands|web)$`)
)

// grant works out the tools of one file.
type grant struct {
	*agentFile
	tools []string
	// listed says that the file names its tools, rather than starting from all.
	listed bool
	// narrowed says that something was taken from tools.
	narrowed bool
	// delegates are those that come with the task tool in other dialects.
	delegates []string
	// unknown are the names that muster has no tool for.
	unknown []string
	// doubt is why the file's limits cannot be trusted to have been read, if they cannot.
	doubt string
}

func (f *agentFile) readTools(source string) {
	g := grant{agentFile: f, tools: append(slices.Clone(usualTools), "task", "skill"), delegates: f.list("agents")}
	g.doubt = f.missedLimit(source)
	if i := slices.IndexFunc(listKeys, f.doc.Has); i >= 0 {
		g.readList(listKeys[i])
		f.setOrigin("tools", listKeys[i])
	}
	for _, key := range disallowKeys {
		g.readDisallowed(key)
	}
	g.readPermissions()
	for _, key := range []string{"permissionMode", "<<"} { // YAML's merge key may bring in any limit
		if f.doc.Broken(key) {
			g.unreadable(key)
		}
	}
	if f.doc.Text("permissionMode") == "plan" {
		g.remove("write", "edit", "apply_patch")
	}
	if len(g.unknown) > 0 {
		f.warn("muster has nothing like the tools %s; ignored them", strings.Join(g.unknown, ", "))
	}
	if g.doubt == "" && g.narrowed && !g.listed && f.inherits() {
		g.doubt = "tools cannot be taken from an inherited list (name the ones that it keeps under tools)"
	}
	if g.doubt != "" {
		f.warn("%s, so it gets no more than %s", g.doubt, strings.Join(readingTools, ", "))
		g.tools = slices.DeleteFunc(g.tools, func(tool string) bool { return !slices.Contains(readingTools, tool) })
		g.listed = true
		f.t.Delegates = []string{}
		f.t.Writes = new(false)
	}
	g.finish()
}

// finish settles delegation and gives the tools to the type.
func (g *grant) finish() {
	t := &g.t
	if t.Delegates == nil && len(g.delegates) > 0 && slices.Contains(g.tools, "task") {
		t.Delegates = g.delegates
		g.setOrigin("delegates", "agents")
	}
	if !g.listed && g.inherits() {
		delete(t.Origins, "tools")
		return
	}
	// Without delegates, task and todo are of no use. They stay only if a file written for muster lists them.
	keepsTask := len(t.Delegates) > 0 || g.native && g.listed
	t.Tools = slices.DeleteFunc(g.tools, func(tool string) bool {
		return tool == "skill" && !g.listed || !keepsTask && (tool == "task" || tool == "todo")
	})
	if t.Origins["tools"] == "" {
		t.Origins["tools"] = t.Origins[""]
	}
}

func (g *grant) unreadable(key string) { g.doubt = "cannot read " + key }

// names maps one tool name, and notes it if it is unknown.
func (g *grant) names(name string) []string {
	tools := toolname.Map(name)
	if tools == nil {
		g.unknown = appendNew(g.unknown, name)
	}
	return tools
}

func (g *grant) readList(key string) {
	if node := g.doc.Node(key); node.Kind == yamltree.Map && len(node.Fields) > 0 {
		g.readSwitches(key, node.Fields)
		return
	}
	g.tools, g.listed = []string{}, true
	if g.doc.Broken(key) {
		g.warn("cannot read %s, so it gets none", key)
		return
	}
	if !namesOnly(g.doc.Node(key)) {
		g.unreadable(key)
	}
	names := g.doc.Tools(key)
	if slices.ContainsFunc(names, negation().MatchString) {
		g.unreadable(key) // read as a list, it would grant what it means to withhold
	}
	hasCopilotKey := slices.ContainsFunc([]string{"target", "handoffs", "mcp-servers"}, g.doc.Has)
	hasCopilotTool := slices.ContainsFunc(names, func(name string) bool { return copilotTool().MatchString(toolName(name)) })
	copilot := g.copilot || hasCopilotKey || hasCopilotTool
	for _, name := range names {
		switch {
		case name == "*":
			g.tools = appendNew(appendNew(g.tools, usualTools...), "task")
		case copilot && name == "edit":
			g.tools = appendNew(g.tools, "write", "edit")
		default:
			g.add(name)
		}
	}
}

// namesOnly reports whether a value is empty, text, or a list of texts.
func namesOnly(node *yamltree.Node) bool {
	nested := func(n *yamltree.Node) bool { return n.Kind == yamltree.List || n.Kind == yamltree.Map }
	return len(node.Fields) == 0 && !slices.ContainsFunc(node.Items, nested)
}

// add grants one entry of a list of tools.
func (g *grant) add(name string) {
	tool, pattern, hasPattern := strings.Cut(name, "(")
	if hasPattern && slices.Equal(toolname.Map(tool), []string{"task"}) {
		for delegate := range strings.SplitSeq(strings.TrimSuffix(pattern, ")"), ",") {
			g.delegates = appendNew(g.delegates, strings.TrimSpace(delegate))
		}
		name = tool
	}
	if toolname.Map(name) == nil && toolname.Map(tool) != nil {
		g.warn("muster cannot enforce %s, so it is not granted", name)
		return
	}
	for _, tool := range g.names(name) {
		if toolName(tool) == tool || g.usable(tool) {
			g.tools = appendNew(g.tools, tool)
		}
	}
}

// usable reports whether a rule can allow commands, and warns if not.
func (g *grant) usable(rule string) bool {
	_, err := shellrule.ParseRule(rule)
	if err != nil {
		g.warn("not granted: %v", err)
	}
	return err == nil
}

// readSwitches reads opencode's map, which turns tools on and off and leaves the rest on.
func (g *grant) readSwitches(key string, fields []yamltree.Field) {
	var on, off []string
	g.narrowed = true
	for _, field := range fields {
		enabled, ok := yamltree.ParseBool(field.Value.Text)
		switch name := opencodeName(field.Key); {
		case !ok, strings.Contains(name, " ") && !strings.Contains(name, "("):
			g.unreadable(key)
			off = append(off, name)
		case name == "*" && !enabled:
			g.tools = g.tools[:0]
		case name == "*":
		case enabled:
			on = append(on, name)
		default:
			off = append(off, name)
		}
	}
	for _, name := range on {
		g.add(name)
	}
	for _, name := range off {
		tools := toolname.Map(name)
		isSynonym := len(tools) > 0 && !slices.Contains(tools, strings.ToLower(name)) && !strings.Contains(name, "(")
		if isSynonym {
			// patch: false does not undo edit: true.
			g.remove(slices.DeleteFunc(tools, func(tool string) bool { return slices.Contains(on, tool) })...)
		} else {
			g.disallow(name, key)
		}
	}
}

// opencodeName spells opencode's server_tool as an MCP name.
func opencodeName(name string) string {
	if server, tool, ok := strings.Cut(name, "_"); ok && toolname.Map(name) == nil {
		return "mcp__" + server + "__" + tool
	}
	return name
}

func (g *grant) readDisallowed(key string) {
	if !g.doc.Has(key) {
		return
	}
	if g.doc.Broken(key) || !namesOnly(g.doc.Node(key)) {
		g.unreadable(key)
	}
	for _, name := range g.doc.Tools(key) {
		g.disallow(name, key)
	}
}

// disallow takes away what name describes: all of a tool, if muster cannot enforce the pattern.
func (g *grant) disallow(name, key string) {
	tool, pattern, hasPattern := strings.Cut(name, "(")
	switch tools := toolname.Map(name); {
	case name == "*":
		g.remove(slices.Clone(g.tools)...)
	case strings.Count(name, "(") != strings.Count(name, ")"): // it may have swallowed the names after it
		g.unreadable(key)
	case hasPattern && tools == nil && toolname.Map(tool) != nil:
		g.warn("muster cannot enforce %s(%s, so %s is not granted at all", tool, pattern, tool)
		g.remove(toolname.Map(tool)...)
	case tools == nil && (strings.ContainsAny(name, ";|&") || misspelt(strings.ToLower(name), usualTools) || key == "deny"):
		g.unreadable(key)
	default:
		for _, tool := range g.names(name) {
			if pattern, ok := strings.CutPrefix(tool, "bash("); ok {
				g.deny(strings.TrimSuffix(pattern, ")"), key)
			} else {
				g.warnOfWildcard(tool)
				g.remove(tool)
			}
		}
	}
}

// warnOfWildcard says so if taking away one MCP tool costs all that a wildcard grants.
func (g *grant) warnOfWildcard(gone string) {
	for _, tool := range g.tools {
		if prefix, wild := strings.CutSuffix(tool, "*"); wild && tool != gone && strings.HasPrefix(gone, prefix) {
			g.warn("muster cannot take %s out of %s, so none of those is granted; list the ones that it keeps", gone, tool)
		}
	}
}

// deny refuses the commands that pattern describes, or more if it is no rule of muster's.
func (g *grant) deny(pattern, key string) {
	rule, err := shellrule.ParseRule("bash(" + pattern + ")")
	if err != nil {
		// Refuse every command that starts as the pattern does before its first shell syntax.
		start := pattern[:max(0, strings.IndexAny(pattern, "|&;$`(){}<>'\"\\"))]
		if rule, err = shellrule.ParseRule("bash(" + strings.TrimRight(start, " *") + " *)"); err != nil {
			rule, _ = shellrule.ParseRule("bash")
		}
		g.warn("muster cannot match the command %q, so it refuses all of %s", pattern, rule)
	}
	if rule.String() == "bash" {
		g.remove("bash")
		return
	}
	g.t.Deny = appendNew(g.t.Deny, rule.String())
	g.setOrigin("deny", key)
}

func (g *grant) remove(tools ...string) {
	for _, gone := range tools {
		g.narrowed = true
		g.tools = slices.DeleteFunc(g.tools, func(tool string) bool { return sameTool(toolName(tool), toolName(gone)) })
		switch gone {
		case "task":
			g.t.Delegates = nil
		case "skill":
			g.t.SkillMode = SkillsOff
		}
	}
}

// sameTool reports whether two names, either of which may end in *, can mean the same tool.
func sameTool(a, b string) bool {
	within := func(name, pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return wild && strings.HasPrefix(name, prefix)
	}
	return a == b || within(a, b) || within(b, a)
}
