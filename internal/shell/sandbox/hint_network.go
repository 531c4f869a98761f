package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// These match what programs print when the sandbox keeps them from a server.
var (
	// noNetwork says that nothing outside the machine could be reached.
	noNetwork = text.Regexp(`(?i)could not resolve host|temporary failure in name resolution|network is unreachable|name or service not known` +
		`|nodename nor servname|lookup \S+ on \S+:53|lookup \S+: no such host|UnknownHostException|\b(EAI_AGAIN|ENETUNREACH|ENOTCACHED)\b|getaddrinfo ENOTFOUND` +
		`|in offline mode and the artifact|--offline was specified|you're using offline mode|` + uvDisabled +
		`|could not be found in registry index|\(from versions: none\)` +
		`|reading file://\S+/cache/download/|cannot find module providing package|failed to connect to [^l1:]\S* port`)
	uvOffline = text.Regexp(`(?i)` + uvDisabled)
	// listenDenied and connectDenied say that a socket was not permitted. Python names the call on an earlier line.
	listenDenied = text.Regexp(`(?i)\blisten (tcp|udp).*` + denied + `|\blisten (EACCES|EPERM)|\bbind\b[^/\n]*: ` + denied +
		`|BindException: ` + denied + `|\.bind\(.*\n(.*\n)?.*\[Errno 13?\] ` + denied + `\r?(\n|$)|attempting to bind on address.*` + denied)
	connectDenied = text.Regexp(`(?i)\bdial (tcp|udp).*` + denied + `|\bconnect (EACCES|EPERM)|(connect|socket|/dev/tcp/)[^/\n]*: ` + denied +
		`|\.connect\(.*\n(.*\n)?.*\[Errno 13?\] ` + denied + `\r?(\n|$)|urlopen error \[Errno 13?\]`)
	// noServer says that nothing listens at an address.
	noServer = text.Regexp(`(?i)connection ?refused|ECONNREFUSED|failed to connect|connection to \S+ refused|connect call failed|all connection attempts failed`)
	// localPort finds the port of an address on the loopback.
	localPort = text.Regexp(`(?:(?:localhost|127\.0\.0\.1|::1\]?)(?:[:/ ]|['"], ?(?:port=)?)|\bport )(\d{1,5})\b`)
)

const (
	denied     = `(permission denied|(operation )?not permitted)`
	uvDisabled = `network (connectivity is|was) disabled`
	offNetwork = "The sandbox keeps this command off the network and away from this machine's servers"
)

// networkHint explains a failure that the machine's network would have prevented, or is "".
func (h hinter) networkHint(output string) string {
	if h.Network || h.support.Network == NetworkOpen {
		return ""
	}
	if refusal := h.refusal(); refusal != "" {
		return refusal
	}
	if hint := h.deniedSocketHint(output); hint != "" {
		return hint
	}
	if h.hasHosts && uvOffline().MatchString(output) {
		return "muster keeps uv offline, since it sees no index of uv's in `sandbox.hosts`. If that does list the index, set UV_OFFLINE=0."
	}
	if noNetwork().MatchString(output) {
		return offNetwork + h.networkRemedy()
	}
	// A refusal on the loopback is an ordinary failure, unless the server is there outside the sandbox.
	ports, refused := h.refusedPorts(output)
	if !refused {
		return ""
	}
	if servedOutside(ports) {
		return offNetwork + h.networkRemedy()
	}
	if len(ports) == 0 && h.support.Network == NetworkPrivate {
		return "If the server that refused runs outside the sandbox, this command cannot see it" + h.networkRemedy()
	}
	return ""
}

// deniedSocketHint explains a socket that was not permitted, or is "". A test of the command's own server
// needs only a loopback, so it is not told to open the network.
func (h hinter) deniedSocketHint(output string) string {
	if h.support.Network != NetworkBlocked {
		return ""
	}
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(output)), func(line string) bool { return strings.Contains(line, "unix") })
	output = strings.Join(lines, "")
	listens := listenDenied().MatchString(output)
	if !listens && !connectDenied().MatchString(output) {
		return ""
	}
	ports := portsIn(output)
	ownServer := listens || len(ports) > 0 && !servedOutside(ports) // Landlock lets Go listen, and refuses only its client
	if ownServer && h.support.NoLoopback != "" {
		return "The sandbox cannot give this command a loopback of its own, so it cannot use a server that it starts. " + h.support.NoLoopback
	}
	return offNetwork + h.networkRemedy()
}

// servedOutside reports whether this machine has a server on one of the ports.
func servedOutside(ports []int) bool {
	listening := listeningPorts()
	return slices.ContainsFunc(ports, func(port int) bool { return listening[port] })
}

// networkRemedy ends a sentence with the settings that would help, the narrowest first.
func (h hinter) networkRemedy() string {
	all := fmt.Sprintf("`%s: true` allows all", cmp.Or(h.networkSetting, "sandbox.network"))
	switch {
	case !h.support.Hosts:
		return "; " + all + ", and `sandbox.hosts` cannot allow only some on this system. " + h.support.NoLoopback
	case h.whyNoHosts != "":
		return "; " + all + ". " + h.whyNoHosts
	case h.hasHosts:
		return "; it reaches those in `sandbox.hosts`, but other machines only through $HTTPS_PROXY, and " + all + "."
	}
	return "; `sandbox.hosts` allows those that it lists, and " + all + "."
}

// refusedPorts reports whether a connection was refused, and the ports that it may have been to.
// Python and Java name none, so the rest of the output and the command are searched then.
func (h hinter) refusedPorts(output string) (ports []int, refused bool) {
	for line := range strings.Lines(output) {
		if noServer().MatchString(line) {
			refused = true
			ports = append(ports, portsIn(line)...)
		}
	}
	if refused && len(ports) == 0 {
		ports = portsIn(output + "\n" + h.command)
	}
	return ports, refused
}

func portsIn(s string) (ports []int) {
	for _, match := range localPort().FindAllStringSubmatch(s, -1) {
		port, _ := strconv.Atoi(match[1]) // the pattern matches only digits
		ports = append(ports, port)
	}
	return ports
}
