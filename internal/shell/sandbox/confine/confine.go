// Package confine is the part of the sandbox that runs in its own processes on Linux: the keeper, the
// launcher and the probe. It takes over in them before main starts. The layout of paths is for every system.
//
// Go initialises a package only after its imports, and meanwhile any other whose name sorts earlier.
// Every command waits for that, so this package imports as little as it can, and nothing of muster's.
package confine

import "syscall"

// ExitCode returns the exit code of a process, or 128 plus the number of a fatal signal.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
