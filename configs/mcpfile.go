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
	"github.com/muster/muster/internal/files/textfile"
)

// MCPFile is the name of the file in which other agents keep a project's MCP servers.
const MCPFile = ".mcp.json"

// readMCPFile adds the trusted servers of a project's [MCPFile]. The file is another
// tool's too, so its faults go to UnusableMCP, and concern only the types that use it.
func (g *guard) readMCPFile(path string) {
	g.usersServers = map[string]bool{}
	for name, s := range g.c.MCP {
		g.usersServers[name] = s.isComplete()
	}
	source, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err != nil {
		g.c.UnusableMCP[""] = err.Error()
		return
	}
	entries, err := serverEntries(path, source)
	if err != nil {
		g.c.UnusableMCP[""] = err.Error()
		return
	}
	for _, entry := range entries {
		origin := fmt.Sprintf("%s:%d", path, entry.line)
		server, err := decodeServer(entry.value)
		if err != nil {
			g.c.UnusableMCP[entry.name] = fmt.Sprintf("%s: %v", origin, err)
		} else if g.grantServer(entry.name, origin, server, false) {
			g.c.MCP[entry.name] = server
			g.c.Origins["mcp."+entry.name] = origin
			delete(g.c.UnusableMCP, entry.name)
		}
	}
}

// grantServer is grant for a server that the project defines or tunes.
func (g *guard) grantServer(name, origin string, server MCPServer, needed bool) bool {
	if !g.grant("mcp."+name, origin, server, needed) {
		g.c.UnusableMCP[name] = origin + ": the project is not trusted; run muster trust or pass --trust"
		return false
	}
	if server.isComplete() {
		delete(g.usersServers, name)
	}
	return true
}

// screenMCPTools runs once all files are read. It keeps the user's servers from the project's types
// until that is trusted, and counts an untrusted server of [MCPFile] as ignored only if a type wants it.
func (g *guard) screenMCPTools() {
	for _, name := range slices.Sorted(maps.Keys(g.c.Agents)) {
		t := g.c.Agents[name]
		g.markWantedServers(t)
		tools := t.Tools
		origin := t.Origins["tools"]
		if !listsTools(t) {
			tools = g.inheritedTools(t.Extends)
			origin = t.Origins["extends"]
		}
		usersTools := slices.DeleteFunc(slices.Clone(tools), func(entry string) bool { return !g.reachesUsersServer(entry) })
		if len(usersTools) == 0 || !g.ownsOrigin(origin) {
			continue
		}
		if !g.grant("agents."+name+".tools", origin, usersTools, true) {
			t.Tools = slices.DeleteFunc(slices.Clone(tools), g.reachesUsersServer)
			g.c.Agents[name] = t
		}
	}
}

// ownsOrigin reports whether "file:line" is in one of the project's own files. [Sources.File] is not
// one of them: the user chose it for this project.
func (g *guard) ownsOrigin(origin string) bool {
	file := origin[:max(0, strings.LastIndexByte(origin, ':'))]
	switch file {
	case g.src.File:
		return false
	case g.projectFile:
		return true
	default:
		return strings.EqualFold(filepath.Ext(file), ".md") && g.ownsAgentFile(file)
	}
}

// reachesUsersServer reports whether an entry of a type's tools can grant a tool of a server in the user's file.
func (g *guard) reachesUsersServer(entry string) bool {
	for server := range g.c.MCP {
		if g.usersServers[server] && toolname.Reaches(toolname.Whole(entry), server) {
			return true
		}
	}
	return false
}

// markWantedServers marks as ignored the untrusted servers whose tools t lists.
func (g *guard) markWantedServers(t agenttypes.Type) {
	for i, grant := range g.c.Grants {
		server, isServer := strings.CutPrefix(grant.Key, "mcp.")
		reaches := func(entry string) bool { return toolname.Reaches(toolname.Whole(entry), server) }
		if isServer && !grant.Trusted && slices.ContainsFunc(t.Tools, reaches) {
			g.c.Grants[i].Ignored = true
		}
	}
}

func listsTools(t agenttypes.Type) bool { return t.Tools != nil || t.Origins["tools"] != "" }

// inheritedTools returns the tools that come with extending parent. It returns none
// if the project set them or an extends further up, since they are screened there.
func (g *guard) inheritedTools(parent string) []string {
	for range len(g.c.Agents) { // a cycle is reported when the types are resolved
		switch t := g.c.Agents[parent]; {
		case listsTools(t) && !g.ownsOrigin(t.Origins["tools"]):
			return t.Tools
		case listsTools(t), t.Extends == "", g.ownsOrigin(t.Origins["extends"]):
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
	err := json.Unmarshal([]byte(source), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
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
	counted := 0 // how much of source the line number accounts for
	for d.More() {
		var value json.RawMessage
		name, err := d.Token()
		if err != nil || d.Decode(&value) != nil {
			return nil, false
		}
		start := int(d.InputOffset()) - len(value)
		line += strings.Count(source[counted:start], "\n")
		counted = start
		entries = append(entries, jsonEntry{name: fmt.Sprint(name), line: line, value: value})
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
		OAuth                   json.RawMessage
	}
	err := json.Unmarshal(data, &in)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		what := cmp.Or(strings.ToLower(wrong.Field), "a server")
		return MCPServer{}, fmt.Errorf(`%s cannot be a JSON %s; write {"command": "x", "args": ["y"], "env": {"A": "b"}} or {"url": "https://..."}`, what, wrong.Value)
	}
	s := MCPServer{
		Type:    strings.ToLower(strings.TrimSpace(in.Type)),
		Command: strings.TrimSpace(in.Command),
		URL:     strings.TrimSpace(in.URL),
		Headers: texts(in.Headers),
	}
	if s.Command != "" {
		s.Cwd = in.Cwd
		s.Env = texts(in.Env)
		for _, arg := range in.Args {
			s.Args = append(s.Args, string(arg))
		}
	} else {
		s.OAuth = decodeOAuth(in.OAuth)
	}
	if s.Type == "streamablehttp" || s.Type == "streamable_http" {
		s.Type = "http"
	}
	switch {
	case in.Disabled:
		return s, errors.New("it is disabled")
	case !slices.Contains([]string{"", "stdio", "http", "streamable-http", "sse"}, s.Type):
		return s, fmt.Errorf("muster has no transport %q; use stdio, http or sse", s.Type)
	case !s.isComplete():
		return s, errors.New("it needs a command or a url")
	}
	return s, s.check()
}
