package acpview

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools/patch"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// maxLocations keeps a patch of a whole project from filling the editor's list.
const maxLocations = 100

// showCall shows the calls of muster's own tools, and those of outside agents, which have the same events.
func (v *View) showCall(e orchestrator.Event) {
	switch {
	case e.Type == orchestrator.EventCall && e.Call.Name != "task" && e.Call.Name != "todo" && e.Call.Name != "ask": // these have events of their own
		v.beginCall(e.Agent, e.Call)
	case e.Type == orchestrator.EventMessage && e.Message.Role == workers.RoleTool:
		v.endCall(e.Agent, e.Message)
	}
}

func (v *View) beginCall(agent string, tool *workers.Call) {
	c := &call{agent: agent, key: key{ofTool, tool.ID}}
	var locations []acp.ToolCallLocation
	room := maxDiffs
	for _, t := range touches(tool) {
		rel, ok := v.inProject(t.path)
		if !ok {
			continue
		}
		path := filepath.Join(v.dir, rel)
		if len(locations) < maxLocations && (locations == nil || locations[len(locations)-1].Path != path) {
			locations = append(locations, acp.ToolCallLocation{Path: path, Line: t.line})
		}
		c.private = c.private || v.private.Has(filepath.ToSlash(rel), false)
		if t.after == nil {
			continue
		}
		if tool.Name == "write" {
			t.before = v.usersText(rel)
			c.asNew = t.before == nil
		}
		room -= len(path) + len(*t.after) + len(*cmp.Or(t.before, new("")))
		diff := acp.ToolDiffContent(path, *t.after)
		diff.Diff.OldText = t.before
		c.diffs = append(c.diffs, diff)
	}
	if room < 0 {
		c.diffs = quoted("The diff is too large to show here.")
	}
	title := ui.Join(" ", inline(strings.ReplaceAll(tool.Name, "_", " ")), inline(ui.CallDetail(tool.Args)))
	v.begin(c, titleFor(agent, title), kindOf(tool.Name), locations)
}

