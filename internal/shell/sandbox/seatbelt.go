package sandbox

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// seatbeltBase lets ordinary programs run. It leaves out the services that would act for
// them outside the sandbox: the keychain, launchd's jobs, Apple events and opening applications.
// Java asks for the type of the processor by writing kern.grade_cputype.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read user-preference-read pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm system-socket)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.logger" "com.apple.logd" "com.apple.system.notification_center")
  (global-name "com.apple.bsd.dirhelper" "com.apple.FSEvents" "com.apple.PowerManagement.control")
  (global-name "com.apple.cfprefsd.agent" "com.apple.cfprefsd.daemon" "com.apple.trustd.agent"))
(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx" "/dev/dtracehelper")
  (regex #"^/dev/(fd/|ttys)[0-9]+$"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow file-write* (regex #"` + seatbeltMktemp + `"))
`

// mktemp ignores TMPDIR, and writes in the system's temporary folder for the user. Other programs keep their
// files there too, so only names like its own are allowed, which end in eight or more random characters.
const (
	seatbeltUserTemp = `^/private/var/folders/[^/]+/[^/]+/T/`
	seatbeltRandom   = `[A-Za-z0-9][A-Za-z0-9][A-Za-z0-9][A-Za-z0-9]`
	seatbeltMktemp   = seatbeltUserTemp + `[^/.]+([.]X+)?[.]` + seatbeltRandom + seatbeltRandom + `+(/|$)`
)

const seatbeltLoopback = `(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
`

const seatbeltNetwork = `(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.networkd" "com.apple.ocspd" "com.apple.dnssd.service"))
`

// seatbeltArgs returns the arguments of sandbox-exec, up to the program. Paths are passed as
// parameters, so none can change the profile. The last rule that matches wins, so inner paths come last.
func seatbeltArgs(l confine.Layout) []string {
	var args []string
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	if l.Network {
		profile.WriteString(seatbeltNetwork)
	} else {
		profile.WriteString(seatbeltLoopback)
	}
	verb := map[bool]string{true: "allow", false: "deny"}
	for i, path := range l.Paths() {
		args = append(args, "-D", fmt.Sprintf("P%d=%s", i, path))
		// Metadata stays readable, or nothing could find its way to a folder inside a hidden one.
		fmt.Fprintf(&profile, "(%s file-read-data file-read-xattr (subpath (param \"P%d\")))\n", verb[!l.Hides(path)], i)
		fmt.Fprintf(&profile, "(%s file-write* network-bind network-inbound network-outbound (subpath (param \"P%d\")))\n", verb[l.Writes(path)], i)
	}
	return append(args, "-p", profile.String(), "--")
}
