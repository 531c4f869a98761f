//go:build unix

package walk

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// A fixed seed keeps the suite repeatable; the command line can still override it.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	goleak.VerifyTestMain(m)
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t rapid.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		must(t, os.WriteFile(name, []byte(content), 0o644))
	}
}

func expect(t rapid.TB, top, dir string, want ...string) {
	t.Helper()
	root, err := os.OpenRoot(top)
	must(t, err)
	defer root.Close()
	got, err := Files(context.Background(), root, dir)
	must(t, err)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("Files(%q) (-want +got):\n%s", dir, diff)
	}
}

func git(t rapid.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "core.ignoreCase=false"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	must(t, err)
	return string(out)
}

// ignoreContent leaves out "a**/b", where git 2.39 departs from its own manual.
func ignoreContent() *rapid.Generator[string] {
	name := rapid.SampledFrom([]string{
		"a", "b", "d", "e", "a", "d", "*", "*", "**", "**", "***", "?", "??", "*.go", "a*", "*b", "*a*", "?**", "[ab]", "[!a]", "[^a-c]*",
		"[a-]", "[]a]", `[\]]`, "[b-a]", "[[:digit:]]", "[[:alpha:][:punct:]]", "[[:no:]]", "[[:a]", "[a", "[a/d]", `\#x`, "#x", `\!x`, `x\ `, `\*`, `a\`, "é", " a", "",
	})
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "", "!", "!", "/", "!/"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(name, 1, rapid.SampledFrom([]int{1, 1, 2, 3}).Draw(t, "most")).Draw(t, "names"), "/") +
			rapid.SampledFrom([]string{"\n", "\n", "\r\n", "/\n", "  \n", "/ \r\n"}).Draw(t, "end")
	})
	return rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(t, "bom") + strings.Join(rapid.SliceOfN(line, 0, 4).Draw(t, "lines"), "")
	})
}

func TestFilesAgreesWithGit(t *testing.T) {
	top := t.TempDir()
	git(t, top, "init", "-q")
	for _, dir := range []string{"", "d", "d/d", "d/e", "d/e/d", "e"} {
		for _, name := range []string{"a", "b", "ab", "a.go", "1", "]", "-", "*", "#x", "!x", "x ", " a", "é"} {
			create(t, top, map[string]string{filepath.Join(dir, name): ""})
		}
	}
	must(t, os.Symlink("../d", filepath.Join(top, "e", "d")))
	rapid.Check(t, func(t *rapid.T) {
		for _, name := range []string{".git/info/exclude", ".gitignore", "d/.gitignore", "d/e/.gitignore"} {
			create(t, top, map[string]string{name: ignoreContent().Draw(t, name)})
		}
		listed := func(dir string, args ...string) []string {
			out := git(t, dir, append([]string{"ls-files", "-coz", "--exclude-standard"}, args...)...)
			return slices.Sorted(strings.FieldsFuncSeq(out, func(r rune) bool { return r == 0 }))
		}
		expect(t, top, ".", listed(top)...)
		if want := listed(top, "d/e"); len(want) > 0 {
			expect(t, top, "d/e", want...)
			expect(t, filepath.Join(top, "d/e"), ".", listed(filepath.Join(top, "d/e"))...)
		}
	})
}

func TestRespelledPatternsAgreeWithGit(t *testing.T) {
	top := t.TempDir()
	git(t, top, "init", "-q")
	create(t, top, map[string]string{"a": "", "b": "", "-": "", "1": "", "d/a": "", "d/b": ""})
	for _, pattern := range []string{"[^/]", "d/[^/]*", "*\n![a/]", "[a-Z]", "[!b-a]", "[+-/]", "[/-9]", "[--/]", `d\/a`} {
		create(t, top, map[string]string{".gitignore": pattern})
		out := git(t, top, "ls-files", "-coz", "--exclude-standard")
		t.Log(pattern)
		expect(t, top, ".", slices.Sorted(strings.FieldsFuncSeq(out, func(r rune) bool { return r == 0 }))...)
	}
}

func TestInnerFileBringsBackAFolder(t *testing.T) {
	top := t.TempDir()
	create(t, top, map[string]string{".gitignore": "out/\n", "out/x": "", "sub/.gitignore": "!out/\n", "sub/out/x": ""})
	expect(t, top, ".", ".gitignore", "sub/.gitignore", "sub/out/x")
}

func TestNamingAnIgnoredFolderListsIt(t *testing.T) {
	top := t.TempDir()
	create(t, top, map[string]string{
		".git/HEAD": "", ".gitignore": "modules/\ndist/\nlogs/*\n", "modules/p/dist/x": "", "modules/p/y": "", "logs/z": "",
		"env/.gitignore": "*", "env/lib/w": "",
	})
	expect(t, top, ".", ".gitignore")
	expect(t, top, "modules/p", "modules/p/dist/x", "modules/p/y")
	expect(t, top, "logs", "logs/z")
	expect(t, top, "env", "env/.gitignore", "env/lib/w")
	expect(t, top, "logs/z", "logs/z")
	expect(t, filepath.Join(top, "modules/p"), ".", "dist/x", "y")
}

func TestNestedRepositoryHasItsOwnRules(t *testing.T) {
	top := t.TempDir()
	create(t, top, map[string]string{
		".gitignore": "*.a", "x.a": "", "sub/x.a": "", "sub/x.b": "", "sub/.git": "gitdir: ../.git/worktrees/sub\n",
		".git/worktrees/sub/commondir": "../..\n", ".git/info/exclude": "*.b",
	})
	expect(t, top, ".", ".gitignore", "sub/x.a")
}

func TestOddEntriesAreSkipped(t *testing.T) {
	top := t.TempDir()
	create(t, top, map[string]string{"a": "", "locked/b": ""})
	must(t, syscall.Mkfifo(filepath.Join(top, ".gitignore"), 0o644))
	must(t, os.Symlink(".", filepath.Join(top, "loop")))
	must(t, os.Chmod(filepath.Join(top, "locked"), 0))
	t.Cleanup(func() { _ = os.Chmod(filepath.Join(top, "locked"), 0o755) })
	if os.Getuid() == 0 {
		expect(t, top, ".", "a", "locked/b", "loop")
	} else {
		expect(t, top, ".", "a", "loop")
	}
}

func TestFilesErrors(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	defer root.Close()
	if _, err := Files(t.Context(), root, "missing"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("missing folder: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Files(ctx, root, "."); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add("!/a/**/[[:alpha:]x-z]\\ \r\n", "a/b/c ")
	f.Add(strings.Repeat("*a", 40)+"b*", strings.Repeat("a", 200))
	f.Fuzz(func(t *testing.T, file, name string) {
		names := strings.Split(name, "/")
		dir, base := strings.Join(names[:len(names)-1], "/"), names[len(names)-1]
		newRules(file, "").ignores(dir, base, false)
		if strings.ContainsAny(name, "\r\n") || slices.Contains(names, "") {
			return
		}
		escaped := []byte("/")
		for _, c := range []byte(name) {
			escaped = append(escaped, '\\', c)
		}
		if !newRules(file+"\n"+string(escaped), "").ignores(dir, base, false) {
			t.Errorf("%q does not match itself", name)
		}
	})
}