// usersText returns what a file of the project holds, or nil if that cannot be shown. Events lack the text that a
// write replaces, and in a stored run the file has changed since.
func (v *View) usersText(rel string) *string {
	if v.replaying {
		return nil
	}
	path := filepath.Join(v.dir, rel)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxDiffs {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil || !utf8.Valid(data) {
		return nil
	}
	return new(strings.ReplaceAll(string(data), "\r\n", "\n")) // a write keeps the file's line ends
}

func (v *View) endCall(agent string, m *workers.Message) {
	c := v.find(agent, key{ofTool, m.CallID})
	switch {
	case c == nil:
		// The call was refused before it ran, or is not shown. A failed worker's report has a fault too, but no such prefix.
		// An interrupted call has been shown as unfinished.
		if problem, ok := strings.CutPrefix(m.Text, "Error: "); ok && m.Fault != "" && m.Fault != "interrupted" {
			v.report(titleFor(agent, refusalTitle(m.Fault)), false, problem)
		}
	case m.Fault != "":
		v.end(c, false, quoted(m.Text))
	case c.private:
		v.end(c, true, quoted("The file is private, so it is not shown."))
	case c.asNew && !strings.HasPrefix(m.Text, "Created "):
		v.end(c, true, quoted(m.Text))
	default:
		v.end(c, true, append(c.diffs, quoted(m.Text)...))
	}
}

// refusalTitle is for the user. The refusal's own words are addressed to the model.
func refusalTitle(fault string) string {
	switch fault {
	case "task":
		return "a task was refused"
	case "todo":
		return "a change to the plan was refused"
	}
	return "a call was not run"
}

// titleFor says whose call it is, since the protocol has no calls within calls.
func titleFor(agent, title string) string {
	if agent == orchestrator.TopAgent || agent == "" {
		return title
	}
	return inline(agent) + ": " + title
}

func kindOf(tool string) acp.ToolKind {
	switch tool {
	case "read", "skill":
		return acp.ToolKindRead
	case "edit", "write", "apply_patch":
		return acp.ToolKindEdit
	case "grep", "glob":
		return acp.ToolKindSearch
	case "bash":
		return acp.ToolKindExecute
	case "web_fetch":
		return acp.ToolKindFetch
	case "delete", "move", "think": // only outside agents have these
		return acp.ToolKind(tool)
	}
	return acp.ToolKindOther
}

// inSlot matches a path in a slot as package isolated lays it out, and gives the name of the repository's folder and the path from there.
var inSlot = text.Regexp(`/slots/\d+/tree/([^/]+)(.*)`)

// inProject returns a path from the project's folder, unless it leads elsewhere. A slot stands for the project.
func (v *View) inProject(path string) (rel string, ok bool) {
	if !filepath.IsAbs(path) { // an empty path is not local
		return filepath.Clean(path), filepath.IsLocal(path)
	}
	if m := inSlot().FindStringSubmatch(filepath.ToSlash(path)); m != nil {
		for top := v.dir; top != filepath.Dir(top); top = filepath.Dir(top) {
			if filepath.Base(top) == m[1] {
				path = filepath.Join(top, m[2])
				break
			}
		}
	}
	rel, err := filepath.Rel(v.dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

// A touch is a place that a call names. If after is set, the call puts that there, in place of any text before.
type touch struct {
	path          string
	line          *int64
	before, after *string
}

type replacement struct {
	Old *string `json:"old_string"`
	New *string `json:"new_string"`
}

// touches reads the arguments of a call.
func touches(tool *workers.Call) []touch {
	var in struct {
		replacement
		Edits                                       []replacement
		Path, Content, Patch, Input, PatchText, Cwd string
		Offset                                      int32
	}
	_ = json.Unmarshal(tool.Args, &in) // the tool reports bad arguments
	switch tool.Name {
	case "read":
		return []touch{{path: in.Path, line: new(int64(max(in.Offset, 1)))}}
	case "grep", "glob", "delete", "move":
		return []touch{{path: in.Path}}
	case "write":
		return []touch{{path: in.Path, after: &in.Content}}
	case "edit":
		all := []touch{{path: in.Path, before: in.Old, after: in.New}}
		for _, edit := range in.Edits {
			all = append(all, touch{path: in.Path, before: edit.Old, after: edit.New})
		}
		return all
	case "apply_patch":
		return patchTouches(cmp.Or(in.Patch, in.Input, in.PatchText), in.Cwd)
	}
	return nil
}

func patchTouches(source, cwd string) (all []touch) {
	sections, _ := patch.Parse(source) // the tool reports a bad patch
	add := func(t touch) {
		if !filepath.IsAbs(t.path) {
			t.path = filepath.Join(cwd, t.path)
		}
		all = append(all, t)
	}
	for _, s := range sections {
		add(touch{path: s.Path})
		if s.Kind == patch.Add {
			add(touch{path: s.Path, after: &s.Content})
		}
		if s.MoveTo != "" {
			add(touch{path: s.MoveTo})
		}
		for _, chunk := range s.Chunks {
			add(touch{path: cmp.Or(s.MoveTo, s.Path), before: joinLines(chunk.Old), after: joinLines(chunk.New)})
		}
	}
	return all
}

func joinLines(lines []string) *string {
	if len(lines) == 0 {
		return new("")
	}
	return new(strings.Join(lines, "\n") + "\n")
}

// locate returns the places of those paths that are in the project.
func (v *View) locate(paths []string) []acp.ToolCallLocation {
	locations := []acp.ToolCallLocation{}
	for _, path := range paths[:min(len(paths), maxLocations)] {
		if rel, ok := v.inProject(path); ok {
			locations = append(locations, acp.ToolCallLocation{Path: filepath.Join(v.dir, rel)})
		}
	}
	return locations
}
