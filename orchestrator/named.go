package orchestrator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// readNamed returns, for the end of a first message, the files that the task names. That saves a request,
// and keeps a weak model from guessing at them. It uses the agent's own tool, so hooks have their say.
func (a *agent) readNamed(ctx context.Context, j *job) string {
	naming, ok := a.tools.(Naming)
	read := slices.IndexFunc(a.worker.Tools, func(t workers.Tool) bool { return t.Spec().Name == "read" })
	if !ok || read < 0 || a.typ.ReadNamed == nil || !*a.typ.ReadNamed || j.assignment != nil || a.worker.Conversation.Started() {
		return ""
	}
	var b strings.Builder
	for i, path := range naming.Named(j.prompt) {
		args, _ := json.Marshal(map[string]string{"path": path})
		result, err := a.worker.Tools[read].Run(ctx, workers.Call{ID: fmt.Sprint("named_", i), Name: "read", Args: args})
		if err == nil && result.Fault == "" {
			fmt.Fprintf(&b, "\n\n# %s, as read shows it before your first edit\n%s", path, result.Text)
		}
	}
	return b.String()
}
