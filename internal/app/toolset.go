package app

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools"
	"github.com/muster/muster/internal/tools/instructions"
	"github.com/muster/muster/internal/tools/webfetch"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

var builtinTools = []string{"read", "write", "edit", tools.ApplyPatch, "glob", "grep", "bash", webfetch.Name}

// toolset is one agent's built-in tools and those of MCP servers, under the caller's own.
type toolset struct {
	*tools.Set
	serverTools
	seat   orchestrator.Seat
	custom map[string]func(orchestrator.Seat) workers.Tool
	// model is the name of the agent's first model.
	model  string
	nested *instructions.Nested
}

// ForgetInstructions implements [orchestrator.Instructing].
func (t toolset) ForgetInstructions() { t.nested.Forget() }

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

// Patches implements [orchestrator.Patching].
func (t toolset) Patches() (accepted, offered bool) {
	granted := grantedTo(t.seat.Type, t.custom)
	accepted = t.custom[tools.ApplyPatch] == nil && (granted("edit") || granted("write"))
	return accepted, granted("edit") && trainedOnPatches(t.model)
}

// PatchIn implements [orchestrator.Patching].
func (toolset) PatchIn(command workers.Call) (workers.Call, bool) {
	return tools.PatchInCommand(command)
}

// grantedTo returns the [tools.Config.Granted] of a type. A caller's own tool may have rules that a patch would pass by, so it grants nothing.
func grantedTo(t agenttypes.Type, custom map[string]func(orchestrator.Seat) workers.Tool) func(string) bool {
	return func(tool string) bool {
		return t.Has(tool) && custom[tool] == nil || tool != "bash" && t.Has(tools.ApplyPatch)
	}
}

var patchFamily = text.Regexp(`(^|[/:.])(gpt-oss|o3|o4)\b|codex`)

// trainedOnPatches reports whether a model is one of OpenAI's from GPT-4.1 on.
func trainedOnPatches(model string) bool {
	model = strings.ToLower(model)
	return known.GPTVersion(model) >= 401 || patchFamily().MatchString(model)
}

func (p *Project) toolset(seat orchestrator.Seat, gate *permit.Gate, spillDir string, shared *servers, rules []instructions.Rule) toolset {
	readable := func() []string { return append(seat.Readable(), spillDir) }
	var ledger string
	if seat.Type.Writer() {
		ledger = filepath.Join(filepath.Dir(spillDir), "seen", seat.Agent)
	}
	nested := &instructions.Nested{Hides: p.commands.Hides, Rules: rules}
	builtIn := tools.New(tools.Config{
		Root:         func() string { return p.commands.Root(seat.Dir()) },
		Project:      p.opts.Dir,
		ReadOnly:     readable,
		Hidden:       p.commands.HidesFrom(seat.Dir, readable),
		MayCreate:    p.commands.MayCreate,
		Walker:       p.commands.Walker(),
		Redact:       p.commands.Redact,
		Ledger:       ledger,
		SpillDir:     spillDir,
		Prepare:      p.commands.ForAgent(seat.Type, readable),
		Interpreters: &p.interpreters,
		Hint:         seat.Notify,
		BeforeWrite:  seat.Track,
		Approve:      func(ctx context.Context, command string) error { return p.approve(ctx, gate, seat, command) },
		Advise:       func(command string) string { return p.commands.Advice(seat.Type, command) },
		BeforeCommand: func(ctx context.Context) (string, error) {
			resolution, err := seat.Resolve(ctx)
			return strings.TrimSpace(resolution.Note + " " + resolution.Problem), err
		},
		Conversation: seat.Messages,
		Granted:      grantedTo(seat.Type, p.opts.Tools),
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
		nested:      nested,
		custom:      p.opts.Tools,
		model:       p.modelNames(seat.Type)[0],
	}
}
