package proc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWindowsGetsGitsBashAndNeverThatOfWSL(t *testing.T) {
	root := t.TempDir()
	for name := range strings.FieldsSeq("Windows/System32/bash.exe WindowsApps/bash.exe msys/bash.exe Git/cmd/git.exe Git/mingw64/bin/git.exe Git/bin/bash.exe") {
		path := filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	for _, c := range []struct{ path, programs, want string }{
		{path: "Windows/System32 msys Git/cmd", want: "Git/bin/bash.exe"},
		{path: "Git/mingw64/bin", want: "Git/bin/bash.exe"},
		{path: "WindowsApps", programs: root, want: "Git/bin/bash.exe"},
		{path: "Windows/System32 msys", want: "msys/bash.exe"},
		{path: "Windows/System32 WindowsApps"},
	} {
		env := map[string]string{"ProgramFiles": c.programs}
		for dir := range strings.FieldsSeq(c.path) {
			env["PATH"] += filepath.Join(root, dir) + string(filepath.ListSeparator)
		}
		got, err := findGitBash(func(name string) string { return env[name] })
		if (err != nil) != (c.want == "") || err == nil && got != filepath.Join(root, c.want) {
			t.Errorf("%+v: %q, %v", c, got, err)
		}
	}
}
