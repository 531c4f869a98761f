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

// windowOf returns the tokens that a model can hold.
func windowOf(ctx context.Context, model workers.Model) int {
	if windowed, ok := model.(workers.Windowed); ok {
		return cmp.Or(windowed.Window(ctx), assumedWindow)
	}
	return assumedWindow
}

// fileRoom returns the bytes of files that an opening may hold.
func fileRoom(ctx context.Context, model workers.Model) int {
	return windowOf(ctx, model) / fileShare * bytesPerToken
}

// Hiding is a [Toolset] that keeps some files from its agent.
type Hiding interface {
	// Hides reports whether path is, or leads to, such a file.
	Hides(path string) bool
}

// Instructing is a [Toolset] that adds a project's instructions for a file to the first result about it.
type Instructing interface {
	// InstructionsFor hands out those for path at once.
	InstructionsFor(path string) string
	// ForgetInstructions lets all be handed out again, to a new conversation.
	ForgetInstructions()
}

// showAssigned returns what the opening of an item holds of its files.
func (j *job) showAssigned(ctx context.Context) string {
	if j.agent.guided || j.assignment.Show == nil || len(j.assignment.Files) == 0 {
		return ""
	}
	if hiding, ok := j.agent.tools.(Hiding); ok && slices.ContainsFunc(j.assignment.Files, hiding.Hides) {
		var wanted []fileRange
		for _, path := range j.assignment.Files {
			wanted = append(wanted, fileRange{path: path})
		}
		return j.attach(ctx, wanted) // the read tool says why a file is not shown
	}
	room := fileRoom(ctx, j.agent.model)
	shown := j.assignment.Show(j.slot.Dir(), room)
	if instructing, ok := j.agent.tools.(Instructing); ok {
		for _, path := range j.assignment.Files {
			if len(shown) < 2*room { // the rest come with the agent's own calls
				shown = joinParagraphs(shown, text.Excerpt(instructing.InstructionsFor(path), room))
			}
		}
	}
	return shown
}

// wantedFiles returns what to attach: the user's @ files, the task's files, those that an earlier
// rung changed, and, for a new conversation, those that the task's words name.
func (j *job) wantedFiles(ctx context.Context, fresh bool) []fileRange {
	a := j.agent
	wanted := j.mentionedFiles(ctx)
	if j.assignment == nil { // its prompt holds them
		for _, entry := range j.files {
			r := parseFileRange(entry)
			if r.path != "" && !slices.Contains(wanted, r) {
				wanted = append(wanted, r)
			}
		}
	}
	paths := j.task().escalation.writtenFiles()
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
func (j *job) attach(ctx context.Context, wanted []fileRange) string {
	if len(wanted) == 0 {
		return ""
	}
	a := j.agent
	room := windowOf(ctx, a.model) / fileShare // in tokens
	var shown, omitted, reasons []string
	for i, r := range wanted {
		result := readRange(ctx, a.tool("read"), fmt.Sprint("attach_", i), r, room*bytesPerToken)
		tokens := workers.Message{Text: result.Text}.Tokens()
		if result.Fault == "" && tokens > room {
			// Its instructions are handed out only once, so they stay.
			instructions := text.Excerpt(result.Instructions, fileRoom(ctx, a.model))
			shown = append(shown, instructions)
			room -= len(instructions) / bytesPerToken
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

// readRange reads all of r in at most room bytes, or returns a fault. read is nil for an agent without that tool.
func readRange(ctx context.Context, read workers.Tool, id string, r fileRange, room int) workers.Result {
	if read == nil {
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
	result, err := read.Run(ctx, workers.Call{ID: id, Name: "read", Args: encoded})
	if err != nil {
		return workers.Faultf("io", "%v", err)
	}
	return result
}
