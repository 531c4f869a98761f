package wholefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestWrite(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		options Options
		perm    os.FileMode
		prefix  string
	}{
		"defaults": {perm: 0o600, prefix: ".muster-"},
		"options":  {options: Options{Perm: 0o400, NoSync: true, TempPrefix: "tmp_"}, perm: 0o400, prefix: "tmp_"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			path := filepath.Join(dir, "file")
			err := test.options.Write(path, func(w io.Writer) error {
				entries, _ := os.ReadDir(dir)
				if len(entries) != 1 || !strings.HasPrefix(entries[0].Name(), test.prefix) {
					t.Errorf("during the write, the folder holds %v", entries)
				}
				_, err := io.WriteString(w, "new")
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
			holdsOnly(t, path, "new")
			info, err := os.Stat(path)
			if err != nil {
				t.Fatal(err)
			}
			if runtime.GOOS != "windows" && info.Mode().Perm() != test.perm {
				t.Errorf("the mode is %v, want %v", info.Mode().Perm(), test.perm)
			}
		})
	}
}

func TestAFailedWriteKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "file")
	if err := WriteBytes(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	failure := errors.New("failed halfway")
	err := Write(path, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return failure
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v, want %v", err, failure)
	}
	holdsOnly(t, path, "old")
}

// holdsOnly checks that path has the given content, and that nothing is left beside it.
func holdsOnly(t *testing.T, path, want string) {
	t.Helper()
	if data, err := os.ReadFile(path); err != nil || string(data) != want {
		t.Errorf("the file holds %q (%v), want %q", data, err, want)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}
