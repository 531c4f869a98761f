// Muster-cluster runs muster's batches on many machines. See muster-cluster --help.
package main

import (
	"context"
	"os"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster/clustercli"
	"github.com/muster/muster/internal/cluster/flow"
)

// version is set by the linker for a release.
var version string

func main() {
	process := cli.Process{
		Args:    os.Args[1:],
		Stdin:   os.Stdin,
		Stdout:  os.Stdout,
		Stderr:  os.Stderr,
		Version: version,
	}
	ctx, stop := cli.WithSignals(context.Background())
	code := clustercli.Main(ctx, process, flow.Dial)
	stop()
	os.Exit(code)
}
