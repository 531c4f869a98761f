//go:build !linux && !darwin

package sandbox

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/muster/muster/internal/shell/sandbox/confine"
)

type system struct{}

func (*system) support() Support {
	return Support{Network: NetworkOpen, Mechanism: "muster has no sandbox for " + runtime.GOOS}
}

func (*system) start(confine.Layout, Program) (*Process, error) { return nil, errors.ErrUnsupported }
func (*system) listen(netip.AddrPort) (net.Listener, error)     { return nil, errors.ErrUnsupported }
func (*system) close() error                                    { return nil }

func mayWrite(string) bool                { return false }
func ownFolder(string) bool               { return false }
func lockFolder(string) (*os.File, error) { return nil, errors.ErrUnsupported }
