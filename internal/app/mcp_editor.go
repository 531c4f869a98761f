package app

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
)

// withEditorServers returns the configuration with [Options.EditorServers], each in place of any server of its name.
// Their keys are then withheld like those of the others, and a run stores none of them.
func withEditorServers(opts Options) *configs.Config {
	if len(opts.EditorServers) == 0 {
		return opts.Config
	}
	config := *opts.Config
	config.MCP = map[string]configs.MCPServer{}
	maps.Copy(config.MCP, opts.Config.MCP)
	maps.Copy(config.MCP, opts.EditorServers)
	return &config
}

// grantEditorServers gives the editor's servers to the top agent and to the types that write.
// A type that lists some tools of a server keeps to those.
func (p *Project) grantEditorServers(t agenttypes.Type) agenttypes.Type {
	isTop := t.Name == cmp.Or(p.opts.Agent, p.opts.Config.Agent, "planner")
	if len(p.opts.EditorServers) == 0 || t.Outside() || !isTop && !t.Writer() {
		return t
	}
	listed := p.reached(t.Tools...)
	for _, name := range slices.Sorted(maps.Keys(p.opts.EditorServers)) {
		if !slices.Contains(listed, name) {
			t.Tools = append(slices.Clip(t.Tools), "mcp__"+name+"__*")
		}
	}
	return t
}
