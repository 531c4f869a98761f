package app

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// Redactor returns what hides the withheld values of the project in src.Dir, for a report that is made outside a run.
// If the project's settings cannot be read, it goes by the defaults.
func Redactor(src configs.Sources) func(string) string {
	config, err := configs.Load(src)
	if err != nil {
		config = configs.Default()
	}
	dir, _ := filepath.Abs(src.Dir) // it fails only if the current folder is gone
	return commands.Policy{Dir: dir, Config: config, Env: src.Env, Privacy: new(commands.Privacy)}.Redact
}

// useSecrets puts the secrets back into what an earlier run stored, and keeps them out of the question about weakened tests.
func (p *Project) useSecrets() error {
	verify := &p.opts.Config.Verify
	command, err := commands.Unseal(p.commands, verify.Command)
	if err != nil {
		return fmt.Errorf("the run's verify command: %w, or pass --verify", err)
	}
	if command != verify.Command {
		verify.Command = command
	}
	if ask := p.opts.AllowWeakening; ask != nil {
		p.opts.AllowWeakening = func(ctx context.Context, what, diff string) bool {
			return ask(ctx, p.commands.Redact(what), p.commands.Redact(diff))
		}
	}
	return nil
}

func (p *Project) redacted(r orchestrator.Result) orchestrator.Result {
	return text.MapStrings(r, p.commands.Redact)
}
