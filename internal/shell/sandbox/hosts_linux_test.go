package sandbox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/shell/egress"
	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// site starts a server outside the sandbox, and returns its address.
func (f *fixture) site() string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "outside") }))
	f.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func urlopen(address string) string {
	return fmt.Sprintf(`python3 -c 'import urllib.request as r; print(r.urlopen("http://%s/").read().decode())'`, address)
}

func TestCommandsReachOnlyTheirHosts(t *testing.T) {
	eachKernel(t, func(f *fixture) {
		f.need("curl", "python3")
		if f.support().Network == NetworkOpen {
			f.Skip("the network cannot be turned off")
		}
		listed, other := f.site(), f.site()
		f.policy.Hosts = egress.Policy{Hosts: []string{listed}}
		if !f.support().Hosts {
			f.fails(urlopen(listed), "`sandbox.hosts` cannot")
			return
		}
		const viaProxy = "curl -fsS --noproxy '' "
		for _, line := range []string{"curl -fsS " + listed, urlopen(listed), viaProxy + listed, viaProxy + "--proxytunnel " + listed} {
			if got := f.passes(line); got != "outside" {
				f.Errorf("%s: %s", line, got)
			}
		}
		f.fails(viaProxy+other, "not in `sandbox.hosts`")
		f.fails(viaProxy+"--proxytunnel "+other, "not in `sandbox.hosts`")
		f.fails("curl -fsS "+other, "`sandbox.hosts`")
		f.fails("false", "")
		f.passes(`python3 -c '
import http.server as s, threading, urllib.request as r
own = s.HTTPServer(("127.0.0.1", 0), s.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
r.urlopen("http://localhost:%d/file" % own.server_port)'`)
		f.policy.Hosts = nil
		f.fails("curl -fsS "+listed, "`sandbox.hosts`")
	})
}

func TestPythonsRefusedConnectionNamesTheSetting(t *testing.T) {
	f := newFixture(t, detected(t))
	f.need("python3")
	if !f.Network {
		t.Skip("no network namespace")
	}
	site := f.site()
	f.fails(urlopen(site), "`sandbox.hosts`")
	f.write("home/state/slot/get.sh", urlopen(site))
	f.fails("sh get.sh", "`sandbox.hosts`")
	f.fails(urlopen("127.0.0.1:1"), "") // on the Box's own loopback
}

func TestWithoutNamespacesTheHintDoesNotOpenTheNetwork(t *testing.T) {
	f := newFixture(t, features{ABI: detected(t).ABI})
	f.need("python3")
	if f.ABI < confine.ABITCP {
		t.Skip("the network cannot be turned off")
	}
	const goTest = `echo 'Get "http://127.0.0.1:1": dial tcp 127.0.0.1:1: connect: permission denied'; false`
	for _, line := range []string{goTest, `python3 -c 'import http.server as s; s.HTTPServer(("127.0.0.1", 0), None)'`} {
		if _, output, hint := f.run(line); !strings.Contains(hint, "loopback of its own") || strings.Contains(hint, "network: true") {
			t.Errorf("%s: hint %q\n%s", line, hint, output)
		}
	}
	ubuntu := map[string]string{"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}
	why := whyNoNamespaces(1000, func(file string) string { return ubuntu[file] })
	if !strings.Contains(why, "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0") {
		t.Error(why)
	}
}

func TestLandlocksFirstVersionExplainsARefusedRename(t *testing.T) {
	detected(t)
	f := newFixture(t, features{ABI: 1})
	f.fails("mkdir d; ln file d/file", "Linux 5.19")
	f = newFixture(t, detected(t))
	if f.ABI >= confine.ABIRefer {
		f.fails("echo Invalid cross-device link; false", "")
	}
}

func TestTheGitHubRecipeAllowsNamespacesAndNotTheNetwork(t *testing.T) {
	recipe := readFile("../../../examples/ci/github.yml")
	before, _, _ := strings.Cut(recipe, "exec muster batch")
	if !strings.Contains(before, "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0") || strings.Contains(recipe, "network: true") {
		t.Error("on ubuntu-latest, tests would lack a loopback or have the whole network")
	}
}

func TestTheProxyDoesNotTakeAListedServersPort(t *testing.T) {
	f := newFixture(t, detected(t))
	f.need("curl", "nsenter")
	if os.Geteuid() != 0 || !f.Mounts || !f.Network {
		t.Skip("only root can narrow the ports of a Box's network")
	}
	listed := f.site()
	port := int(netip.MustParseAddrPort(listed).Port())
	must(t, f.box.system.needKeeper())
	t.Cleanup(func() { must(t, f.box.system.endKeeper()) })
	socket, err := f.box.system.requestSocket(unix.AF_INET)
	must(t, err)
	network, err := unix.IoctlRetInt(socket, unix.SIOCGSKNS)
	must(t, err)
	defer closeAll(os.NewFile(uintptr(socket), "socket"), os.NewFile(uintptr(network), "network"))
	// Of so few ports, the kernel would give the proxy the server's own first.
	f.outside(fmt.Sprintf("nsenter --net=/proc/%d/fd/%d sh -c 'echo %d %d >/proc/sys/net/ipv4/ip_local_port_range'", os.Getpid(), network, port-1, port+4))
	f.policy.Hosts = egress.Policy{Hosts: []string{listed}}
	if got := f.passes("curl -fsS " + listed); got != "outside" {
		t.Errorf("got %q", got)
	}
}
