// Muster-cluster runs muster's batches on many machines. See muster-cluster --help.
package main

import (
	"context"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster/clustercli"
	"github.com/muster/muster/internal/cluster/flow"
)

// version is set by the linker for a release.
var version string

func main() {
	cli.RunProcess(version, func(ctx context.Context, p cli.Process) int {
		return clustercli.Main(ctx, p, flow.Dial)
	})
}
