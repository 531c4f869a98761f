// Package toolname translates the tool names of other coding agents into muster's.
package toolname

import (
	"regexp"
	"strings"
)

// An MCP server or tool as others spell it. A server's name may be a path: microsoft/docs/search.
var (
	mcpName  = regexp.MustCompile(`^(?i:mcp__)([\w.-]+?)(?:__([\w.-]*\*|[\w.-]+))?$`)
	mcpSlash = regexp.MustCompile(`^(?:[\w.-]+/)*([\w.-]+)/([\w.-]*\*|[\w.-]+)$`)
	mcpStar  = regexp.MustCompile(`^([\w.-]+)_(\*)$`)
)

// Map returns muster's names for one tool name of Claude Code, opencode, Copilot or others, in any
// case. It returns nil if the name is unknown or muster has no such capability.
//
// The result never allows more than name does. Bash(git diff:*) gives bash(git diff *), and a
// pattern on any other tool, which muster cannot enforce, gives nil. MCP names become
// mcp__server__tool or mcp__server__*, except opencode's server_tool, which cannot be told from
// an unknown name.
func Map(name string) []string {
	name = strings.TrimPrefix(strings.TrimSpace(name), "#")
	if tool, pattern, ok := strings.Cut(name, "("); ok {
		return withPattern(strings.TrimSpace(tool), pattern)
	}
	key := strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(name))
	if set, member, ok := strings.Cut(key, "/"); ok && isToolSet(set) {
		if member == "*" {
			return builtin(set)
		}
		return builtin(member)
	}
	if tools := builtin(key); tools != nil {
		return tools
	}
	if strings.EqualFold(name, mcpPrefix+"*") {
		return []string{mcpPrefix + "*"}
	}
	for _, form := range []*regexp.Regexp{mcpName, mcpSlash, mcpStar} {
		if m := form.FindStringSubmatch(name); m != nil {
			if m[2] == "" {
				m[2] = "*"
			}
			return []string{"mcp__" + m[1] + "__" + m[2]}
		}
	}
	return nil
}

// withPattern maps tool(pattern), given what follows the opening parenthesis.
func withPattern(tool, rest string) []string {
	pattern, closed := strings.CutSuffix(rest, ")")
	pattern = strings.TrimSpace(pattern)
	tools := Map(tool)
	switch {
	case !closed || pattern == "":
		return nil
	case pattern == "*" || pattern == "**":
		return tools
	case len(tools) != 1 || tools[0] != "bash":
		return nil
	}
	var rules []string
	// People list several prefixes in one pair of parentheses: Bash(git:*, npm:*).
	for part := range strings.SplitAfterSeq(pattern, ":*,") {
		part = strings.TrimSpace(part)
		if prefix, ok := strings.CutSuffix(strings.TrimSuffix(part, ","), ":*"); ok {
			part = strings.TrimSpace(prefix)
			if part != "" {
				part += " *"
			}
		}
		if part != "" {
			rules = append(rules, "bash("+part+")")
		}
	}
	return rules
}

// isToolSet reports whether name is one of VS Code's own groups of tools, and so no MCP server.
func isToolSet(name string) bool {
	switch name {
	case "read", "edit", "search", "execute", "web", "agent", "todo", "vscode", "browser",
		"runcommands", "runtasks", "runnotebooks", "new":
		return true
	}
	return false
}

// builtin maps a lower-case name without dashes and underscores. Names that only watch or stop a
// terminal (BashOutput, terminalLastCommand) or run fixed things (runTests) are not the shell.
func builtin(key string) []string {
	switch key {
	case "read", "readfile", "readmanyfiles", "notebookread", "view", "viewfile":
		return []string{"read"}
	case "write", "writefile", "writetofile", "createfile":
		return []string{"write"}
	case "edit", "editfile", "multiedit", "notebookedit", "editnotebook", "strreplace", "replaceinfile",
		"replacestringinfile", "multireplacestringinfile", "inserteditintofile", "applydiff":
		return []string{"edit"}
	case "editfiles", "patch", "applypatch":
		return []string{"write", "edit"}
	case "glob", "ls", "list", "listdir", "listdirectory", "listfiles", "filesearch":
		return []string{"glob"}
	case "grep", "grepsearch", "textsearch", "searchfilecontent", "usages", "listcodeusages":
		return []string{"grep"}
	case "search", "codebase", "codebasesearch", "semanticsearch", "searchfiles":
		return []string{"glob", "grep"}
	case "bash", "shell", "powershell", "execute", "terminal", "runcommands", "runinterminal",
		"runshellcommand", "runterminalcmd", "runterminalcommand", "executecommand":
		return []string{"bash"}
	case "todo", "todos", "todowrite", "todoread", "managetodolist":
		return []string{"todo"}
	case "task", "agent", "customagent", "runsubagent":
		return []string{"task"}
	case "webfetch", "fetch", "web", "fetchwebpage":
		return []string{"web_fetch"}
	case "skill":
		return []string{"skill"}
	}
	return nil
}
