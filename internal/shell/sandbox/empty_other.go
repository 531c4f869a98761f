//go:build !linux

package sandbox

// IsEmpty reports whether all that the Box's programs started is known to have ended. Only Linux can tell.
func (*Box) IsEmpty() bool { return false }

// EndSpares does nothing, since only Linux has helper processes.
func EndSpares() error { return nil }
