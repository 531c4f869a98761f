//go:build !linux && !darwin

package reads

// Reset does nothing on this system.
func Reset([]string) {}

// Any cannot tell on this system.
func Any([]string) *bool { return nil }
