package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/protocol/mcpserver"
)

type mcpCommand struct {
	*Invocation
	flags RunFlags
}

func newMCPCommand(inv *Invocation) *cobra.Command {
	c := &mcpCommand{Invocation: inv}
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve runs and batches to an editor or another agent, over MCP",
		Long: `Be an MCP server on standard input and output, with the tools run, batch, status, resume and cancel.

The flags and settings hold for each run, and a tool's arguments can only narrow them. Nobody is asked,
so a command that needs approval is refused unless you pass --yes.`,
		Example: `  muster mcp -C ~/src/shop --verify 'go test ./...' --max-cost 5
  muster mcp --read-only`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.flags.addCommon(inv, cmd)
	c.flags.addAgent(inv, cmd, "", "the only `type` that a call may have as its top agent, or for its items")
	// --plan is known only so that it can be refused with a reason.
	c.flags.addPlan(cmd)
	cmd.Flags().Lookup("plan").Hidden = true
	return cmd
}

func (c *mcpCommand) run(cmd *cobra.Command, _ []string) error {
	// Standard output carries the protocol, so not even a failure's result may go there.
	protocolOut := c.Stdout
	c.Stdout = io.Discard
	if c.flags.plan {
		return errors.New("muster mcp has no --plan, since nobody is there to approve one; pass --read-only to let no agent change a file")
	}
	config, err := c.flags.loadConfig(c.Invocation, cmd)
	if err != nil {
		return err
	}
	runner := &mcpRunner{inv: c.Invocation, flags: c.flags, config: config, log: c.Logger(c.Stderr)}
	// A mistake in the project should not wait for the first call.
	if _, err := app.Open(runner.options(mcpserver.LimitArgs{}, nil)); err != nil {
		return err
	}
	if isTerminal(c.Stdin) {
		c.Note("waiting for an MCP client on standard input; an editor or agent starts this command, and Ctrl-C ends it")
	}
	service := mcpserver.Service{Version: version(c.Version), Runner: runner, Finder: runner}
	return mcpserver.Serve(cmd.Context(), service, c.Stdin, protocolOut)
}
