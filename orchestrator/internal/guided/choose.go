package guided

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/defs/catalog"
	"github.com/muster/muster/workers"
)

const (
	// A project of this size, with its paths, is shown whole. A wrong choice among its files would cost more than they do.
	maxWholeBytes = 4000
	// maxCandidates is as long a list as a small model still reads with care.
	maxCandidates = 60
	maxChosen     = 4
	// maxChoiceTokens holds a few dozen paths.
	maxChoiceTokens = 400
)

// look begins a round by reading the files that it needs. It asks the model only where they are not plain to see.
func (t *turn) look(ctx context.Context) (workers.Response, error) {
	known := slices.Concat(t.task.Files, t.task.Edited)
	if t.task.Part == "" { // shown the files of the other parts, a small model does their work in its own
		asked := slices.Concat([]string{cmp.Or(t.task.Asked, t.task.Opening)}, t.past.notes)
		known = append(t.Project.Named(strings.Join(asked, "\n\n")), known...)
	}
	known = append(known, pathsOf(t.past.earlier, kindLook, kindPick, kindWrite)...)
	if len(t.past.earlier) > 0 || len(t.task.Files) > 0 {
		return t.read(say(""), kindLook, append(known, t.Project.Named(t.past.problem)...)), nil
	}
	files, err := t.Project.Files(ctx)
	if err != nil {
		return workers.Response{}, err
	}
	named := words(t.request())
	private := slices.DeleteFunc(slices.Clone(files), func(path string) bool { return !slices.Contains(named, path) || !t.Project.Private(path) })
	if whole, ok := t.wholeProject(files); ok && len(private) == 0 {
		return t.read(say(""), kindLook, append(whole, known...)), nil
	}
	return t.choose(ctx, t.nearest(files), private, known)
}

// choose asks which of the project's files to read, besides those that are known to be needed.
// The private ones are those that the task names, perhaps only to rule them out. They are read if the model asks.
func (t *turn) choose(ctx context.Context, nearest, private, known []string) (workers.Response, error) {
	candidates := slices.Concat(nearest, private)
	if len(candidates) == 0 {
		return t.read(say(""), kindLook, known), nil
	}
	reply, err := t.ask(ctx, question{
		system:    prompt("choose.md"),
		text:      "Files:\n" + strings.Join(candidates, "\n") + "\n\nTask:\n" + t.request(),
		schema:    object(map[string]any{"files": listOf(candidates, maxChosen)}),
		maxTokens: maxChoiceTokens,
	})
	if err != nil {
		return reply, err
	}
	var choice struct{ Files []string }
	decode(reply.Message.Text, &choice)
	chosen := slices.Concat(known, among(choice.Files, candidates))
	if len(chosen) == 0 {
		chosen = nearest[:min(1, len(nearest))]
	}
	return t.read(reply, kindLook, chosen), nil
}

// read adds to reply a call for each file. With no file, it reads the project's folder, so that the step is on record.
func (t *turn) read(reply workers.Response, k kind, paths []string) workers.Response {
	paths = addNew(nil, paths...)
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var calls []workers.Call
	for _, path := range paths {
		calls = append(calls, call("read", map[string]any{"path": path, "plain": true, "within": t.room()}))
	}
	return t.with(reply, k, calls)
}

// wholeProject returns the files that may be shown unasked, if together they are small.
func (t *turn) wholeProject(files []string) (public []string, small bool) {
	total := 0
	for _, path := range files {
		size, ok := t.Project.Size(path)
		if !ok {
			continue
		}
		total += len(path) + size
		if total > maxWholeBytes {
			return nil, false
		}
		public = append(public, path)
	}
	return public, true
}

// nearest returns the files that may be shown unasked, and whose paths have most in common with the task.
func (t *turn) nearest(files []string) []string {
	entries := make([]catalog.Entry, len(files))
	for i, path := range files {
		entries[i].Name = path
	}
	var ranked []string
	for _, entry := range catalog.Rank(entries, t.request()) {
		if len(ranked) == maxCandidates {
			break
		}
		if _, ok := t.Project.Size(entry.Name); ok {
			ranked = append(ranked, entry.Name)
		}
	}
	return ranked
}

// among returns the different paths that are allowed.
func among(paths, allowed []string) []string {
	return slices.DeleteFunc(addNew(nil, paths...), func(path string) bool { return !slices.Contains(allowed, path) })
}

func object(properties map[string]any) map[string]any {
	required := slices.Sorted(maps.Keys(properties))
	return map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func oneOf(values []string) map[string]any {
	return map[string]any{"type": "string", "enum": values}
}

func listOf(values []string, most int) map[string]any {
	return map[string]any{"type": "array", "items": oneOf(values), "minItems": 1, "maxItems": most}
}
