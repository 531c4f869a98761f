package orchestrator

import (
	"context"
	"slices"

	"github.com/muster/muster/workers"
)

const patchToolName = "apply_patch"

// Patching is a [Toolset] whose apply_patch tool needs no entry in a type, since it does only what the type's other tools could.
type Patching interface {
	// Patches reports whether the agent may call the tool, and whether its model should be told of it.
	Patches() (accepted, offered bool)
	// PatchIn returns the call of the tool that a call of bash stands for, if it is one.
	PatchIn(command workers.Call) (workers.Call, bool)
}

// givePatching lets an agent that may edit send patches, whether or not its requests offer that. Its other tools must be in place.
func (a *agent) givePatching(seat Seat, toolset Toolset) {
	a.worker.Unlisted = nil
	patching, ok := toolset.(Patching)
	if !ok {
		return
	}
	accepted, offered := patching.Patches()
	if !accepted {
		return
	}
	patch := a.tool(patchToolName)
	if patch == nil {
		patch, _ = toolset.Tool(patchToolName)
		patch = a.guard(seat, patch)
		if offered {
			a.worker.Tools = append(a.worker.Tools, patch)
		} else {
			a.worker.Unlisted = []workers.Tool{patch}
		}
	}
	i := slices.IndexFunc(a.worker.Tools, func(t workers.Tool) bool { return t.Spec().Name == "bash" })
	if i >= 0 {
		a.worker.Tools[i] = patchingShell{Tool: a.worker.Tools[i], patch: patch, patching: patching}
	}
}

// patchingShell is the bash tool. It hands a patch to the tool for that, so that the hooks for files judge it.
type patchingShell struct {
	workers.Tool
	patch    workers.Tool
	patching Patching
}

func (s patchingShell) Run(ctx context.Context, call workers.Call) (workers.Result, error) {
	if patch, ok := s.patching.PatchIn(call); ok {
		return s.patch.Run(ctx, patch)
	}
	return s.Tool.Run(ctx, call)
}
