package skills

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/defs/sampletest"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/text"
)

func md(front ...string) string {
	return "---\ndescription: Does it.\n" + strings.Join(front, "\n") + "\n---\nBody.\n"
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// dirOf is a folder of files, named without links as a Set names it.
func dirOf(t testing.TB, files fixture.Files) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(fixture.Dir(t, files))
	must(t, err)
	return dir
}

func scan(dirs ...string) *Set { return Open(Options{Dirs: dirs}).Scan() }

func get(t *testing.T, set *Set, name string) Skill {
	t.Helper()
	skill, err := set.Get(name)
	must(t, err)
	return skill
}

func names(list []Skill) string {
	var s []string
	for _, skill := range list {
		s = append(s, skill.Name)
	}
	return strings.Join(s, " ")
}

func problems(set *Set, dir string) []string {
	var s []string
	for _, p := range set.Problems() {
		s = append(s, fmt.Sprint(p.Kind, " ", filepath.ToSlash(strings.TrimPrefix(p.Path, dir))))
	}
	slices.Sort(s)
	return s
}

func TestDiscovery(t *testing.T) {
	dir := dirOf(t, fixture.Files{
		"a/SKILL.md": md(), "a/examples/x/SKILL.md": md(), "lower/skill.md": md(), "flat.md": md(),
		".curated/team/nested/SKILL.md": md(), "ml-fit/SKILL.md": md("name: Fit"),
		"README.md": md(), "notes.md": "Notes.", "src/skill.go": "package x", "src/doc.md": md(),
		"node_modules/x/SKILL.md": md(), "bare/SKILL.md": "# Title\n\nFirst\nlines.\n\nMore.",
		"miss/SKILLS.MD": md(), "open/SKILL.md": "---\nname: x\n", "binary/SKILL.md": "\x00\x01\x02\x00\x00\xff\x03",
		"empty/SKILL.md": "", "1/2/3/4/5/six/SKILL.md": md(), "1/2/3/4/5/6/7/SKILL.md": md(),
		"odd/SKILL.md": md("priority: high", "disable-model-invocation: maybe"),
	})
	set := scan(filepath.Join(dir, "absent"), dir, dir)
	equal(t, names(set.All()), "Fit a bare flat lower nested odd six")
	equal(t, slices.Compact(problems(set, dir)), []string{"skipped /1/2/3/4/5/6/7", "skipped /binary/SKILL.md", "skipped /empty/SKILL.md",
		"skipped /miss/SKILLS.MD", "skipped /open/SKILL.md", "warning /bare/SKILL.md", "warning /odd/SKILL.md", "warning /src/doc.md"})
	equal(t, len(set.Problems()), 9)
	equal(t, set.Roots(), []string{dir})
	equal(t, get(t, set, "bare").Description, "First lines.")
	equal(t, []string{get(t, set, "ML-FIT").Name, get(t, set, "fit").Name, get(t, set, "flat.md").Dir()}, []string{"Fit", "Fit", ""})
	equal(t, get(t, set, "odd").Manual, true)
	_, err := set.Get("nestde")
	fixture.Contains(t, fmt.Sprint(err), `did you mean "nested"?`)
	fixture.Contains(t, fmt.Sprint(discover(dir, 3).problems), "first 3 folders")
}

func TestSameName(t *testing.T) {
	dir := dirOf(t, fixture.Files{
		"near/a/SKILL.md": md("name: review"), "near/review/SKILL.md": md(), "near/team/review/SKILL.md": md(),
		"far/Review.md": md(), "far/other.md": md(),
	})
	set := scan(filepath.Join(dir, "near"), filepath.Join(dir, "far"))
	equal(t, names(set.All()), "a review team/review other")
	equal(t, problems(set, dir), []string{"shadowed /far/Review.md", "warning /near/a/SKILL.md", "warning /near/team/review/SKILL.md"})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const source = "\n\n---\nname: 007\ndescription: Fix é #12: now\n---\nBody.\n"
	utf16 := []byte("\xff\xfe")
	for _, r := range source {
		utf16 = append(utf16, byte(r), 0)
	}
	for _, saved := range []string{"\ufeff" + source, strings.ReplaceAll(source, "\n", "\r\n"), string(utf16)} {
		skill := get(t, scan(dirOf(t, fixture.Files{"x/SKILL.md": saved})), "007")
		body, err := skill.body("")
		must(t, err)
		equal(t, skill.Description+"|"+body, "Fix é #12: now|Body.")
	}
}

