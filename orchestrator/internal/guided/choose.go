package guided

import (
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/workers"
)

const (
	// A project of this size is shown whole. A wrong choice among its files would cost more than they do.
	maxWholeFiles = 8
	maxWholeBytes = 4000
	// maxCandidates is as long a list as a small model still reads with care.
	maxCandidates = 60
	maxChosen     = 4
	// maxChoiceTokens holds a few long paths.
	maxChoiceTokens = 200
)

// choose begins a round by reading the files that it needs. It asks the model only where they are not plain to see.
func (t *turn) choose(ctx context.Context) (workers.Response, error) {
	named := t.Project.Named(t.task.Opening)
	if t.past.problem != "" && len(t.past.paths) > 0 {
		return t.read(say(""), t.past.paths, t.Project.Named(t.past.problem)), nil
	}
	files, err := t.Project.Files(ctx)
	if err != nil {
		return workers.Response{}, err
	}
	files = slices.DeleteFunc(files, isHidden)
	if t.isSmall(files) {
		return t.read(say(""), files, t.task.Files), nil
	}
	if len(t.task.Files) > 0 {
		return t.read(say(""), named, t.task.Files), nil
	}

	candidates := rankFiles(files, t.task.Opening)
	reply, err := t.ask(ctx, question{
		prompt:    "choose.md",
		text:      "Files:\n" + strings.Join(candidates, "\n") + "\n\nTask:\n" + t.task.Opening,
		schema:    object(map[string]any{"files": listOf(candidates)}),
		maxTokens: maxChoiceTokens,
	})
	if err != nil {
		return reply, err
	}
	var choice struct{ Files []string }
	decode(reply.Message.Text, &choice)
	chosen := addPaths(named, among(choice.Files, candidates)...)
	if len(chosen) == 0 {
		chosen = candidates[:1]
	}
	return t.read(reply, chosen), nil
}

// read adds to reply a call for each file. With no file, it reads the project's folder, so that the step is on record.
func (t *turn) read(reply workers.Response, lists ...[]string) workers.Response {
	paths := addPaths(nil, slices.Concat(lists...)...)
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var calls []workers.Call
	for _, path := range paths {
		calls = append(calls, call("read", map[string]any{"path": path, "plain": true, "within": t.room()}))
	}
	return t.with(reply, calls)
}

func (t *turn) isSmall(files []string) bool {
	if len(files) > maxWholeFiles {
		return false
	}
	total := 0
	for _, path := range files {
		size, ok := t.Project.Size(path)
		if !ok {
			return false
		}
		total += size
	}
	return total <= maxWholeBytes
}

func isHidden(path string) bool { return strings.Contains("/"+path, "/.") }

// rankFiles returns the files whose paths have most in common with the task.
func rankFiles(files []string, task string) []string {
	entries := make([]catalog.Entry, len(files))
	for i, path := range files {
		entries[i].Name = path
	}
	var ranked []string
	for _, entry := range catalog.Rank(entries, task)[:min(len(files), maxCandidates)] {
		ranked = append(ranked, entry.Name)
	}
	return ranked
}

// among returns the first few different paths that are allowed.
func among(paths, allowed []string) []string {
	paths = slices.DeleteFunc(addPaths(nil, paths...), func(path string) bool { return !slices.Contains(allowed, path) })
	return paths[:min(len(paths), maxChosen)]
}

func object(properties map[string]any) map[string]any {
	var required []string
	for name := range properties {
		required = append(required, name)
	}
	slices.Sort(required)
	return map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func oneOf(values []string) map[string]any {
	return map[string]any{"type": "string", "enum": values}
}

func listOf(values []string) map[string]any {
	return map[string]any{"type": "array", "items": oneOf(values), "minItems": 1, "maxItems": maxChosen}
}
