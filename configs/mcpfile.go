package configs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/textfile"
)

// MCPFile is the name of the file in which other agents keep a project's MCP servers.
const MCPFile = ".mcp.json"

// readMCPFile adds the trusted servers of a project's [MCPFile]. The file is another
// tool's too, so its faults go to UnusableMCP, and concern only the types that use it.
func (g *guard) readMCPFile(path string) {
	g.usersServers = map[string]bool{}
	for name, s := range g.c.MCP {
		g.usersServers[name] = s.Command+s.URL != ""
	}
	source, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	var entries []jsonEntry
	if err == nil {
		entries, err = serverEntries(path, source)
	}
	if err != nil {
		g.c.UnusableMCP[""] = err.Error()
	}
	for _, entry := range entries {
		key, origin := "mcp."+entry.name, fmt.Sprintf("%s:%d", path, entry.line)
		server, err := decodeServer(entry.value)
		if err != nil {
			g.c.UnusableMCP[entry.name] = fmt.Sprintf("%s: %v", origin, err)
		} else if g.grantServer(entry.name, origin, server, false) {
			g.c.MCP[entry.name], g.c.Origins[key] = server, origin
			delete(g.c.UnusableMCP, entry.name)
		}
	}
}

// screenServers returns the project's file, which decodes to own, without the servers that lack trust.
func (g *guard) screenServers(own *Config, node *yamltree.Node) *yamltree.Node {
	for _, name := range slices.Sorted(maps.Keys(own.MCP)) {
		if !g.grantServer(name, own.Origins["mcp."+name], own.MCP[name], true) {
			node = node.Without("mcp", name)
		}
	}
	return node
}

// grantServer is grant for a server that the project defines or tunes.
func (g *guard) grantServer(name, origin string, server MCPServer, needed bool) bool {
	if !g.grant("mcp."+name, origin, server, server.summary(), needed) {
		g.c.UnusableMCP[name] = origin + ": the project is not trusted; run muster trust or pass --trust"
		return false
	}
	if server.Command+server.URL != "" {
		delete(g.usersServers, name)
	}
	return true
}

// screenMCPTools runs once all files are read. It keeps the user's servers from the project's types
// until that is trusted, and counts an untrusted server of [MCPFile] as ignored only if a type wants it.
func (g *guard) screenMCPTools(src Sources) {
	projects := func(origin string) bool {
		file := origin[:max(0, strings.LastIndexByte(origin, ':'))]
		return file != src.File && (file == filepath.Join(src.Dir, ProjectFile) || strings.EqualFold(filepath.Ext(file), ".md") && g.ownsAgentFile(file, src.Env.Home()))
	}
	// Those of src.File need no trust: the user chose them for this project.
	users := slices.DeleteFunc(slices.Collect(maps.Keys(g.c.MCP)), func(name string) bool { return !g.usersServers[name] })
	borrows := func(entry string) bool {
		return slices.ContainsFunc(users, func(server string) bool { return toolname.Reaches(entry, server) })
	}
	for _, name := range slices.Sorted(maps.Keys(g.c.Agents)) {
		t := g.c.Agents[name]
		for i, grant := range g.c.Grants {
			server, ok := strings.CutPrefix(grant.Key, "mcp.")
			if ok && !grant.Trusted && slices.ContainsFunc(t.Tools, func(entry string) bool { return toolname.Reaches(toolname.Whole(entry), server) }) {
				g.c.Grants[i].Ignored = true
			}
		}
		tools, origin := t.Tools, t.Origins["tools"]
		if !listsTools(t) {
			tools, origin = inheritedTools(g.c.Agents, t.Extends, projects), t.Origins["extends"]
		}
		borrowed := slices.DeleteFunc(slices.Clone(tools), func(entry string) bool { return !borrows(toolname.Whole(entry)) })
		if len(borrowed) > 0 && projects(origin) && !g.grant("agents."+name+".tools", origin, borrowed, "", true) {
			t.Tools = slices.DeleteFunc(slices.Clone(tools), func(entry string) bool { return slices.Contains(borrowed, entry) })
			g.c.Agents[name] = t
		}
	}
}

func listsTools(t agenttypes.Type) bool { return t.Tools != nil || t.Origins["tools"] != "" }

