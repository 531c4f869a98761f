package clustercli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli"
)

// newBatchCommand returns muster's own batch command, with the cluster to run it.
func newBatchCommand(c client) *cobra.Command {
	l := newLauncher(c)
	cmd := cli.NewBatchCommand(l.Launcher, l)
	cmd.Example = strings.ReplaceAll(cmd.Example, "muster batch", "muster-cluster batch")
	cmd.Long = strings.ReplaceAll(cmd.Long, "muster resume", "muster-cluster resume") + "\nCtrl-C leaves the batch running."
	l.addSubmitFlags(cmd)
	return cmd
}
