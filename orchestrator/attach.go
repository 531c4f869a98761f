package orchestrator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	// assumedWindow stands in for one that the server does not tell. Few models have less.
	assumedWindow = 32_000
	// bytesPerToken is low enough for source code with line numbers.
	bytesPerToken = 3
	// Attached files may take one part in this many of a window, which leaves room for the work.
	fileShare = 4
	// maxFaultBytes is enough of a failed read to say why it failed.
	maxFaultBytes = 200
)

// A fileRange is an entry of a task's files. A zero line leaves that end open.
type fileRange struct {
	path     string
	from, to int
}

var lineRange = regexp.MustCompile(`^(.+):(\d{1,9})(?:-(\d{0,9}))?$`)

// parseFileRange reads PATH, PATH:LINE, PATH:FROM- or PATH:FROM-TO. One line means all from it on.
func parseFileRange(entry string) fileRange {
	entry = strings.TrimSpace(entry)
	match := lineRange.FindStringSubmatch(entry)
	if match == nil {
		return fileRange{path: entry}
	}
	from, _ := strconv.Atoi(match[2])
	to, _ := strconv.Atoi(match[3]) // 0 if it is left out
	if to != 0 && to < from {
		from, to = to, from
	}
	return fileRange{path: match[1], from: max(from, 1), to: to}
}

func pathsOf(entries []string) []string {
	var paths []string
	for _, entry := range entries {
		paths = append(paths, parseFileRange(entry).path)
	}
	return paths
}

// window returns the tokens that the agent's model can hold.
func (a *agent) window(ctx context.Context) int {
	if model, ok := a.model.(workers.Windowed); ok {
		return cmp.Or(model.Window(ctx), assumedWindow)
	}
	return assumedWindow
}

// fileRoom returns the bytes of files that an opening may hold.
func (a *agent) fileRoom(ctx context.Context) int {
	return a.window(ctx) / fileShare * bytesPerToken
}

func (a *agent) showAssigned(ctx context.Context, task *Assignment) string {
	if a.guided || task.Show == nil || len(task.Files) == 0 {
		return ""
	}
	return task.Show(a.slot.Dir(), a.fileRoom(ctx))
}

// wantedFiles returns what to attach: the task's files, those that an earlier
// rung changed, and, for a new conversation, those that the task's words name.
func (a *agent) wantedFiles(j *job, fresh bool) []fileRange {
	var wanted []fileRange
	if j.assignment == nil { // its prompt holds them
		for _, entry := range j.files {
			r := parseFileRange(entry)
			if r.path != "" && !slices.Contains(wanted, r) {
				wanted = append(wanted, r)
			}
		}
	}
	paths := j.inheritedFiles()
	naming, ok := a.tools.(Naming)
	if ok && fresh && j.assignment == nil && a.typ.ReadNamed != nil && *a.typ.ReadNamed {
		paths = append(paths, naming.Named(j.prompt)...)
	}
	for _, path := range paths {
		if !slices.ContainsFunc(wanted, func(r fileRange) bool { return r.path == path }) {
			wanted = append(wanted, fileRange{path: path})
		}
	}
	return wanted
}

// attach returns the files as far as the window affords, and names the others. That saves requests,
// and keeps a weak model from guessing. It uses the agent's own tool, so hooks have their say.
func (a *agent) attach(ctx context.Context, wanted []fileRange) string {
	if len(wanted) == 0 {
		return ""
	}
	room := a.window(ctx) / fileShare // in tokens
	var shown, omitted, reasons []string
	for i, r := range wanted {
		result := a.readRange(ctx, fmt.Sprint("attach_", i), r, room*bytesPerToken)
		tokens := workers.Message{Text: result.Text}.Tokens()
		if result.Fault == "" && tokens > room {
			result = workers.Faultf("too_large", "there is no room left for it.")
		}
		if result.Fault != "" {
			reason := text.Clip(text.OneLine(strings.TrimPrefix(result.Text, "Error: ")), maxFaultBytes)
			omitted = append(omitted, r.path)
			reasons = append(reasons, fmt.Sprintf("- %s: %s", r.path, reason))
			continue
		}
		// Headed as the argument, since a small model then copies the path and invents no other.
		shown = append(shown, fmt.Sprintf("{\"path\": %q}\n%s", r.path, result.Text))
		room -= tokens
	}
	if len(omitted) > 0 {
		a.run.notify(a.id, fmt.Sprintf("%s starts without %s, which could not be attached to its task", a.id, text.List(omitted)))
		shown = append(shown, "These are not attached. Read what you need of them:\n"+strings.Join(reasons, "\n"))
	}
	return joinParagraphs(shown...)
}

// readRange reads all of r in at most room bytes, or returns a fault.
func (a *agent) readRange(ctx context.Context, id string, r fileRange, room int) workers.Result {
	read := slices.IndexFunc(a.worker.Tools, func(t workers.Tool) bool { return t.Spec().Name == "read" })
	if read < 0 {
		return workers.Faultf("unknown_tool", "your type cannot read files.")
	}
	args := map[string]any{"path": r.path, "within": max(room, 1)}
	if r.from > 0 {
		args["offset"] = r.from
	}
	if r.to > 0 {
		args["limit"] = r.to - r.from + 1
	}
	encoded, _ := json.Marshal(args) // strings and numbers
	result, err := a.worker.Tools[read].Run(ctx, workers.Call{ID: id, Name: "read", Args: encoded})
	if err != nil {
		return workers.Faultf("io", "%v", err)
	}
	return result
}
