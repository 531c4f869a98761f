package clustercli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster"
)

type trustCommand struct {
	client
	onlyList bool
	revoke   bool
	remote   string
}

func newTrustCommand(client client) *cobra.Command {
	c := &trustCommand{client: client}
	cmd := &cobra.Command{
		Use:   "trust BATCH",
		Short: "Let this machine's workers use a batch's providers, setup, hooks and sandbox settings",
		Long: `Trust the values in a batch's settings that ask for more than a stranger's should have, and list them.
That holds for later batches from the same remote, until a value changes.`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.onlyList, "list", false, "only list them")
	cmd.Flags().BoolVar(&c.revoke, "revoke", false, "take back the trust in all batches")
	addRemoteFlag(cmd, &c.remote)
	return cmd
}

func (c *trustCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	node, err := newNode(ctx, c.Invocation, c.remote)
	if err != nil {
		return err
	}
	defer node.Close()
	if c.revoke {
		cli.PrintGrants(c.Invocation, "This machine trusts no batch.", nil)
		return node.Distrust()
	}
	return c.withBatch(ctx, args, func(_ cluster.Engine, status cluster.Status) error {
		grants, err := node.Grants(ctx, status.Ref, !c.onlyList)
		switch {
		case err != nil:
			return cli.Failed(err)
		case len(grants) == 0:
			cli.PrintGrants(c.Invocation, "Nothing in this batch's settings needs trust.", nil)
		case c.onlyList:
			cli.PrintGrants(c.Invocation, "The batch asks for:", grants)
		default:
			cli.PrintGrants(c.Invocation, "Trusted, until they change:", grants)
		}
		return nil
	})
}
