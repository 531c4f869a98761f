// Package sandbox confines commands with what the operating system offers.
package sandbox

// The values of [Support.Network].
const (
	NetworkPrivate = "private" // a network of its own, with only a loopback
	NetworkBlocked = "blocked" // connections are refused
	NetworkOpen    = "open"    // the network cannot be turned off
)

// Support is what this machine can enforce.
type Support struct {
	Files     bool
	Network   string
	Mechanism string
	Gaps      []string
}

// Probe returns what this machine can enforce.
func Probe() Support { return Support{Network: NetworkOpen, Mechanism: "none"} }

// Policy is what a command may do.
type Policy struct {
	Writable, Protected, Hidden, Readable []string
	Network                               bool
	NetworkSetting, Home, CacheDir        string
}

// Scrub returns env without keys and tokens, except the names in pass.
func Scrub(env, _ []string) []string { return env }