// inheritedTools returns the tools that come with extending parent. It returns none
// if the project has a hand in them further up, since they are screened there.
func inheritedTools(types map[string]agenttypes.Type, parent string, projects func(origin string) bool) []string {
	for range len(types) { // a cycle is reported when the types are resolved
		switch t := types[parent]; {
		case listsTools(t) && !projects(t.Origins["tools"]):
			return t.Tools
		case listsTools(t), t.Extends == "", projects(t.Origins["extends"]):
			return nil
		default:
			parent = t.Extends
		}
	}
	return nil
}

// jsonEntry is a member of a JSON object, with the line on which its value starts.
type jsonEntry struct {
	name  string
	line  int
	value json.RawMessage
}

// serverEntries finds the servers under mcpServers, under VS Code's servers, or at the top as in a plugin.
func serverEntries(path, source string) ([]jsonEntry, error) {
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(source), new(json.RawMessage))); ok {
		line := 1 + strings.Count(source[:max(0, syntax.Offset-1)], "\n")
		return nil, fmt.Errorf("%s:%d: %w; it must be plain JSON, without comments or trailing commas", path, line, syntax)
	}
	entries, ok := members(source, 1)
	for _, wrapper := range []string{"mcpServers", "servers"} {
		if i := slices.IndexFunc(entries, func(e jsonEntry) bool { return strings.EqualFold(e.name, wrapper) }); i >= 0 {
			entries, ok = members(string(entries[i].value), entries[i].line)
			break
		}
	}
	if !ok {
		return nil, fmt.Errorf(`%s: it must have the form {"mcpServers": {"NAME": {"command": "..."}}}`, path)
	}
	// A text among the servers is a comment or a $schema.
	return slices.DeleteFunc(entries, func(e jsonEntry) bool { return e.value[0] == '"' || e.name == "" }), nil
}

// members reads valid JSON that starts on the given line, and reports whether it is an object or null.
func members(source string, line int) (entries []jsonEntry, ok bool) {
	d := json.NewDecoder(strings.NewReader(source))
	if open, _ := d.Token(); open != json.Delim('{') {
		return nil, source == "null"
	}
	for counted := 0; d.More(); {
		var value json.RawMessage
		name, err := d.Token()
		if err != nil || d.Decode(&value) != nil {
			return nil, false
		}
		start := int(d.InputOffset()) - len(value)
		line, counted = line+strings.Count(source[counted:start], "\n"), start
		entries = append(entries, jsonEntry{fmt.Sprint(name), line, value})
	}
	return entries, true
}

// jsonText is a string, or a number or boolean that stands for one.
type jsonText string

func (t *jsonText) UnmarshalJSON(data []byte) error {
	if strings.IndexByte(`"{[n`, data[0]) >= 0 {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = jsonText(data)
	return nil
}

func texts(in map[string]jsonText) map[string]string {
	out := map[string]string{}
	for name, value := range in {
		out[name] = string(value)
	}
	return out
}

// decodeServer ignores the keys that other tools add.
func decodeServer(data json.RawMessage) (MCPServer, error) {
	var in struct {
		Type, Command, Cwd, URL string
		Args                    []jsonText
		Env, Headers            map[string]jsonText
		Disabled                bool
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(data, &in)); ok {
		return MCPServer{}, fmt.Errorf(`%s cannot be a JSON %s; write {"command": "x", "args": ["y"], "env": {"A": "b"}} or {"url": "https://..."}`, cmp.Or(strings.ToLower(wrong.Field), "a server"), wrong.Value)
	}
	s := MCPServer{Type: strings.ToLower(strings.TrimSpace(in.Type)), Command: strings.TrimSpace(in.Command), URL: strings.TrimSpace(in.URL), Headers: texts(in.Headers)}
	if s.Command != "" {
		s.Cwd, s.Env = in.Cwd, texts(in.Env)
		for _, arg := range in.Args {
			s.Args = append(s.Args, string(arg))
		}
	}
	if s.Type == "streamablehttp" || s.Type == "streamable_http" {
		s.Type = "http"
	}
	switch {
	case in.Disabled:
		return s, errors.New("it is disabled")
	case !slices.Contains([]string{"", "stdio", "http", "streamable-http", "sse"}, s.Type):
		return s, fmt.Errorf("muster has no transport %q; use stdio, http or sse", s.Type)
	case s.Command+s.URL == "":
		return s, errors.New("it needs a command or a url")
	}
	return s, s.check()
}
