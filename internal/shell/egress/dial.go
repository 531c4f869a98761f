package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
)

const (
	// connectTimeout is for one address, and leaves a caller time to try the next.
	connectTimeout = 10 * time.Second
	// maxHostBytes holds the longest name that DNS has, and a port.
	maxHostBytes = 260
)

// Policy says which hosts may be reached, and how. The zero value allows none. It is safe for concurrent use.
type Policy struct {
	// Hosts are names, *.names, * for any name, addresses and ranges, each with an optional :port.
	// A name leads only to public addresses, and to those that are listed too.
	Hosts []string
	// Setting is the key that a refusal names; "" means sandbox.hosts.
	Setting string
	// Getenv, if set, gives the user's own settings for a proxy and for certificates.
	Getenv func(name string) string

	// Tests replace the resolver and the dialer.
	lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	connect func(ctx context.Context, network, address string) (net.Conn, error)
}

// String returns the list.
func (p Policy) String() string { return strings.Join(p.Hosts, ", ") }

// Refusal is the error for a host that the policy does not allow. It is a sentence that names the setting.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// A route is the way to a host that has been allowed: through the user's proxy, or else to addresses.
type route struct {
	Policy
	target    string // host:port
	upstream  *url.URL
	addresses []netip.AddrPort
}

// route judges a host. It is the only place that looks a name up, and it does so only for a listed one.
func (p Policy) route(ctx context.Context, scheme, host string, port int) (route, error) {
	host = normalize(host)
	r := route{Policy: p, target: net.JoinHostPort(host, strconv.Itoa(port))}
	setting := cmp.Or(p.Setting, "sandbox.hosts")
	if port == 0 || !p.Allows(host, port) {
		return r, Refusal(fmt.Sprintf("muster refused a connection to %q, which is not in `%s`.", text.Clip(r.target, maxHostBytes), setting))
	}
	var err error
	r.upstream, err = p.upstreamFor(scheme, r.target)
	if err != nil {
		return r, err
	}
	found, err := p.resolve(ctx, host)
	if err != nil && r.upstream != nil { // some networks leave all outside names to their proxy
		return r, nil
	}
	if err != nil {
		return r, err
	}
	own, err := ownAddresses()
	if err != nil {
		return r, fmt.Errorf("list this machine's addresses: %w", err)
	}
	var refused netip.Addr
	for _, address := range found {
		address = address.Unmap().WithZone("")
		if isPublic(address, own) || p.listsAddress(address, port) {
			r.addresses = append(r.addresses, netip.AddrPortFrom(address, uint16(port)))
		} else {
			refused = address
		}
	}
	// The user's proxy might choose any of the addresses.
	if r.addresses == nil || refused.IsValid() && r.upstream != nil {
		return r, Refusal(fmt.Sprintf("muster refused a connection to %q, since it leads to %s, which is not public; `%s` must list that address too.", r.target, refused, setting))
	}
	return r, nil
}

func (p Policy) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addresses := literal(host); addresses != nil {
		return addresses, nil
	}
	if p.lookup == nil {
		p.lookup = net.DefaultResolver.LookupNetIP
	}
	return p.lookup(ctx, "ip", host)
}

// dial connects to address if that is the user's proxy, and otherwise to the first of the route's addresses that answers.
func (r route) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if r.connect == nil {
		r.connect = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	if r.upstream != nil {
		return r.connect(ctx, network, address)
	}
	var failures error
	for _, allowed := range r.addresses {
		conn, err := r.connect(ctx, network, allowed.String())
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// RoundTrip implements [http.RoundTripper]. A client calls it for each redirect too, so each is judged.
func (p Policy) RoundTrip(request *http.Request) (*http.Response, error) {
	address := request.URL
	usualPort := map[string]string{"http": "80", "https": "443"}[address.Scheme]
	if usualPort == "" {
		return nil, errors.New("only http and https addresses can be fetched")
	}
	r, err := p.route(request.Context(), address.Scheme, address.Hostname(), parsePort(cmp.Or(address.Port(), usualPort)))
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyURL(r.upstream), DialContext: r.dial, DisableKeepAlives: true, TLSHandshakeTimeout: connectTimeout}
	if address.Scheme == "https" || r.upstream != nil {
		transport.TLSClientConfig = p.tlsConfig()
	}
	return transport.RoundTrip(request)
}

// tunnel returns a connection to host:port.
func (p Policy) tunnel(ctx context.Context, target string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return nil, err
	}
	r, err := p.route(ctx, "https", host, parsePort(port))
	if err != nil {
		return nil, err
	}
	if r.upstream != nil {
		return r.tunnelUpstream(ctx)
	}
	return r.dial(ctx, "tcp", r.target)
}
