// Package tools holds the built-in tools of an agent: read, write, edit, apply_patch, glob, grep and bash.
//
// The file tools reach only the project and a few read-only places, through [os.Root].
// Every answer is bounded, and every failure says what to try next.
package tools

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/workers"
)

const (
	// maxReadBytes holds most source files whole, at about 8,000 tokens.
	maxReadBytes = 30_000
	// maxListBytes bounds listings and matches: past it, a narrower question serves better.
	maxListBytes = 11_000
	// maxEditBytes bounds the files that are held in memory. No file that people write comes near.
	maxEditBytes = 10 << 20
)

// Config says where one agent works. Only Root is required.
type Config struct {
	// Root returns the folder that holds the project for this agent. It may move between calls.
	Root func() string
	// Project is the user's own path to the project. An absolute path under it,
	// or under Root, means the same file under Root.
	Project string
	// ReadOnly, if set, lists absolute folders and files that read, glob and grep may also reach.
	// They need not exist. One inside Project serves only the paths that Root lacks.
	ReadOnly func() []string
	// Hidden, if set, reports whether the file or folder at a slash path from the project is private.
	Hidden func(rel string, isDir bool) bool
	// MayCreate, if set, reports whether the agent may make a file at such a path, where there is none.
	MayCreate func(rel string) bool
	// Walker lists the project's files.
	Walker walk.Walker
	// Redact, if set, hides secrets in a file's text before a line is cut: half of one could not be recognized.
	Redact func(string) string
	// SpillDir is where bash saves long output. It belongs in ReadOnly.
	SpillDir string
	// Ledger, if set, is a file that keeps what the agent has read, so that a resumed agent
	// does not overwrite what it has not seen.
	Ledger string
	// Conversation, if set, returns the agent's messages. A file is replaced only if they show all of it.
	Conversation func() []workers.Message
	// Granted, if set, reports whether the agent has the powers of write, edit or bash. A patch does only what those could.
	Granted func(tool string) bool
	// Prepare, if set, gives a command its environment and sandbox.
	Prepare func(*proc.Command)
	// Interpreters, if set, spares the syntax check a version manager's shim. The agents of a run share it.
	Interpreters *Interpreters
	// Hint, if set, is told when the sandbox is the likely reason for a command's failure. The agent is told too.
	Hint func(hint string)
	// BeforeWrite is called before a file tool changes a file, with its slash path from
	// the root and links resolved. An error refuses the call with its text.
	BeforeWrite func(rel string) error
	// Approve is called before bash runs a command. An error refuses the call with its text.
	Approve func(ctx context.Context, command string) error
	// BeforeCommand is called once a command may run. What it returns comes before the command's output.
	BeforeCommand func(ctx context.Context) (note string, err error)
	// Advise, if set, returns what to tell the agent about a command that failed, in place of any hint, or "".
	Advise func(command string) string
	// Touched is called after a call that names a path in the project, with that slash path
	// from the root. What it returns is added to the result.
	Touched func(rel string) string
}

// Set is the tools of one agent, with what that agent has read and the processes it has
// started. It is safe for concurrent use, and must be closed.
type Set struct {
	config Config
	seen   ledger
	procs  proc.Group
}

// New returns the tools of one agent. It is cheap, and touches no file.
func New(config Config) *Set {
	if config.Hidden == nil {
		config.Hidden = func(string, bool) bool { return false }
	}
	if config.Redact == nil {
		config.Redact = func(s string) string { return s }
	}
	config.Walker = config.Walker.WithTracked()
	return &Set{config: config, seen: ledger{file: config.Ledger}}
}

// Tool returns the tool with the given name, if there is one.
func (s *Set) Tool(name string) (workers.Tool, bool) {
	for _, t := range definitions() {
		if t.spec.Name == name {
			t.set = s
			return t, true
		}
	}
	return nil, false
}

// Close ends every process that the agent started, and removes what a killed write left. The Set stays usable.
func (s *Set) Close() error {
	err := s.procs.Close()
	for _, name := range s.seen.leftovers() {
		if v, openErr := newView(s); openErr == nil {
			_ = v.project.root.Remove(name) // it may never have been made
			v.close()
		}
		s.seen.forget(name)
	}
	return err
}

// A tool is one of the built-in ones. All agents share all of it but the set.
type tool struct {
	spec workers.ToolSpec
	run  func(context.Context, *view, workers.Call) (workers.Result, error)
	set  *Set
}

// definitions returns the tools. Their descriptions are short because every request carries them.
var definitions = sync.OnceValue(func() []tool {
	write := define("write", workers.Serial, (*view).write,
		"Create a file, or replace all of its content. To change part of a file, use edit.")
	write.spec.Repeatable = true
	patch := define(ApplyPatch, workers.Serial, (*view).applyPatch,
		"Change files, all or none: *** Begin Patch, then *** Add, Update or Delete File: PATH with @@ and +/- lines, then *** End Patch.")
	patch.spec.Schema = workers.NewArgs[patchText]().Schema()
	return []tool{
		define("read", workers.Concurrent, (*view).read,
			"Read a file with line numbers, image, PDF or folder."),
		write,
		define("edit", workers.Serial, (*view).edit,
			"Replace old_string with new_string in a file. old_string must occur once, unless replace_all is true. Give several as edits: all or none."),
		patch,
		define("glob", workers.Concurrent, (*view).glob,
			"Find files by name."),
		define("grep", workers.Concurrent, (*view).grep,
			"Search inside files. Returns path:line:text."),
		define("bash", workers.Serial, (*view).bash,
			"Run a shell command, with no input. Each call starts in the project root."),
	}
})

func define[In any](name string, order workers.Order, run func(*view, context.Context, In) (string, error), description string) tool {
	args := workers.NewArgs[In]()
	return tool{
		spec: workers.ToolSpec{Name: name, Description: description, Schema: args.Schema(), Order: order},
		run: func(ctx context.Context, v *view, call workers.Call) (workers.Result, error) {
			in, bad := args.Decode(call)
			if bad != nil {
				return *bad, nil
			}
			answer, err := run(v, ctx, in)
			return workers.Result{Text: answer, Media: v.media, Changed: v.changed}, err
		},
	}
}

func (t tool) Spec() workers.ToolSpec { return t.spec }

func (t tool) Run(ctx context.Context, call workers.Call) (workers.Result, error) {
	if err := ctx.Err(); err != nil {
		return workers.Result{}, err
	}
	v, err := newView(t.set)
	if err != nil {
		return workers.Result{}, err
	}
	defer v.close()
	v.call = call.ID
	result, err := t.run(ctx, v, call)
	if err != nil && ctx.Err() != nil {
		return workers.Result{}, ctx.Err()
	}
	if f, ok := errors.AsType[*fault](err); ok {
		result = workers.Faultf(f.kind, "%s", f.text)
	} else if err != nil {
		return result, err
	}
	if more := v.instructionsFor(v.touched); more != "" {
		result.Text += "\n\n" + more
	}
	result.Instructions = strings.Join(v.instructions, "\n\n")
	return result, nil
}
