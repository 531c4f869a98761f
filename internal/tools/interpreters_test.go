//go:build unix

package tools

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAShimIsPassedOverOnlyIfItsInterpreterStartsWithoutIt(t *testing.T) {
	const python = `case "$*" in *sys.executable*) echo "$0";; *) echo "<stdin>:1: wrong"; exit 1;; esac`
	for guard, wantCalls := range map[string]string{"": "\n", `[ "$SHIMMED" ] || exit 1;`: "\n\n\n"} {
		bin := t.TempDir()
		a := newAgent(t, files{})
		shim := "echo >>" + bin + "/calls; SHIMMED=1 exec " + bin + `/real "$@"`
		a.must(os.WriteFile(filepath.Join(bin, "python3"), []byte("#!/bin/sh\n"+shim), 0o755))
		a.must(os.WriteFile(filepath.Join(bin, "real"), []byte("#!/bin/sh\n"+guard+python), 0o755))
		t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		a.config.SpillDir = t.TempDir()
		a.config.Interpreters = &Interpreters{}
		for _, name := range []string{"a.py", "b.py"} {
			a.gives("write", args{"path": name, "content": "x =\n"}, "Created "+name+" (1 line).\n"+
				"The file is saved, but this change introduced a Python syntax error at or near line 1: wrong")
		}
		if calls := fixture.Read(bin, "calls"); calls != wantCalls {
			t.Errorf("the shim ran %d times, want %d", len(calls), len(wantCalls))
		}
	}
}
