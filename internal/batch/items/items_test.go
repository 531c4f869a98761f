package items

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/batch"
)

func tree(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func sample(t testing.TB) string {
	return tree(t, map[string]string{
		".gitignore": "out/\n", "out/x.go": "old", "a.go": "x\r\nold\r\n", "src/new.go": "new", "src/a.go": "old",
		"src/gen/z.go": "", "café.md": "", "app/[id]/p.ts": "", "wide.txt": "\xff\xfeo\x00l\x00d\x00", "bin": "old\x00\x00\x01",
	})
}

func TestSources(t *testing.T) {
	dir := sample(t)
	for _, c := range []struct {
		src  Source
		want string
	}{
		{Source{Files: []string{"*.go", "!gen"}}, "a.go|src/a.go|src/new.go"},
		{Source{Files: []string{"./*.go", "app/[id]/*"}}, "a.go|app/[id]/p.ts"},
		{Source{Files: []string{dir + "/src/*"}}, "src/a.go|src/new.go"},
		{Source{Files: []string{"out"}}, ""},
		{Source{Grep: "^old$"}, "a.go|src/a.go|wide.txt"},
		{Source{Grep: "old", Files: []string{"src"}}, "src/a.go"},
		{Source{Grep: "old", List: "-", Stdin: strings.NewReader("src/a.go\nout/x.go\nsrc/new.go\na.go")}, "src/a.go|a.go"},
		{Source{Files: []string{"*.go"}, Group: "dir"}, ".|src|src/gen"},
		{Source{Files: []string{"src/"}, Group: "2"}, "src/a.go, src/gen/z.go|src/new.go"},
		{Source{}, "error: --files"},
		{Source{Files: []string{"["}}, "error: --files"},
		{Source{Files: []string{"../*"}}, "error: --files"},
		{Source{Grep: "("}, "error: --grep"},
		{Source{Grep: "x", Group: "0"}, "error: --group"},
		{Source{Grep: "x", Shard: "0/2"}, "error: --shard"},
		{Source{List: "nothing.csv"}, "error: --items"},
		{Source{List: "-", Stdin: strings.NewReader("prose"), Group: "2"}, "error: --group"},
		{Source{List: "-", Stdin: strings.NewReader(strings.Repeat("x\n", maxItems+1))}, "error: 1,000,000"},
	} {
		c.src.Dir = dir
		items, _, err := Load(t.Context(), c.src)
		expect(t, c.src, show(items, "{item}"), err, c.want)
	}
}

func show(items []batch.Item, template string) string {
	var shown []string
	for _, item := range items {
		shown = append(shown, item.Expand(template))
	}
	return strings.Join(shown, "|")
}

// expect compares a result with want, which may be "error: " and a part of the message.
func expect(t *testing.T, input any, got string, err error, want string) {
	t.Helper()
	if part, fails := strings.CutPrefix(want, "error: "); fails != (err != nil) ||
		fails && !strings.Contains(err.Error(), part) || !fails && got != want {
		t.Errorf("%#v: got %q, %v; want %q", input, got, err, want)
	}
}

func TestShardsAreStable(t *testing.T) {
	shard := func(n, i int) []string {
		var list strings.Builder
		for k := range n {
			fmt.Fprintln(&list, k)
		}
		items, _, _ := Load(t.Context(), Source{List: "-", Stdin: strings.NewReader(list.String()), Shard: fmt.Sprint(i, "/3")})
		return strings.Split(show(items, "{item}"), "|")
	}
	var all []string
	for i := 1; i <= 3; i++ {
		few, many := shard(300, i), shard(400, i)
		if all = append(all, few...); len(few) < 70 || !slices.Equal(few, many[:len(few)]) {
			t.Errorf("shard %d is uneven or moved: %v", i, few)
		}
	}
	if slices.Sort(all); len(all) != 300 || len(slices.Compact(all)) != 300 {
		t.Error("the shards are no partition")
	}
}

func TestScope(t *testing.T) {
	file := batch.Item{Name: "[a]*.go", Paths: []string{"[a]*.go"}, Values: map[string]string{"pkg": "{x,y}"}}
	group := batch.Item{Name: "a, b", Paths: []string{"a", "b"}}
	for _, c := range []struct {
		globs, path string
		item        batch.Item
		want        bool
	}{
		{"{item}", "[a]*.go", file, true}, {"{item}", "ab.go", file, false}, {"{item}", "sub/[a]*.go", file, false},
		{"{pkg}/**", "{x,y}/z", file, true}, {"{pkg}/**", "x/z", file, false}, {"*.{md,txt}", "d/a.md", file, true},
		{"docs !*.png", "docs/a/b.png", file, false}, {"docs", "docs/a/b", file, true},
		{"{item}", "b", group, true}, {"{item}", "c", group, false}, {"", "c", group, true},
	} {
		if globs := strings.Fields(c.globs); CheckScope(globs) != nil || InScope(globs, c.item, c.path) != c.want {
			t.Errorf("%q on %q: want %v", c.globs, c.path, c.want)
		}
	}
	for _, bad := range []string{"", "[", "/etc", "../x"} {
		if CheckScope([]string{bad}) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func BenchmarkGrep10000(b *testing.B) {
	files := map[string]string{}
	for i := range 10000 {
		files[fmt.Sprintf("p%d/f%d.go", i/50, i)] = strings.Repeat("func f() {}\n", 300) + "io/ioutil"
	}
	src := Source{Dir: tree(b, files), Files: []string{"*.go"}, Grep: "io/ioutil"}
	for b.Loop() {
		if items, _, err := Load(b.Context(), src); len(items) != len(files) {
			b.Fatal(len(items), err)
		}
	}
}
