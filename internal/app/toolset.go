package app

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/tools"
	"github.com/muster/muster/internal/tools/instructions"
	"github.com/muster/muster/internal/tools/webfetch"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

var builtinTools = []string{"read", "write", "edit", "glob", "grep", "bash", webfetch.Name}

// toolset is one agent's built-in tools and those of MCP servers, under the caller's own.
type toolset struct {
	*tools.Set
	serverTools
	seat   orchestrator.Seat
	custom map[string]func(orchestrator.Seat) workers.Tool
}

func (t toolset) Tool(name string) (workers.Tool, bool) {
	if build, ok := t.custom[name]; ok {
		return build(t.seat), true
	}
	if name == webfetch.Name {
		return t.project.webFetch(t.seat), true
	}
	return t.Set.Tool(name)
}

// Tracks implements [orchestrator.Tracking].
func (t toolset) Tracks(name string) bool {
	return name != "bash" && t.custom[name] == nil && (name == "ask" || slices.Contains(builtinTools, name))
}

func (p *Project) toolset(seat orchestrator.Seat, gate *permit.Gate, spillDir string, shared *servers, rules []instructions.Rule) toolset {
	readable := func() []string { return append(seat.Readable(), spillDir) }
	var ledger string
	if seat.Type.Writer() {
		ledger = filepath.Join(filepath.Dir(spillDir), "seen", seat.Agent)
	}
	nested := instructions.Nested{Hides: p.commands.Hides, Rules: rules}
	builtIn := tools.New(tools.Config{
		Root:        func() string { return p.commands.Root(seat.Dir()) },
		Project:     p.opts.Dir,
		ReadOnly:    readable,
		Hidden:      p.commands.HidesFrom(seat.Dir, readable),
		MayCreate:   p.commands.MayCreate,
		Walker:      p.commands.Walker(),
		Redact:      p.commands.Redact,
		Ledger:      ledger,
		SpillDir:    spillDir,
		Prepare:     p.commands.ForAgent(seat.Type, readable),
		Hint:        seat.Notify,
		BeforeWrite: seat.Track,
		Approve:     func(ctx context.Context, command string) error { return p.approve(ctx, gate, seat, command) },
		Advise:      func(command string) string { return p.commands.Advice(seat.Type, command) },
		BeforeCommand: func(ctx context.Context) (string, error) {
			resolution, err := seat.Resolve(ctx)
			return strings.TrimSpace(resolution.Note + " " + resolution.Problem), err
		},
		Touched: func(rel string) string {
			found, notices := nested.Enter(seat.Dir(), rel)
			for _, notice := range notices {
				seat.Notify(notice)
			}
			return found
		},
	})
	return toolset{
		Set:         builtIn,
		serverTools: serverTools{project: p, servers: shared, seat: seat, spillDir: spillDir},
		seat:        seat,
		custom:      p.opts.Tools,
	}
}
