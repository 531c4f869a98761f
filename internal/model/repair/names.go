package repair

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/workers"
)

// maxName is the longest tool name that providers accept.
const maxName = 64

// Models often use the names that they were trained on. The aliases are spelt as [fold] returns them.
var (
	toolAliases = map[string][]string{
		"read":      {"readfile", "viewfile", "openfile", "view", "cat", "ls", "listdir", "listdirectory"},
		"write":     {"writefile", "createfile", "writetofile"},
		"edit":      {"editfile", "multiedit", "strreplace", "replace", "searchreplace"},
		"glob":      {"findfiles", "globfiles"},
		"grep":      {"search", "grepsearch", "searchfiles", "searchcode", "searchfilecontent"},
		"bash":      {"shell", "sh", "terminal", "runcommand", "runshellcommand", "executecommand", "executebash", "shellcommand", "execcommand"},
		"web_fetch": {"fetch", "fetchurl"},
		"todo":      {"todos", "todowrite", "writetodos", "updatetodos"},
	}
	argAliases = map[string][]string{
		"path":        {"filepath", "file", "filename", "targetfile", "absolutepath", "dir", "directory", "dirpath"},
		"content":     {"contents", "text", "filetext", "filecontent"},
		"old_string":  {"oldstr", "oldtext", "old"},
		"new_string":  {"newstr", "newtext", "new"},
		"command":     {"cmd"},
		"pattern":     {"query", "regex"},
		"glob":        {"include"},
		"agent":       {"agenttype", "subagenttype"},
		"prompt":      {"task", "instructions"},
		"cwd":         {"workdir", "workingdir", "workingdirectory", "dir", "dirpath", "directory"},
		"background":  {"runinbackground", "isbackground"},
		"ignore_case": {"i", "caseinsensitive"},
		"context":     {"c", "contextlines"},
		"files_only":  {"l", "fileswithmatches"},
		"offset":      {"startline", "fromline", "linestart"},
		"limit":       {"maxlines", "numlines", "nlines"},
		"patch":       {"input", "patchtext"},
		"after":       {"dependson", "dependencies"},
	}
)

// fold maps readFile, Read-File and read_file to one spelling.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// means reports whether key is name, in any spelling, or an alias of it.
func means(key, name string) bool {
	return fold(key) == fold(name) || slices.Contains(argAliases[name], fold(key))
}

// findTool returns the one offered tool that name can mean, or else a spec with only that name.
func findTool(tools []workers.ToolSpec, name string) (workers.ToolSpec, bool) {
	bare, _, _ := strings.Cut(name, "<|") // a control token that leaked from the template
	for _, namespace := range []string{"functions.", "functions/", "tools.", "default_api."} {
		bare = strings.TrimPrefix(bare, namespace)
	}
	folded := fold(bare)
	strictestFirst := []func(workers.ToolSpec) bool{
		func(t workers.ToolSpec) bool { return t.Name == name },
		func(t workers.ToolSpec) bool { return fold(t.Name) == folded },
		func(t workers.ToolSpec) bool { return slices.Contains(toolAliases[t.Name], folded) },
	}
	for _, matches := range strictestFirst {
		i := slices.IndexFunc(tools, matches)
		if i < 0 {
			continue
		}
		if slices.ContainsFunc(tools[i+1:], matches) {
			break // the name is ambiguous
		}
		return tools[i], true
	}
	return workers.ToolSpec{Name: name}, false
}

// safeName returns name in a form that providers accept in a history.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && isWordByte(byte(r)) {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), maxName)], "unnamed")
}

func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-'
}
