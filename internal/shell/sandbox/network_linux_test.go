package sandbox

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// serve is a command that leaves a server in the background once it listens.
func serve(network, address string) string {
	return fmt.Sprintf(`mkfifo $TMPDIR/up; $PEER serve %s %s >$TMPDIR/up & echo $! >$TMPDIR/pid; read x <$TMPDIR/up; rm $TMPDIR/up; test "$x" = up`, network, address)
}

func TestNetworkIsOff(t *testing.T) {
	eachKernel(t, func(f *fixture) {
		if f.support().Network == NetworkOpen {
			f.Skip("the network cannot be turned off")
		}
		dial := "$PEER dial tcp " + f.listen("tcp", "127.0.0.1:0")
		f.fails(dial, "`verify.network: true`")
		f.policy.Network = true
		f.passes(dial)
	})
}

func TestEachBoxHasItsOwnLoopback(t *testing.T) {
	eachKernel(t, func(f *fixture) {
		if !f.Network {
			f.Skip("no network namespace")
		}
		const address = "127.0.0.1:19473"
		f.passes(serve("tcp", address))
		f.passes("$PEER dial tcp " + address)
		f.box = f.newBox()
		f.fails("$PEER dial tcp "+address, "")
		f.passes(serve("tcp", address))
	})
}

func TestUnixSockets(t *testing.T) {
	eachKernel(t, func(f *fixture) {
		f.passes(serve("unix", "$TMPDIR/socket"))
		f.passes("$PEER dial unix $TMPDIR/socket")
		if f.ABI < confine.ABISockets {
			f.Skip("the kernel does not guard unix sockets")
		}
		f.policy.Network = true
		f.passes("! $PEER dial unix " + f.listen("unix", "@"+rand.Text()))
		agent := f.listen("unix", filepath.Join(f.root, "agent"))
		f.fails("$PEER dial unix "+agent, "refused a connection")
		f.policy.Writable = append(f.policy.Writable, agent)
		f.passes("$PEER dial unix " + agent)
	})
}

func TestOtherProcesses(t *testing.T) {
	eachKernel(t, func(f *fixture) {
		f.passes(fmt.Sprintf("cat /proc/self/environ; ! cat /proc/%d/environ", os.Getpid()))
		if f.Mounts || f.ABI >= confine.ABIScopes {
			f.passes(fmt.Sprintf("! kill -0 %d", os.Getpid()))
		}
		f.passes("sleep 1000 & echo $! >pid")
		f.passes("kill $(cat pid)")
	})
}

func TestCloseKillsWhatEscaped(t *testing.T) {
	eachKernel(t, func(f *fixture) {
		f.need("setsid", "flock")
		f.passes("exec 3<file; flock 3; (env -i setsid sh -c 'sleep 1000; :' &)")
		f.passes("! flock -n file true")
		must(f.T, f.box.Close())
		f.passes("flock -n file true")
	})
}
