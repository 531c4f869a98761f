package cli

import (
	"context"
	"slices"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// workForMuster fits a prepared chat to be the outside agent of another muster.
func (c *editorChat) workForMuster() {
	config := c.opts.Config
	// Any client can call itself muster, and the real one may reach this process through ssh, outside its sandbox.
	if commands.IsOutsideAgent(c.Env) {
		c.relyOnOuterMuster(config)
	}
	// The other muster has the user's rules, so it is asked about each command. One that is unprintable would reach it in quotes.
	config.Permissions.Ask = append(slices.Clone(config.Permissions.Ask), "bash")
	c.opts.Approve = func(ctx context.Context, request app.Approval) bool {
		return text.Printable(request.Command) == request.Command && c.asker.approve(ctx, request)
	}
	// It would say yes to any other question, which is for a person to answer.
	c.untrusted = nil
	c.opts.Ask = nil
	c.opts.AllowWeakening = nil
	c.editor.forMuster = true
}

// relyOnOuterMuster turns off what the muster that started this process does in its place.
func (c *editorChat) relyOnOuterMuster(config *configs.Config) {
	// The folder is a slot already, and the other muster keeps only the edits that are there when time runs out.
	config.Workspace.Mode = "inplace"
	// That one also verifies the change, in a sandbox with namespaces, which a sandbox inside another cannot have.
	if !c.cmd.Flags().Changed("verify") {
		config.Verify = configs.Verify{Command: configs.NoVerify}
	}
	// Its sandbox limits the network. Turning that off here would only take the loopback from tests.
	config.Sandbox.Network = true
}

// handIn ends a turn with its answer, and with why the work falls short if it does. The other muster measures the rest.
func (d *editorDisplay) handIn(r orchestrator.Result) {
	d.session.EndWith(r.Summary)
	if r.Error != nil {
		d.Note("%s", *r.Error)
	}
}
