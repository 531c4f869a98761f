package commands

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/batch/items"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/verify"
	"github.com/muster/muster/orchestrator"
)

// maxCodemodOutput is about 500 tokens of what a codemod that succeeded has printed.
const maxCodemodOutput = 2000

// CheckSpec finds what is wrong with a batch before anything is paid for.
func CheckSpec(spec batch.Spec, check string, scope []string) error {
	if spec.Schema != nil {
		if _, err := batchrun.ReadSchema(string(spec.Schema)); err != nil {
			return fmt.Errorf("--schema: %w", err)
		}
	}
	if _, err := batchrun.New(spec, batch.Control{}, batchrun.Commands{}); err != nil {
		return err
	}
	if spec.Exec != "" && spec.Schema != nil {
		return errors.New("--exec gives no answer that could fit --schema; leave one of them out")
	}
	if _, err := items.CompileGrep(spec.Grep); err != nil {
		return err
	}
	return errors.Join(checkTemplate("--exec", spec.Exec, spec.Items), checkTemplate("--check", check, spec.Items), items.CheckScope(scope))
}

func checkTemplate(flag, command string, all []batch.Item) error {
	if len(all) == 0 || command == "" {
		return nil
	}
	_, _, err := items.Command(command, all[0])
	if err == nil {
		err = items.CheckOptions(command, all)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

// CheckProgram returns an error if the command of a batch's flag begins with a program that is not installed.
func (p Policy) CheckProgram(ctx context.Context, flag, command string) error {
	program := plainProgram.FindString(strings.TrimSpace(command) + " ")
	if program == "" || p.Config.Workspace.Setup != "" { // setup may install it
		return nil
	}
	env, _ := p.CommandEnv()
	var group proc.Group
	out, err := group.Run(ctx, proc.Command{Line: "command -v " + program, Dir: p.Dir, Env: env})
	if err := errors.Join(err, group.Close()); err != nil || out.ExitCode == 0 {
		return err
	}
	return fmt.Errorf("%s: there is no program %q on the PATH, so no item could pass", flag, strings.TrimSpace(program))
}

var plainProgram = regexp.MustCompile(`^\w[\w.+-]* `)

// ForBatch returns what runs the codemod and the check of a batch, and searches its files.
func (p Policy) ForBatch(b *runs.Batch, writes bool, run runs.Run, notify func(string)) batchrun.Commands {
	c := batchCommands{
		policy:   p,
		batch:    b,
		confine:  p.confine(rights{writes: writes, network: p.Config.Verify.Network, setting: "verify.network"}),
		spillDir: run.Output(),
		notify:   notify,
	}
	var commands batchrun.Commands
	if b.Exec != "" {
		commands.Exec = c.exec
	}
	if len(b.Scope) > 0 {
		commands.Scope = c.scope
	}
	if b.Check != "" {
		commands.Check = c.check
	}
	if b.Grep != "" {
		commands.Grep = p.grep(b.Grep)
	}
	return commands
}

// grep returns the [batchrun.Commands.Grep] of a sealed expression.
func (p Policy) grep(sealed string) func() (*regexp.Regexp, error) {
	return sync.OnceValues(func() (*regexp.Regexp, error) {
		grep, err := Unseal(p, sealed)
		if err != nil {
			return nil, fmt.Errorf("--grep: %w", err)
		}
		return items.CompileGrep(grep)
	})
}

// batchCommands runs a sealed batch's commands for its items.
type batchCommands struct {
	policy   Policy
	batch    *runs.Batch
	confine  func(*proc.Command)
	spillDir string
	notify   func(string)
}

// itemRules are what one item is held to, which may have secrets in them.
type itemRules struct {
	Command string
	Scope   []string
	Item    batch.Item
}

func (c batchCommands) exec(ctx context.Context, item batch.Item, dir string) (orchestrator.Draft, error) {
	given, err := Unseal(c.policy, itemRules{Command: c.batch.Exec, Item: item})
	if err != nil {
		return orchestrator.Draft{}, fmt.Errorf("--exec: %w", err)
	}
	shown := c.shown(c.batch.Exec, item)
	outcome, err := c.run(ctx, verify.Verifier{Name: "The codemod", Command: shown, AsTyped: true}, given, dir)
	draft := orchestrator.Draft{Summary: "Ran `" + shown + "`.", Problem: outcome.Failure}
	draft.Account = "A codemod has run: `" + shown + "`."
	if !outcome.Failed() && strings.TrimSpace(outcome.Output) != "" { // a failure has the output
		draft.Account += " It printed:\n" + text.Fence(text.Excerpt(outcome.Output, maxCodemodOutput))
	}
	return draft, err
}

func (c batchCommands) check(ctx context.Context, item batch.Item, work orchestrator.Work) (string, error) {
	given, err := Unseal(c.policy, itemRules{Command: c.batch.Check, Item: item})
	if err != nil {
		return "", fmt.Errorf("--check: %w", err)
	}
	var outcome verify.Outcome
	err = work.Try(ctx, func(dir string) (err error) {
		outcome, err = c.run(ctx, verify.Verifier{Name: "The check", Command: c.shown(c.batch.Check, item)}, given, dir)
		return err
	})
	return outcome.Failure, err
}

// shown returns a sealed command as the user could run it for an item.
func (c batchCommands) shown(command string, item batch.Item) string {
	// Paths are not sealed, and a secret could no longer be found once it had been quoted.
	return items.Shown(command, text.MapStrings(item, c.policy.Redact))
}

// run runs an item's command in dir. runner has the name and the command that a failure shows.
func (c batchCommands) run(ctx context.Context, runner verify.Verifier, given itemRules, dir string) (verify.Outcome, error) {
	script, env, err := items.Command(given.Command, given.Item)
	if err != nil {
		failure := verify.Result{Verdict: changeset.VerifyFailed, Failure: runner.Name + " cannot be run: " + err.Error()}
		return verify.Outcome{Result: failure}, nil
	}
	runner.Timeout = c.policy.Config.Verify.Timeout
	runner.SpillDir = c.spillDir
	runner.Notify = c.notify
	runner.Prepare = func(command *proc.Command) {
		c.confine(command)
		command.Line = script
		command.Env = slices.Concat(command.Env, env)
	}
	outcome, err := runner.RunWithOutput(ctx, dir)
	if err != nil || outcome.ExitCode != exitNotFound {
		return outcome, err
	}
	return outcome, c.checkInstalled(ctx, script, outcome.Output, dir)
}

// exitNotFound is the shell's code for a command that it cannot find.
const exitNotFound = 127

// checkInstalled returns an error if a script has failed for want of a program on the PATH, as it would for every item.
func (c batchCommands) checkInstalled(ctx context.Context, script, output, dir string) error {
	for _, program := range items.Programs(script) {
		if !strings.Contains(output, program) { // the script may have found it elsewhere, or not needed it
			continue
		}
		found, err := verify.Verifier{Command: "command -v " + program, Prepare: c.confine}.Run(ctx, dir)
		if err != nil {
			return err
		}
		if found.Failed() {
			return fmt.Errorf("the batch's command needs the program %q, which is not on the PATH; install it, and resume", program)
		}
	}
	return nil
}

func (c batchCommands) scope(ctx context.Context, item batch.Item, work orchestrator.Work) (string, error) {
	given, err := Unseal(c.policy, itemRules{Scope: c.batch.Scope, Item: item})
	if err != nil {
		return "", fmt.Errorf("--scope: %w", err)
	}
	inScope := func(path string) bool { return items.InScope(given.Scope, given.Item, path) }
	return work.OutOfScope(ctx, given.Item.Expand(text.List(given.Scope)), inScope)
}
