// Package egress lets web_fetch and sandboxed commands reach the hosts of a list, and no others.
// Both go through one [Policy]: web_fetch directly, and commands by way of its proxy.
package egress

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/text"
)

// A rule is one entry of the list. It has a name or addresses.
type rule struct {
	name      string // lower-case; it may be * or start with *.
	addresses []netip.Prefix
	port      int // 0 is any
}

// localhost is a name that no resolver is asked about.
const localhost = "localhost"

var (
	loopback = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	// hostName leaves out names that end in a number, such as 0x7f.1, which some resolvers take for an address.
	hostName = text.Regexp(`^([a-z0-9_-]+\.)*[a-z_][a-z0-9_-]*$`)
)

// Check returns an error if entry cannot stand in [Policy.Hosts].
func Check(entry string) error {
	if _, ok := parseRule(entry); !ok {
		return fmt.Errorf("%q is no host; write example.com, *.example.com, 127.0.0.1:8080 or 10.0.0.0/8, in ASCII and without a scheme or a path", entry)
	}
	return nil
}

func parseRule(entry string) (rule, bool) {
	var r rule
	if host, port, err := net.SplitHostPort(entry); err == nil {
		r.port = parsePort(port)
		if r.port == 0 {
			return r, false
		}
		entry = host
	}
	entry = normalize(entry)
	if prefix, err := netip.ParsePrefix(entry); err == nil {
		r.addresses = []netip.Prefix{prefix}
		return r, true
	}
	for _, address := range literal(entry) {
		r.addresses = append(r.addresses, netip.PrefixFrom(address, address.BitLen()))
	}
	if r.addresses != nil {
		return r, true
	}
	r.name = entry
	return r, entry == "*" || hostName().MatchString(strings.TrimPrefix(entry, "*."))
}

// parsePort returns 0 if s is no port.
func parsePort(s string) int {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

// normalize leaves a host that is not ASCII as it is, and so unlisted: in lower case it could pass for another.
func normalize(host string) string {
	if strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) {
		return host
	}
	return strings.TrimSuffix(strings.Trim(strings.ToLower(host), "[]"), ".")
}

// literal returns the addresses that host spells out, or nil if it is a name to look up.
func literal(host string) []netip.Addr {
	if host == localhost {
		return slices.Clone(loopback)
	}
	address, err := netip.ParseAddr(host)
	if err != nil || address.Zone() != "" {
		return nil
	}
	return []netip.Addr{address.Unmap()}
}

// lists reports whether an entry for the port passes a test. A malformed entry allows nothing.
func (p Policy) lists(port int, test func(rule) bool) bool {
	return slices.ContainsFunc(p.Hosts, func(entry string) bool {
		r, ok := parseRule(entry)
		return ok && (r.port == 0 || r.port == port) && test(r)
	})
}

func (p Policy) listsAddress(address netip.Addr, port int) bool {
	return p.lists(port, func(r rule) bool {
		return slices.ContainsFunc(r.addresses, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
	})
}

// Allows reports whether the list covers a name or an address. It looks nothing up,
// so a connection may still be refused for where a name leads.
func (p Policy) Allows(host string, port int) bool {
	host = normalize(host)
	if addresses := literal(host); addresses != nil {
		return slices.ContainsFunc(addresses, func(address netip.Addr) bool { return p.listsAddress(address, port) })
	}
	return hostName().MatchString(host) && p.lists(port, func(r rule) bool {
		suffix, wild := strings.CutPrefix(r.name, "*")
		return r.name == host || wild && strings.HasSuffix(host, suffix)
	})
}

// reserved are the ranges, besides those that [netip.Addr] knows, that are not the public internet.
var reserved = []string{
	"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
	"168.63.129.16/32", // Azure's services for its machines
	"::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10",
}

// isPublic reports whether address is on the internet, and none of own.
func isPublic(address netip.Addr, own []netip.Addr) bool {
	if netip.MustParsePrefix("64:ff9b::/96").Contains(address) { // NAT64 leads to the IPv4 address at its end
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	isReserved := slices.ContainsFunc(reserved, func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(address) })
	return address.IsGlobalUnicast() && !address.IsPrivate() && !isReserved && !slices.Contains(own, address)
}

// ownAddresses returns those of this machine's interfaces.
func ownAddresses() ([]netip.Addr, error) {
	found, err := net.InterfaceAddrs()
	var own []netip.Addr
	for _, address := range found {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own, err
}
