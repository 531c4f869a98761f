package toolname

import (
	"strings"
	"testing"
)

func TestMap(t *testing.T) {
	for want, names := range map[string][]string{
		"read":                    {"read", " Read ", "NotebookRead", "read/readFile", "read_file", "Read(**)", "read/*"},
		"write":                   {"WRITE", "write_file", "edit/createFile"},
		"edit":                    {"Edit", "MultiEdit", "edit_file"},
		"write|edit":              {"editFiles", "edit/editFiles", "apply_patch"},
		"glob":                    {"Glob", "LS", "list"},
		"glob|grep":               {"search", "search/codebase", "#codebase"},
		"bash":                    {"Bash", "Bash(*)", "shell", "runCommands", "execute/runInTerminal"},
		"bash(git diff *)":        {"Bash(git diff:*)", "bash(git diff *)", "shell( git diff:* )"},
		"bash(echo A,b)":          {"Bash(echo A,b)"},
		"bash(git *)|bash(npm *)": {"Bash(git:*, npm:*)"},
		"todo":                    {"TodoWrite", "todos"},
		"task":                    {"Agent", "custom-agent", "agent/runSubagent"},
		"web_fetch":               {"WebFetch", "web/fetch", "web_fetch"},
		"skill":                   {"Skill"},
		"mcp__srv__get_It":        {"mcp__srv__get_It", "MCP__srv__get_It", "srv/get_It", "owner/srv/get_It"},
		"mcp__srv__*":             {"mcp__srv__*", "mcp__srv", "srv/*", "srv_*"},
		"": {
			"", "*", "WebSearch", "WebFetch(domain:a.test)", "get_errors", "Write(docs/*)", "Task(a)", "Bash()", "Bash(:*)", "Bash(git",
			"BashOutput", "runCommands/terminalLastCommand", "execute/getTerminalOutput", "read/terminalSelection",
		},
	} {
		for _, name := range names {
			if got := Map(name); strings.Join(got, "|") != want || want == "" && got != nil {
				t.Errorf("Map(%q) = %q, want %q", name, got, want)
			}
		}
	}
}
