package tools

import (
	"cmp"
	"encoding/json"
	"strings"
	"sync"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools/patch"
	"github.com/muster/muster/workers"
)

// patchCommand matches a command that gives apply_patch a here-document, perhaps after a cd.
var patchCommand = text.Regexp(`(?s)^\s*(?:cd\s+(?:'([^']+)'|"([^"$]+)"|([^\s'"$~;&|]+))\s*&&\s*)?apply_?patch\s*(<<.*)`)

// PatchInCommand returns the call of apply_patch that a call of bash stands for, if it is one.
// Models that were trained on Codex expect such a program.
func PatchInCommand(call workers.Call) (workers.Call, bool) {
	var in struct{ Command, Cwd, Workdir string }
	_ = json.Unmarshal(call.Args, &in) // bash reports bad arguments
	m := patchCommand().FindStringSubmatch(in.Command)
	if m == nil {
		return call, false
	}
	dir := cmp.Or(in.Cwd, in.Workdir)
	dir = cmp.Or(inFolder(dir, m[1]+m[2]+m[3]), dir)
	return callOf(call, ApplyPatch, patchArgs{Patch: m[4], Cwd: dir}), true
}

// These are made once, since each derives a schema by reflection.
var (
	editDecoder  = sync.OnceValue(workers.NewArgs[editsArgs])
	patchDecoder = sync.OnceValue(workers.NewArgs[patchArgs])
)

// Equivalents returns what a call amounts to in plain calls of write and edit, one for each file, for hooks to judge.
// An edit's old_string and new_string then hold those of all its edits. Any other call stands for itself.
func Equivalents(call workers.Call) []workers.Call {
	switch call.Name {
	case "edit":
		in, bad := editDecoder().Decode(call)
		if bad != nil || len(in.Edits) == 0 {
			break
		}
		if edits, err := in.list(); err == nil {
			return []workers.Call{editCall(call, in.Path, edits)}
		}
	case ApplyPatch:
		in, _ := patchDecoder().Decode(call) // the tool refuses what cannot be read
		if sections, err := in.sections(); err == nil {
			return sectionCalls(call, sections)
		}
	}
	return []workers.Call{call}
}

func sectionCalls(call workers.Call, sections []patch.Section) []workers.Call {
	var calls []workers.Call
	write := func(path, content string, remove bool) {
		calls = append(calls, callOf(call, "write", writeArgs{Path: path, Content: content, Remove: remove}))
	}
	for _, s := range sections {
		var edits []editArgs
		for _, chunk := range s.Chunks {
			edits = append(edits, editArgs{Old: strings.Join(chunk.Old, "\n"), New: strings.Join(chunk.New, "\n")})
		}
		if len(edits) > 0 {
			calls = append(calls, editCall(call, s.Path, edits))
		}
		if s.Kind != patch.Update {
			write(s.Path, s.Content, s.Kind == patch.Delete)
		}
		if s.MoveTo != "" {
			write(s.Path, "", true)
			write(s.MoveTo, "", false)
		}
	}
	return calls
}

func editCall(call workers.Call, path string, edits []editArgs) workers.Call {
	in := editsArgs{Path: path}
	var before, after []string
	for _, e := range edits {
		before = append(before, e.Old)
		after = append(after, e.New)
		in.Edits = append(in.Edits, replacement{Old: &e.Old, New: &e.New, ReplaceAll: e.ReplaceAll})
	}
	in.Old = new(strings.Join(before, "\n"))
	in.New = new(strings.Join(after, "\n"))
	return callOf(call, "edit", in)
}

// callOf returns call with another tool and other arguments.
func callOf(call workers.Call, name string, args any) workers.Call {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(args) // strings and flags
	return workers.Call{ID: call.ID, Name: name, Args: json.RawMessage(b.String())}
}
