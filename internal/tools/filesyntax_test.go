//go:build unix

package tools

import (
	"os"
	"path/filepath"
	"testing"
)

func TestACheckerThatCannotStartReportsNoSyntaxError(t *testing.T) {
	for _, shim := range []string{"exec /no/such/python", "set -e\necho > /no/such/folder/file"} {
		bin := t.TempDir()
		a := newAgent(t, files{})
		a.must(os.WriteFile(filepath.Join(bin, "python3"), []byte("#!/usr/bin/env bash\n"+shim+"\n"), 0o755))
		t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		a.config.SpillDir = t.TempDir()
		a.gives("write", args{"path": "a.py", "content": "x = 1\n"}, "Created a.py (1 line).")
	}
}
