package app

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools/mcpclient"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// servers holds the clients of a project's MCP servers. The zero value has none.
type servers struct {
	mu      sync.Mutex
	clients map[string]*mcpclient.Client
	// said holds the notices given, since every worker of a type meets the same trouble.
	said sync.Map
}

// start returns the named server's client, with the server on its way up.
func (s *servers) start(p *Project, name string) *mcpclient.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients == nil {
		s.clients = map[string]*mcpclient.Client{}
	}
	if s.clients[name] == nil {
		s.clients[name] = mcpclient.NewClient(p.endpoint(name))
		s.clients[name].Start()
	}
	return s.clients[name]
}

func (s *servers) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var closing sync.WaitGroup
	for _, client := range s.clients {
		closing.Go(client.Close)
	}
	closing.Wait()
	s.clients = nil
}

// once returns notify without repeats. Notices that differ only after their first line count as one.
func (s *servers) once(notify func(string)) func(string) {
	return func(notice string) {
		first, _, _ := strings.Cut(notice, "\n")
		if _, said := s.said.LoadOrStore(first, true); !said {
			notify(notice)
		}
	}
}

func (p *Project) endpoint(name string) mcpclient.Endpoint {
	s, _ := p.opts.Config.MCP[name].Expand(p.opts.Env)
	e := mcpclient.Endpoint{
		Name:         name,
		Command:      s.Command,
		Args:         s.Args,
		Dir:          s.Cwd,
		URL:          s.URL,
		Headers:      s.Headers,
		SSE:          s.Type == "sse",
		SignInDir:    p.opts.Config.SignIns(p.opts.Env),
		OAuth:        mcpclient.OAuth(s.OAuth),
		Timeout:      s.Timeout,
		StartTimeout: s.StartTimeout,
		Secrets:      p.commands.Secrets(),
	}
	if !filepath.IsAbs(e.Dir) {
		e.Dir = filepath.Join(p.opts.Dir, e.Dir)
	}
	e.Env, _ = p.commands.CommandEnv()
	for _, variable := range slices.Sorted(maps.Keys(s.Env)) {
		e.Env = append(e.Env, variable+"="+s.Env[variable])
	}
	return e
}

// reached returns the servers whose tools the entries of a type can grant, in order.
func (p *Project) reached(entries ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.opts.Config.MCP)), func(name string) bool {
		s := p.opts.Config.MCP[name]
		isForIt := func(entry string) bool { return p.opts.Tools[entry] == nil && p.means(entry, name) }
		return s.Command == "" && s.URL == "" || !slices.ContainsFunc(entries, isForIt)
	})
}

// means reports whether an entry is for the server. One that spells out a server's name is for no other:
// mcp__db__* would also match the tools of db__admin, and mcp__my_db__* those of my.db.
func (p *Project) means(entry, server string) bool {
	spelled := func(name string) bool { return strings.HasPrefix(entry, "mcp__"+name+"__") }
	return toolname.Reaches(entry, server) && (spelled(server) || !slices.ContainsFunc(p.serverNames(), spelled))
}

// serverNames returns the names of all servers in the settings, usable or not, in order.
func (p *Project) serverNames() []string {
	c := p.opts.Config
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.MCP)), maps.Keys(c.UnusableMCP))
	slices.Sort(names)
	return slices.Compact(names)
}

// withServers takes from a type the entries that reach no server, and says why. That is no error,
// since a type may serve many projects, and only some of them have the server.
func (p *Project) withServers(t agenttypes.Type) agenttypes.Type {
	t.Tools = slices.DeleteFunc(slices.Clone(t.Tools), func(entry string) bool {
		if !toolname.IsMCP(entry) || p.opts.Tools[entry] != nil || len(p.reached(entry)) > 0 {
			return false
		}
		t.Warnings = append(slices.Clip(t.Warnings), fmt.Sprintf("%s goes without %s: %s", t.Name, entry, p.whyUnreached(entry)))
		return true
	})
	return t
}

func (p *Project) whyUnreached(entry string) string {
	c := p.opts.Config
	for _, name := range slices.Sorted(maps.Keys(c.UnusableMCP)) {
		if name != "" && p.means(entry, name) {
			return c.UnusableMCP[name]
		}
	}
	server, _, _ := strings.Cut(strings.TrimPrefix(entry, "mcp__"), "__")
	switch _, tuned := c.MCP[server]; {
	case c.UnusableMCP[""] != "":
		return c.UnusableMCP[""]
	case tuned:
		return fmt.Sprintf("%s: mcp.%s needs a command or a url", c.Origins["mcp."+server], server)
	case len(c.MCP) == 0:
		return fmt.Sprintf("there is no MCP server %q; define it under mcp in %s, or in %s", server, configs.ProjectFile, configs.MCPFile)
	}
	return fmt.Sprintf("there is no MCP server %q; %s", server, text.Choices(server, slices.Sorted(maps.Keys(c.MCP))))
}

// serverTools gives one agent the MCP tools that its type grants.
type serverTools struct {
	project  *Project
	servers  *servers
	seat     orchestrator.Seat
	spillDir string
}

// Expand implements [orchestrator.Expanding].
func (s serverTools) Expand(ctx context.Context, entry string) (tools []workers.Tool) {
	p := s.project
	notify := s.servers.once(s.seat.Notify)
	for _, name := range p.reached(s.seat.Type.Tools...) {
		s.servers.start(p, name) // side by side, not entry by entry
	}
	var offered, withheld []string
	listed := false
	for _, name := range p.reached(entry) {
		if unset := p.unsetVariables(name); unset != "" {
			notify(unset)
		}
		all, err := s.servers.start(p, name).Tools(ctx)
		if err != nil && ctx.Err() == nil {
			notify("going on without its tools, since " + err.Error())
		}
		listed = listed || err == nil
		for _, tool := range all {
			offered = append(offered, tool.Name)
			switch {
			case !toolname.Grants(entry, name, tool.Name):
			case p.opts.ReadOnly && !tool.ReadOnly:
				withheld = append(withheld, tool.Name)
			default:
				tools = append(tools, tool.For(mcpclient.Caller{SpillDir: s.spillDir, Planning: s.seat.Planning, Notify: notify}))
			}
		}
	}
	if len(withheld) > 0 {
		notify(fmt.Sprintf("this run is read-only, so %s leaves out what the server does not mark so: %s", entry, text.List(withheld)))
	} else if listed && len(tools) == 0 {
		notify(unmatched(s.seat.Type, entry, offered))
	}
	return tools
}

func unmatched(t agenttypes.Type, entry string, offered []string) string {
	hint := "the server has none"
	if len(offered) > 0 {
		_, tool, _ := strings.Cut(strings.TrimPrefix(entry, "mcp__"), "__")
		hint = text.Choices(strings.TrimSuffix(tool, "*"), offered)
	}
	return fmt.Sprintf("%s, which %s lists, matches no tool; %s", entry, t.Name, hint)
}

// unsetVariables says which variables a server's settings lack, or is "".
func (p *Project) unsetVariables(name string) string {
	_, unset := p.opts.Config.MCP[name].Expand(p.opts.Env)
	if len(unset) == 0 {
		return ""
	}
	return fmt.Sprintf("the MCP server %s gets ${%s} as written; set the variable, or give a default as in ${%s:-value}", name, strings.Join(unset, "} and ${"), unset[0])
}
