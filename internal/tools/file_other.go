//go:build !unix

package tools

import (
	"io/fs"
	"os"
)

func keepOwner(*os.File, fs.FileInfo) {}

func hasOtherLinks(fs.FileInfo) bool { return false }
