package confine

import "os"

// Features are what the kernel lets this user have.
type Features struct {
	// ABI is Landlock's version; 0 means that there is no Landlock.
	ABI int
	// Network is whether a Box gets a network namespace.
	Network bool
	// Mounts is whether it gets mount, process and IPC namespaces.
	Mounts bool
}

// The Landlock versions that brought each kind of rule.
const (
	ABIRefer    = 2
	ABITruncate = 3
	ABITCP      = 4
	ABIIoctl    = 5
	ABIScopes   = 6
	ABISockets  = 9
	ABIUDP      = 10
)

// The probe's exit code is ProbeRan plus a bit for each kind of namespace that worked.
const (
	ProbeNetwork = 1
	ProbeMounts  = 2
	ProbeRan     = 64
)

func runProbe() int {
	code := ProbeRan
	if _, err := newNetwork(); err == nil {
		code |= ProbeNetwork
	}
	if os.Getpid() == 1 && mountPrivate() == nil && setReadOnly("/") == nil {
		code |= ProbeMounts
	}
	return code
}
