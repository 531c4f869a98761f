package sandbox

import (
	"slices"

	"github.com/muster/muster/internal/files/ondisk"
)

// sandboxExec is named in full, so that nothing on the PATH can stand in for it.
const sandboxExec = "/usr/bin/sandbox-exec"

type system struct{}

func (*system) support() Support {
	if !ondisk.Exists(sandboxExec) {
		return Support{Network: NetworkOpen, Mechanism: sandboxExec + " is missing"}
	}
	return Support{Files: true, Network: NetworkBlocked, Mechanism: "Seatbelt", Gaps: []string{
		"The loopback is shared: commands reach this machine's servers, and parallel ones can clash over a port.",
		"Commands can write to the user's other terminals.",
		"A process that leaves its process group outlives muster.",
	}}
}

func (*system) close() error { return nil }

func (*system) start(l layout, prog Program) (*Process, error) {
	// sandbox-exec confines itself, and then becomes the program.
	prog.Args = slices.Concat([]string{sandboxExec}, seatbeltArgs(l), prog.Args)
	return StartUnconfined(prog)
}
