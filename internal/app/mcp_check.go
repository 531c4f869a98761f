package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/tools/mcpclient"
)

// ServerCheck is what [Project.CheckServers] found out about one MCP server.
type ServerCheck struct {
	Name string
	// Types are the agent types that are granted any of its tools.
	Types []string
	// Started says that it was reached, and offers Tools.
	Started bool
	Tools   []string
	// Problem says why it cannot be used, and Warnings what else is amiss.
	Problem  string
	Warnings []string
}

// CheckServers reports on each MCP server of the settings. With start, it lists
// the tools of each, which starts it for that time.
func (p *Project) CheckServers(ctx context.Context, start bool) []ServerCheck {
	var own servers
	defer own.close()
	names := p.serverNames()
	usable := p.reached("mcp__*")
	checks := make([]ServerCheck, len(names))
	var checking sync.WaitGroup
	for i, name := range names {
		checks[i].Name = cmp.Or(name, configs.MCPFile)
		if !slices.Contains(usable, name) {
			checks[i].Warnings = []string{p.whyUnreached("mcp__" + name + "__*")}
			continue
		}
		checking.Go(func() {
			var tools []mcpclient.RemoteTool
			if start {
				var err error
				tools, err = own.start(p, name).Tools(ctx)
				if err != nil {
					checks[i].Problem = err.Error()
				}
				checks[i].Started = err == nil
			}
			p.checkGrants(&checks[i], tools)
		})
	}
	checking.Wait()
	return checks
}

// checkGrants compares what a server offers with what the types ask of it.
func (p *Project) checkGrants(c *ServerCheck, tools []mcpclient.RemoteTool) {
	for _, tool := range tools {
		c.Tools = append(c.Tools, tool.Name)
	}
	for _, t := range p.types.All() {
		if slices.Contains(p.reached(t.Tools...), c.Name) {
			c.Types = append(c.Types, t.Name)
		}
		for _, entry := range t.Tools {
			granted := func(tool string) bool { return toolname.Grants(entry, c.Name, tool) }
			if c.Started && slices.Equal(p.reached(entry), []string{c.Name}) && !slices.ContainsFunc(c.Tools, granted) {
				c.Warnings = append(c.Warnings, unmatched(t, entry, c.Tools))
			}
		}
	}
	if len(c.Types) == 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("no agent type is granted its tools; add mcp__%s__* to the tools of one", c.Name))
	}
	if unset := p.unsetVariables(c.Name); unset != "" {
		c.Warnings = append(c.Warnings, unset)
	}
}
