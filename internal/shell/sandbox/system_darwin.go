package sandbox

import (
	"net"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// sandboxExec is named in full, so that nothing on the PATH can stand in for it.
const sandboxExec = "/usr/bin/sandbox-exec"

type system struct{}

func (*system) support() Support {
	if !ondisk.Exists(sandboxExec) {
		return Support{Network: NetworkOpen, Mechanism: sandboxExec + " is missing"}
	}
	return Support{Files: true, Network: NetworkBlocked, Hosts: true, Mechanism: "Seatbelt", Gaps: []string{
		"The loopback is shared: commands reach this machine's servers, and parallel ones can clash over a port.",
		"Commands can write to the user's other terminals.",
		"Commands can change what mktemp has made for the user's other programs.",
		"A process that leaves its process group outlives muster.",
	}}
}

func (*system) close() error { return nil }

// listen listens on the loopback, which commands share with the machine.
func (*system) listen(address netip.AddrPort) (net.Listener, error) {
	return net.Listen("tcp", address.String())
}

func (*system) start(l confine.Layout, prog Program) (*Process, error) {
	// sandbox-exec confines itself, and then becomes the program.
	prog.Args = slices.Concat([]string{sandboxExec}, seatbeltArgs(l), prog.Args)
	return StartUnconfined(prog)
}
