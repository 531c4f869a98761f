package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Hosts is a list of hosts with the means to reach them. Package egress has one.
type Hosts interface {
	// String tells one list from another.
	String() string
	// Allows reports whether the list covers a name or an address.
	Allows(host string, port int) bool
	// ServeProxy is an HTTP proxy until ctx ends, and tells refused of what it refuses. login may be nil.
	ServeProxy(ctx context.Context, l net.Listener, login *url.Userinfo, refused func(error))
	// Forward joins the clients of l to a port of this machine's loopback, until ctx ends.
	Forward(ctx context.Context, l net.Listener, port int)
}

// A gateway is how the programs of a Box reach their hosts. It listens on their loopback, and connects from this process.
type gateway struct {
	hosts   Hosts
	proxy   *url.URL
	refusal atomic.Pointer[string] // the latest

	ctx     context.Context
	cancel  context.CancelFunc
	servers sync.WaitGroup
}

// openGateway gives the Box the gateway that p asks for, or none. The programs of a Box share
// their loopback, so the gateway of an earlier policy with other hosts is closed.
func (b *Box) openGateway(p Policy) error {
	support := b.system.support()
	wanted := p.Hosts != nil && !p.Network && support.Hosts
	if !wanted || b.gateway != nil && b.gateway.hosts.String() != p.Hosts.String() {
		b.closeGateway()
	}
	if !wanted {
		return nil
	}
	if b.gateway == nil {
		b.gateway = &gateway{hosts: p.Hosts}
		b.gateway.ctx, b.gateway.cancel = context.WithCancel(context.Background())
	}
	isPrivate := support.Network == NetworkPrivate
	if isPrivate { // this comes first, or the proxy might be given the port of a listed server
		b.forwardPorts()
	}
	if b.gateway.proxy != nil {
		return nil
	}
	return b.startProxy(isPrivate)
}

func (b *Box) startProxy(isPrivate bool) error {
	listener, err := b.system.listen(netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		return fmt.Errorf("start the proxy for the allowed hosts: %w", err)
	}
	g := b.gateway
	g.proxy = &url.URL{Scheme: "http", Host: listener.Addr().String()}
	if !isPrivate { // commands with other policies can connect too
		g.proxy.User = url.UserPassword("muster", rand.Text())
	}
	g.servers.Go(func() {
		g.hosts.ServeProxy(g.ctx, listener, g.proxy.User, func(err error) { g.refusal.Store(new(err.Error())) })
	})
	return nil
}

// forwardPorts makes this machine's listed servers appear on the Box's loopback. Programs reach the
// loopback without the proxy, so that their own servers keep working.
func (b *Box) forwardPorts() {
	g := b.gateway
	for port := range listeningPorts() {
		if !g.hosts.Allows("localhost", port) {
			continue
		}
		for _, address := range []string{"127.0.0.1", "::1"} {
			listener, err := b.system.listen(netip.AddrPortFrom(netip.MustParseAddr(address), uint16(port)))
			if err == nil { // otherwise it is forwarded already, a command's own server has it, or there is no IPv6
				g.servers.Go(func() { g.hosts.Forward(g.ctx, listener, port) })
			}
		}
	}
}

func (b *Box) closeGateway() {
	if b.gateway != nil {
		b.gateway.cancel()
		b.gateway.servers.Wait()
		b.gateway = nil
	}
}

// watch returns a function that gives the latest refusal from now on, or "". g may be nil.
func (g *gateway) watch() func() string {
	if g == nil {
		return func() string { return "" }
	}
	before := g.refusal.Load()
	return func() string {
		if latest := g.refusal.Load(); latest != before {
			return *latest
		}
		return ""
	}
}

// listeningPorts returns the ports on which Linux lists a TCP server in this process's network.
func listeningPorts() map[int]bool {
	const listen = "0A"
	ports := map[int]bool{}
	for line := range strings.Lines(readFile("/proc/net/tcp") + readFile("/proc/net/tcp6")) {
		f := strings.Fields(line) // a number, the local address, the remote one and the state
		if len(f) > 3 && f[3] == listen {
			_, digits, _ := strings.Cut(f[1], ":")
			port, _ := strconv.ParseUint(digits, 16, 16)
			ports[int(port)] = true
		}
	}
	return ports
}
