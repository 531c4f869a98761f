// Muster gives a coding task to a planner and its parallel workers. See muster --help.
package main

import "github.com/muster/muster/internal/cli"

// version is set by the linker for a release.
var version string

func main() {
	cli.RunProcess(version, cli.Main)
}
