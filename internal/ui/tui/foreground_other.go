//go:build !unix

package tui

import "os"

func inForeground(*os.File) bool { return true }
