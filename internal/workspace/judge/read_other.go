//go:build !linux && !darwin

package judge

func markUnread([]string) {}

// wasRead cannot tell on this system.
func wasRead([]string) *bool { return nil }
