//go:build !linux

package sandbox

// IsEmpty reports whether all that the Box's programs started is known to have ended. Only Linux can tell.
func (*Box) IsEmpty() bool { return false }
