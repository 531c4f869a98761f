//go:build unix

package tui

import (
	"os"

	"golang.org/x/sys/unix"
)

func inForeground(terminal *os.File) bool {
	owner, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	if err != nil {
		return true // it is not the controlling terminal, so it stops nobody
	}
	own, err := unix.Getpgid(0)
	return err != nil || owner == own
}
