package adapter

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/workers"
)

// How long a server may send nothing, unless [Config.IdleTimeout] says.
const (
	// A reasoning model may think in silence, and for longer when told to try hard.
	hostedStart    = 5 * time.Minute
	effortfulStart = 10 * time.Minute
	// Once it writes, it pauses only to think again.
	hostedGap = 3 * time.Minute
	// A flex request may stand in a queue for a quarter of an hour before that, and gives way to others later.
	flexStart = 15*time.Minute + effortfulStart
	flexGap   = 10 * time.Minute
	// A local server may first load the model and serve others, then read 20 tokens a second on a CPU.
	localStart    = 10 * time.Minute
	localPerToken = 50 * time.Millisecond
	// Some local servers hold a tool call back until it is whole.
	localGap = 5 * time.Minute
)

// silences returns how long the server may send nothing before its reply has begun, and after.
func (e *endpoint) silences(req workers.Request) (start, gap time.Duration) {
	switch {
	case e.IdleTimeout > 0:
		return e.IdleTimeout, e.IdleTimeout
	case e.Flex:
		return flexStart, flexGap
	case nearby(e.url.Hostname()):
		return localStart + time.Duration(req.InputTokens)*localPerToken, localGap
	case slices.Contains([]string{"high", "xhigh", "max"}, req.Effort):
		return effortfulStart, hostedGap
	default:
		return hostedStart, hostedGap
	}
}

// sharedSpace is where mesh VPNs put their machines.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

// Nearby reports whether the server is on this machine or a private network.
func (c Config) Nearby() bool { return nearby(c.Host()) }

// nearby reports whether host is this machine or on a private network, going by its spelling.
func nearby(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsUnspecified() || sharedSpace.Contains(ip)
	}
	dot := strings.LastIndexByte(host, '.')
	return dot < 0 || slices.Contains([]string{".localhost", ".local", ".internal", ".lan"}, strings.ToLower(host[dot:]))
}
