package orchestrator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/muster/muster/workers"
)

// namedHeading opens the part of a first message that a summary of the conversation does not restate.
const namedHeading = "\n\n# The files that your task names, as read shows them before your first edit"

// maxNamedBytes is about 2,500 tokens. A small window gives them a byte for each four of its tokens.
const maxNamedBytes = 10_000

// readNamed returns, for the end of a first message, the files that the task names. That saves a request,
// and keeps a weak model from guessing at them. It uses the agent's own tool, so hooks have their say.
func (a *agent) readNamed(ctx context.Context, j *job) string {
	naming, ok := a.tools.(Naming)
	read := slices.IndexFunc(a.worker.Tools, func(t workers.Tool) bool { return t.Spec().Name == "read" })
	if !ok || read < 0 || a.typ.ReadNamed == nil || !*a.typ.ReadNamed || j.assignment != nil || a.worker.Conversation.Started() {
		return ""
	}
	paths, room := naming.Named(j.prompt), maxNamedBytes
	if model, ok := a.worker.Model.(workers.Windowed); ok && len(paths) > 0 {
		room = min(room, cmp.Or(model.Window(ctx)/4, room))
	}
	var files string
	for i, path := range paths {
		args, _ := json.Marshal(map[string]string{"path": path})
		result, err := a.worker.Tools[read].Run(ctx, workers.Call{ID: fmt.Sprint("named_", i), Name: "read", Args: args})
		if err == nil && result.Fault == "" && len(files)+len(result.Text) <= room {
			// Headed as the argument, since a small model then copies the path and invents no other.
			files += fmt.Sprintf("\n\n{\"path\": %q}\n%s", path, result.Text)
		}
	}
	if files == "" {
		return ""
	}
	return namedHeading + files
}
