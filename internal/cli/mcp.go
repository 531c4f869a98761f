package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/protocol/mcpserver"
)

func (a *program) mcpCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve runs and batches to an editor or another agent, over MCP",
		Long: `Be an MCP server on standard input and output, with the tools run, batch, status, resume and cancel.

The flags and settings hold for each run, and a tool's arguments can only narrow them. Nobody is asked,
so a command that needs approval is refused unless you pass --yes.`,
		Example: `  muster mcp -C ~/src/shop --verify 'go test ./...' --max-cost 5
  muster mcp --read-only`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			protocol := a.Stdout
			a.Stdout = io.Discard // not even a failure's result may go there
			if f.plan {
				return errors.New("muster mcp has no --plan, since nobody is there to approve one; pass --read-only to let no agent change a file")
			}
			config, err := a.loadConfig()
			if err != nil {
				return err
			}
			if err := f.apply(cmd, config); err != nil {
				return err
			}
			runner := &mcpRunner{program: a, flags: f, config: config, log: a.logger(a.Stderr)}
			if _, err := app.Open(runner.options(mcpserver.LimitArgs{}, nil)); err != nil {
				return err
			}
			if isTerminal(a.Stdin) {
				a.note("waiting for an MCP client on standard input; an editor or agent starts this command, and Ctrl-C ends it")
			}
			return mcpserver.Serve(cmd.Context(), mcpserver.Service{Version: version(a.Version), Runner: runner, Finder: runner}, a.Stdin, protocol)
		},
	}
	a.addRunFlags(cmd, &f)
	cmd.Flags().Lookup("plan").Hidden = true
	agent := cmd.Flags().Lookup("agent")
	f.agent, agent.DefValue, agent.Usage = "", "", "the only `type` that a call may have as its top agent, or for its items"
	return cmd
}
