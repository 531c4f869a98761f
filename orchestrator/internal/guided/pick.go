package guided

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	pickRequest = `Which files must be changed or created to %s? Name no file that can stay as it is. Reply in JSON: {"files": ["path"]}`
	// maxNewFiles is the room in the list for files that were not shown. It ends a model that repeats itself.
	maxNewFiles = 3
)

// pick asks which files to write, so that each can have a request of its own.
func (t *turn) pick(ctx context.Context, v view) (workers.Response, error) {
	goal := "do the task"
	if t.repairing() {
		goal = "fix this problem"
	}
	paths := map[string]any{"type": "array", "items": map[string]any{"type": "string"}, "minItems": 1, "maxItems": len(v.files) + maxNewFiles}
	reply, err := t.ask(ctx, question{
		system:      t.changeSystem(),
		text:        t.situation(v) + "\n\n" + fmt.Sprintf(pickRequest, goal),
		schema:      object(map[string]any{"files": paths}),
		maxTokens:   maxChoiceTokens,
		temperature: t.temperature(0),
	})
	if err != nil {
		return reply, err
	}
	var choice struct{ Files []string }
	decode(reply.Message.Text, &choice)
	for i, name := range choice.Files {
		choice.Files[i] = path.Clean(strings.TrimPrefix(strings.TrimSpace(name), "path/to/"))
	}
	choice.Files = addNew(choice.Files, t.task.Part)
	targets := t.targets(choice.Files, v)
	if len(targets) == 0 {
		return t.finish(reply), nil
	}
	return t.read(reply, kindPick, targets), nil
}

// targets returns the picked files that the model may write, the new ones first, since the others will use them.
func (t *turn) targets(picked []string, v view) []string {
	var fresh, existing, refused []string
	for _, name := range picked {
		_, shown := v.file(name)
		_, public := t.Project.Size(name)
		switch {
		case t.task.Part != "" && (shown || public) && name != t.task.Part:
			refused = addNew(refused, name)
		case shown || public:
			existing = addNew(existing, name)
		case t.Project.Private(name) && !slices.Contains(words(t.request()), name):
			refused = addNew(refused, name)
		default:
			fresh = addNew(fresh, name)
		}
	}
	if len(refused) > 0 {
		t.Notify("the model was not allowed to change " + text.List(refused) + ", which its task does not cover")
	}
	return append(fresh, existing...)
}
