package agenttypes

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/text"
)

// Problem is something that [Import] found wrong with a file or folder.
type Problem struct {
	Path, Message string
	// Skipped says that an agent could not be loaded.
	Skipped bool
	// Mistake says that it was loaded without a key that seems to be misspelt.
	Mistake bool
}

// Folder is a place where Markdown agents may lie.
type Folder struct {
	Path string
	// Native marks muster's own folder, in which more unknown keys are taken for typing mistakes, and planner.md tunes the planner.
	Native bool
}

// Import reads the Markdown agents below folders, written for muster, Claude Code, opencode or
// Copilot, and returns definitions for [Resolve] by name. The first folder that has a name wins.
//
// No file makes it fail: whatever it skips or guesses is a Problem, as is each of a type's Warnings.
// A folder that does not exist is no problem. A limit on tools that muster cannot read or enforce
// costs the type those tools.
func Import(folders []Folder) (map[string]Type, []Problem) {
	types := map[string]Type{}
	var problems []Problem
	seen := map[string]bool{}
	for _, folder := range folders {
		files, faults := findAgents(folder, seen)
		problems = append(problems, faults...)
		loadAll(files)
		separateNames(files)
		for _, f := range files {
			if nearer, taken := types[f.name]; taken && f.problem == nil {
				f.problem = &Problem{Path: f.path, Message: fmt.Sprintf("the agent type %q is shadowed by %s", f.name, nearer.Source)}
			}
			if f.problem != nil {
				problems = append(problems, *f.problem)
				continue
			}
			types[f.name] = f.finished()
			for _, warning := range f.t.Warnings {
				problems = append(problems, Problem{Path: f.path, Message: warning, Mistake: slices.Contains(f.mistakes, warning)})
			}
		}
	}
	followAliases(types)
	return types, problems
}

func loadAll(files []*agentFile) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range files {
		group.Go(func() error {
			f.load()
			return nil
		})
	}
	_ = group.Wait() // load reports through its file
}

// isBuiltinName reports whether muster ships a type of that name.
func isBuiltinName(name string) bool {
	return slices.Contains([]string{"planner", "explore", "plan", "code"}, name)
}

// maxSlugLength leaves room in a name for the number that tells it from another.
const maxSlugLength = maxNameLength - 8

var notInName = text.Regexp(`[^\pL\pN_.]+`)

// nameFrom returns s if it is a valid name, or else a slug of it, which may be empty.
func nameFrom(s string) string {
	if validName(s) && !isBuiltinName(strings.ToLower(s)) {
		return s
	}
	slug := []rune(strings.TrimLeft(notInName().ReplaceAllString(strings.ToLower(s), "-"), "-_."))
	return strings.TrimRight(string(slug[:min(len(slug), maxSlugLength)]), "-_.")
}

func (f *agentFile) chooseName() {
	label := f.doc.Text("name")
	f.name = label
	if !validName(label) || label != strings.ToLower(label) {
		f.name = cmp.Or(nameFrom(f.stem), nameFrom(label), "agent")
	}
	if f.name == "planner" && !f.native {
		f.name = "planner-imported"
		f.warn("planner is the agent that leads a run, so this one is named %s; to tune the planner, put the file in .agents/agents", f.name)
	} else if isBuiltinName(f.name) && !f.native {
		f.warn("it changes the built-in type %s; rename it if that is not meant", f.name)
	}
}

// separateNames renames the files of one folder that repeat a name. The file that is called
// after the name keeps it, or else the first.
func separateNames(files []*agentFile) {
	owners := map[string]*agentFile{}
	files = slices.DeleteFunc(slices.Clone(files), func(f *agentFile) bool { return f.problem != nil })
	for _, f := range files {
		if owner := owners[f.name]; owner == nil || owner.stem != f.name && f.stem == f.name {
			owners[f.name] = f
		}
	}
	for _, f := range files {
		owner := owners[f.name]
		if owner == f {
			continue
		}
		name := cmp.Or(nameFrom(f.stem), f.name)
		base := nameFrom(name + " ") // the space forces a slug, which has room for the number
		for n := 2; owners[name] != nil || isBuiltinName(name); n++ {
			name = base + "-" + strconv.Itoa(n)
		}
		f.warn("%s has the name %q too, so this one is named %s", owner.path, f.name, name)
		f.name = name
		owners[name] = f
	}
}

// finished returns the type once its name is final.
func (f *agentFile) finished() Type {
	for _, alias := range []string{f.doc.Text("name"), f.stem} {
		if alias != "" && alias != f.name && !slices.Contains(f.t.Aliases, alias) && !strings.EqualFold(alias, "planner") {
			f.t.Aliases = append(f.t.Aliases, alias)
		}
	}
	return f.t
}

// followAliases rewrites delegates that are given by label, as Copilot's are.
func followAliases(types map[string]Type) {
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		for _, alias := range types[name].Aliases {
			names[alias] = cmp.Or(names[alias], name)
		}
	}
	for _, t := range types {
		for i, delegate := range t.Delegates {
			if _, exists := types[delegate]; !exists && !isBuiltinName(delegate) {
				t.Delegates[i] = cmp.Or(names[delegate], delegate)
			}
		}
	}
}

func (f *agentFile) warn(format string, args ...any) {
	f.t.Warnings = appendNew(f.t.Warnings, fmt.Sprintf(format, args...))
}

func (f *agentFile) skip(format string, args ...any) {
	f.problem = &Problem{Path: f.path, Message: fmt.Sprintf(format, args...), Skipped: true}
}

// appendNew appends the items that list lacks.
func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
