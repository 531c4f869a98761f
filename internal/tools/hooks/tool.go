package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/tools"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Wrap returns the tool with the hooks that apply to it.
func (r *Runner) Wrap(seat orchestrator.Seat, tool workers.Tool) workers.Tool {
	names := []string{tool.Spec().Name}
	if names[0] == tools.ApplyPatch {
		names = append(names, "write", "edit")
	}
	applies := func(h configs.Hook) bool {
		return slices.ContainsFunc(names, func(name string) bool { return appliesTo(h, seat.Type.Name, name) })
	}
	if !slices.ContainsFunc(r.BeforeTool, applies) && !slices.ContainsFunc(r.AfterTool, applies) {
		return tool
	}
	wrapped := hooked{Tool: tool, runner: r, seat: seat}
	if fanOut, ok := tool.(workers.FanOut); ok {
		return hookedFanOut{hooked: wrapped, fanOut: fanOut}
	}
	return wrapped
}

// hooked is a tool with hooks around its calls.
type hooked struct {
	workers.Tool
	runner *Runner
	seat   orchestrator.Seat
}

func (t hooked) Run(ctx context.Context, call workers.Call) (workers.Result, error) {
	refusal, err := t.before(ctx, call)
	if err != nil {
		return workers.Result{}, err
	}
	if refusal != nil {
		return *refusal, nil
	}
	result, err := t.Tool.Run(ctx, call)
	if err != nil {
		return result, err
	}
	return t.after(ctx, call, result), nil
}

// before returns the refusal, if any. A hook that gives no verdict refuses too: a guard must not fail open.
func (t hooked) before(ctx context.Context, call workers.Call) (*workers.Result, error) {
	for _, in := range t.inputs("before_tool", call) {
		refusal, err := t.judge(ctx, call, in)
		if refusal != nil || err != nil {
			return refusal, err
		}
	}
	return nil, nil
}

// judge is before for one of a call's inputs.
func (t hooked) judge(ctx context.Context, call workers.Call, in input) (*workers.Result, error) {
	name := duplicateArgument(call.Args)
	if name != "" && slices.ContainsFunc(t.runner.BeforeTool, in.matches) {
		return new(workers.Faultf("arguments", "the argument %q is given in two spellings. Give it once.", name)), nil
	}
	f, err := t.runMatching(ctx, t.runner.BeforeTool, in)
	if f == nil {
		return nil, err
	}
	if f.broken || f.output == "" {
		return new(workers.Faultf("hook", "not run: %s.", f.summary)), nil
	}
	return new(workers.Faultf("hook", "not run, by a rule of this project: %s", f.output)), nil
}

// duplicateArgument returns the name of an argument that is given twice in different case, or "". A tool
// ignores case and a hook would not, so the hook would judge one value and the tool use the other.
func duplicateArgument(args json.RawMessage) string {
	var given map[string]json.RawMessage
	_ = json.Unmarshal(args, &given) // the tool refuses what is not an object
	seen := map[string]bool{}
	for name := range given {
		folded := strings.ToLower(strings.ToUpper(name)) // as encoding/json folds, so that ſ is s
		if seen[folded] {
			return folded
		}
		seen[folded] = true
	}
	return ""
}

// after keeps the result even if ctx ends, since the call has had its effect.
func (t hooked) after(ctx context.Context, call workers.Call, result workers.Result) workers.Result {
	for _, in := range t.inputs("after_tool", call) {
		removed := in.calledAs == tools.ApplyPatch && in.content() == nil
		if !removed {
			result = t.follow(ctx, in, result)
		}
	}
	return result
}

// follow is after for one of a call's inputs.
func (t hooked) follow(ctx context.Context, in input, result workers.Result) workers.Result {
	if result.Fault != "" || !slices.ContainsFunc(t.runner.AfterTool, in.matches) {
		return result
	}
	in.Output = t.runner.Redact(result.Text)
	var written []byte
	if result.Changed {
		written = in.content()
	}
	f, _ := t.runMatching(ctx, t.runner.AfterTool, in)
	if written != nil && !bytes.Equal(written, in.content()) {
		result.Text += "\n\nA hook then changed " + in.Path + ", as a formatter does."
	}
	if f == nil {
		return result
	}
	if f.broken {
		result.Text += "\n\nAfter the call, " + f.summary
	} else {
		result.Text += "\n\nAfter the call, a check of this project failed:\n" + cmp.Or(f.output, f.summary)
	}
	return result
}

// runMatching runs the hooks that match in, up to the first failure. It tells the user if that hook is broken.
func (t hooked) runMatching(ctx context.Context, hooks []configs.Hook, in input) (*failure, error) {
	for _, h := range hooks {
		if !in.matches(h) {
			continue
		}
		t.seat.TrackAll()
		f, err := t.runner.run(ctx, h, in, func(c *proc.Command) {
			if h.Sandbox == nil || *h.Sandbox {
				t.runner.Confine(t.seat, c)
			}
		})
		if f != nil && f.broken {
			t.seat.Notify(f.summary)
		}
		if f != nil || err != nil {
			return f, err
		}
	}
	return nil, nil
}

// inputs returns what hooks read of a call. A patch has one for each of its files, as if it were a call of write or edit.
func (t hooked) inputs(event string, call workers.Call) []input {
	var all []input
	for _, equivalent := range tools.Equivalents(call) {
		in := t.input(event, equivalent)
		in.calledAs = call.Name
		all = append(all, in)
	}
	return all
}

func (t hooked) input(event string, call workers.Call) input {
	in := input{
		Event: event,
		Dir:   t.runner.Root(t.seat.Dir()),
		Agent: t.seat.Agent,
		Type:  t.seat.Type.Name,
		Tool:  call.Name,
		Args:  call.Args,
	}
	var args struct{ Path string }
	if json.Unmarshal(call.Args, &args) == nil && args.Path != "" {
		in.givenPath, in.Path = tools.Locate(in.Dir, t.runner.Project, args.Path)
	}
	var command struct{ Cwd string }
	if call.Name == "bash" && json.Unmarshal(call.Args, &command) == nil && command.Cwd != "" {
		in.givenPath, in.Path = tools.Locate(in.Dir, t.runner.Project, command.Cwd)
	}
	return in
}

// content reads the file at in.Path. It returns nil unless that is a regular file inside in.Dir.
func (in input) content() []byte {
	root, err := os.OpenRoot(in.Dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	if info, err := root.Stat(in.Path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := root.ReadFile(in.Path)
	return data
}

// hookedFanOut is hooked for a tool that takes several calls at once.
type hookedFanOut struct {
	hooked
	fanOut workers.FanOut
}

func (t hookedFanOut) RunAll(ctx context.Context, calls []workers.Call, done func(int, workers.Result)) error {
	var allowed []workers.Call
	var indexes []int // of the allowed ones, in calls
	for i, call := range calls {
		refusal, err := t.before(ctx, call)
		switch {
		case err != nil:
			return err
		case refusal != nil:
			done(i, *refusal)
		default:
			allowed = append(allowed, call)
			indexes = append(indexes, i)
		}
	}
	return t.fanOut.RunAll(ctx, allowed, func(n int, result workers.Result) {
		done(indexes[n], t.after(ctx, allowed[n], result))
	})
}