func TestScanSeesChanges(t *testing.T) {
	dir := dirOf(t, fixture.Files{"a.md": md("name: one")})
	library := Open(Options{Dirs: []string{dir}})
	last := library.Scan()
	equal(t, library.Scan() == last, true)
	for _, source := range []string{md("name: two"), md("name: two") + "More."} {
		fixture.Write(t, dir, fixture.Files{"a.md": source})
		set := library.Scan()
		equal(t, []any{names(set.All()), set == last}, []any{"two", false})
		last = set
	}
	must(t, os.Remove(filepath.Join(dir, "a.md")))
	equal(t, names(library.Scan().All()), "")

	var wg sync.WaitGroup
	for i := range 64 {
		wg.Go(func() {
			name := fmt.Sprint("s", i)
			if err := os.WriteFile(filepath.Join(dir, name+".md"), []byte(md()), 0o600); err != nil {
				t.Error(err)
			}
			if _, err := library.Scan().Get(name); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestBuiltins(t *testing.T) {
	o := Options{CacheDir: dirOf(t, nil)}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { equal(t, problems(Open(o).Scan(), ""), []string(nil)) })
	}
	wg.Wait()
	library := Open(o)
	set := library.Scan()
	skill := get(t, set, "code-review")
	equal(t, skill.Source, "builtin")

	must(t, os.WriteFile(skill.Path, []byte("damaged"), 0o600))
	other := get(t, set, "pdf").Dir()
	must(t, os.RemoveAll(other))
	must(t, os.WriteFile(other, nil, 0o600))
	equal(t, library.Scan() == set, true)
	files, version := builtinFiles()
	for _, f := range files {
		equal(t, f.isAt(filepath.Join(o.CacheDir, "skills", version, f.rel)), true)
	}

	blocked := Open(Options{CacheDir: skill.Path}).Scan()
	fixture.Contains(t, fmt.Sprint(blocked.Problems()), "cannot unpack")
}

func TestSamples(t *testing.T) {
	dir, samples := sampletest.Load(t)
	checkSamples(t, dir, samples)
}

// TestTypicalFiles is TestSamples for the shapes that public files have most often.
func TestTypicalFiles(t *testing.T) {
	dir := dirOf(t, fixture.Files{
		"skills/plain/SKILL.md":  "---\nname: plain\ndescription: Use when: bug #12 is back\nargument-hint: [a] [b]\n---\nBody.",
		"skills/quoted/SKILL.md": "---\ndescription: \"Says \\\"hi\\\".\"\nallowed-tools: Bash(git:*) Read\n---\nBody.",
		"skills/folded/SKILL.md": "---\ndescription: >\n  Two\n  lines.\nmetadata:\n  version: 1.0\n---\nBody.",
	})
	checkSamples(t, dir, []sampletest.Sample{
		{Path: "skills/plain/SKILL.md", Kind: "skill", DescriptionPrefix: "Use when: bug #12 is back"},
		{Path: "skills/quoted/SKILL.md", Kind: "skill", DescriptionPrefix: `Says "hi".`},
		{Path: "skills/folded/SKILL.md", Kind: "skill", DescriptionPrefix: "Two lines."},
	})
}

// checkSamples checks that each skill loads with its description.
func checkSamples(t *testing.T, dir string, samples []sampletest.Sample) {
	t.Helper()
	all := scan(filepath.Join(dir, "skills")).All()
	for _, sample := range samples {
		if sample.Kind != "skill" {
			continue
		}
		i := slices.IndexFunc(all, func(s Skill) bool { return strings.HasSuffix(filepath.ToSlash(s.Path), sample.Path) })
		if i < 0 || !strings.HasPrefix(all[i].Description, text.OneLine(sample.DescriptionPrefix)) {
			t.Errorf("%s did not load with the description %q", sample.Path, sample.DescriptionPrefix)
		}
	}
}

func BenchmarkScan(b *testing.B) {
	const count = 2000
	files := fixture.Files{}
	for i := range count {
		files[fmt.Sprintf("skill-%d/SKILL.md", i)] = fmt.Sprintf(
			"---\nname: skill-%d\ndescription: %s\nallowed-tools: [Read, Bash]\nmetadata:\n  version: \"1.0\"\n---\n%s",
			i, strings.Repeat("Reviews a change for bugs. ", 10), strings.Repeat("One line of the instructions — as long as most.\n", 150))
	}
	o := Options{Dirs: []string{dirOf(b, files)}, CacheDir: b.TempDir()}
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			if len(Open(o).Scan().All()) < count {
				b.Fatal("skills are missing")
			}
		}
	})
	b.Run("unchanged", func(b *testing.B) {
		library := Open(o)
		library.Scan()
		for b.Loop() {
			library.Scan()
		}
	})
}
