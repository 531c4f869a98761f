//go:build unix

package walk

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func trackedFiles(t *testing.T, top, dir string) []string {
	t.Helper()
	root, err := os.OpenRoot(top)
	must(t, err)
	defer root.Close()
	files, err := Walker{}.WithTracked().Files(t.Context(), root, dir)
	must(t, err)
	return files
}

func TestTrackedFilesAgreeWithGit(t *testing.T) {
	for name, c := range map[string]struct{ init, index string }{
		"version 2": {"", "--index-version 2"},
		"version 3": {"", "--skip-worktree a.log"},
		"version 4": {"", "--index-version 4"},
		"split":     {"", "--split-index"},
		"SHA-256":   {"--object-format=sha256", "--index-version 4 --split-index"},
	} {
		t.Run(name, func(t *testing.T) {
			top := t.TempDir()
			long := "out/" + strings.Repeat("x", 200)
			files := map[string]string{".gitignore": "*.log\nout/\n", "out/.gitignore": "!*\n"}
			for _, name := range []string{"a.log", "b.log", "late.log", "out/a", "out/b", "out/deep/c", "out-d.log", "src/e.log", "src/f", long} {
				files[name] = ""
			}
			for i := range 200 {
				files[fmt.Sprintf("many/%03d.log", i)] = ""
			}
			create(t, top, files)
			git(t, top, strings.Fields("init -q "+c.init)...)
			git(t, top, "config", "splitIndex.maxPercentChange", "100")
			git(t, top, "add", "-f", "a.log", "many", "out/a", "out/deep/c", "src", long)
			git(t, top, strings.Fields("update-index "+c.index)...)
			git(t, top, "rm", "-q", "--cached", "many/0*", "many/1[0-4]*", "many/170.log")
			git(t, top, "add", "-f", "late.log")

			listed := git(t, top, "ls-files", "-co", "--exclude-standard")
			want := slices.Sorted(strings.FieldsSeq(listed))
			if diff := cmp.Diff(want, trackedFiles(t, top, ".")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			root, err := os.OpenRoot(top)
			must(t, err)
			defer root.Close()
			for name := range files {
				ignored, err := Walker{}.WithTracked().Ignored(root, name)
				if err != nil || ignored == slices.Contains(want, name) {
					t.Errorf("Ignored(%s) = %t, %v", name, ignored, err)
				}
			}
			expect(t, top, ".", ".gitignore", "src/f")
		})
	}
}

func TestTrackedFilesInOtherLayouts(t *testing.T) {
	top := t.TempDir()
	create(t, top, map[string]string{
		".gitignore": "*.log\nout/\n", "src/a.log": "", "src/b.log": "", "src/gone.log": "", "src/c": "", "logs/kept.log": "", "logs/new.log": "",
		"out/sub/.gitignore": "*.o\n", "out/sub/a.o": "", "out/sub/b.o": "", "out/linked/a": "",
	})
	commit := func(dir string, paths ...string) {
		git(t, dir, "init", "-q")
		git(t, dir, append([]string{"add", "-f"}, paths...)...)
		git(t, dir, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "Start")
	}
	commit(filepath.Join(top, "out/sub"), "a.o")
	commit(top, ".gitignore", "src/a.log", "src/gone.log", "logs/kept.log", "out")
	worktree := filepath.Join(t.TempDir(), "w")
	git(t, top, "worktree", "add", "-q", worktree)
	must(t, os.Remove(filepath.Join(top, "src/gone.log")))
	must(t, os.RemoveAll(filepath.Join(top, "out/linked")))
	must(t, os.Symlink(filepath.Join(worktree, "out/linked"), filepath.Join(top, "out/linked")))

	for _, c := range []struct{ root, dir, want string }{
		{top, ".", ".gitignore logs/kept.log out/sub/.gitignore out/sub/a.o src/a.log src/c"},
		{top, "src", "src/a.log src/c"},
		{top, "logs", "logs/kept.log logs/new.log"}, // a folder of ignored files is listed whole if it is named
		{filepath.Join(top, "src"), ".", "a.log c"},
		{worktree, ".", ".gitignore logs/kept.log out/linked/a src/a.log src/gone.log"},
	} {
		if got := strings.Join(trackedFiles(t, c.root, c.dir), " "); got != c.want {
			t.Errorf("%s in %s: got %s, want %s", c.dir, c.root, got, c.want)
		}
	}
}

func FuzzIndex(f *testing.F) {
	entry := strings.Repeat("\x00", 62)
	f.Add("DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + entry + "a\x00link\x00\x00\x00\x10\x00\x00\x00\x01\x00\x00\x00\x01\xff\xff\xff\xff\xff\xff\xff\xff" + entry)
	f.Add("DIRC\x00\x00\x00\x04\xff\xff\xff\xff" + entry + "\x00ab\x00" + entry + "\xff\xff\x01c\x00")
	f.Fuzz(func(t *testing.T, data string) {
		names, link := parseIndex(data, 20)
		r := indexReader{rest: link}
		if kept := r.withoutDeleted(names); len(kept) > len(names) || len(names) > len(data)/len(entry) {
			t.Errorf("%d bytes gave %d names, of which %d are kept", len(data), len(names), len(kept))
		}
	})
}
