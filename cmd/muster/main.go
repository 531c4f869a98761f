// Muster gives a coding task to a planner and its parallel workers. See muster --help.
package main

import (
	"context"
	"os"

	"github.com/muster/muster/internal/cli"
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
	code := cli.Main(ctx, process)
	stop()
	os.Exit(code)
}
