package toolname

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzMCPNamesAreValidAndDistinct(f *testing.F) {
	long := strings.Repeat("x", 70)
	f.Add("a", "b__c", "a__b", "c")
	f.Add("a_", "b", "a", "_b")
	f.Add("a.b", "c", "a_b", "c")
	f.Add("é", long+"1"+long, "é", long+"2"+long)
	valid := regexp.MustCompile(`^mcp__[\w-]{1,59}$`)
	f.Fuzz(func(t *testing.T, server, tool, otherServer, otherTool string) {
		name := MCP(server, tool)
		if !valid.MatchString(name) || name == MCP(otherServer, otherTool) && server+"\x00"+tool != otherServer+"\x00"+otherTool {
			t.Errorf("%q is invalid or taken", name)
		}
	})
}

func TestMCPEntries(t *testing.T) {
	for entry, want := range map[string][2]bool{
		"mcp__my.db__run.query": {true, true}, "mcp__my_db__run_query": {true, true}, "mcp__my.db__run*": {true, true},
		"mcp__my.db": {true, true}, "mcp__*": {true, true}, "mcp__my*": {true, true},
		"mcp__my.db__run": {true, false}, "mcp__my": {}, "mcp__my.db2__*": {}, "*": {}, "read": {},
	} {
		if got := [2]bool{Reaches(Whole(entry), "my.db"), Grants(Whole(entry), "my.db", "run.query")}; got != want {
			t.Errorf("%s: got %v, want %v", entry, got, want)
		}
	}
}
