package clustercli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster"
)

func newTrustCommand(c client) *cobra.Command {
	var onlyList, revoke bool
	var remote string
	cmd := &cobra.Command{
		Use:   "trust BATCH",
		Short: "Let this machine's workers use a batch's providers, setup, hooks and sandbox settings",
		Long: `Trust the values in a batch's settings that ask for more than a stranger's should have, and list them.
That holds for later batches from the same remote, until a value changes.`,
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVar(&onlyList, "list", false, "only list them")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take back the trust in all batches")
	addRemoteFlag(cmd, &remote)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		node, err := newNode(ctx, c.Invocation, remote)
		if err != nil {
			return err
		}
		defer node.Close()
		if revoke {
			cli.PrintGrants(c.Invocation, "This machine trusts no batch.", nil)
			return node.Distrust()
		}
		return c.withBatch(ctx, args, func(_ cluster.Engine, status cluster.Status) error {
			grants, err := node.Grants(ctx, status.Ref, !onlyList)
			switch {
			case err != nil:
				return cli.Failed(err)
			case len(grants) == 0:
				cli.PrintGrants(c.Invocation, "Nothing in this batch's settings needs trust.", nil)
			case onlyList:
				cli.PrintGrants(c.Invocation, "The batch asks for:", grants)
			default:
				cli.PrintGrants(c.Invocation, "Trusted, until they change:", grants)
			}
			return nil
		})
	}
	return cmd
}
