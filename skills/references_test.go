package skills

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestDeadLinks(t *testing.T) {
	project := dirOf(t, fixture.Files{"docs/style.md": "", "scripts/build.sh": ""})
	for body, want := range map[string]ProblemKind{
		"[a](gone.md#top)":                       Mistake,
		"![a](img/gone.png)":                     Mistake,
		"[a][1]\n\n[1]: ./gone.md":               Mistake,
		"Read `references/gone.md`.":             Mistake,
		"[a](references/gone.md)":                Mistake,
		"Run ${CLAUDE_SKILL_DIR}/docs/style.md.": Mistake,
		"Use assets/gone.png.":                   Mistake,
		"Write scripts/new.sh.":                  Warning,

		"[a](references/a%20b.md) [b](<references/a b.md>) [c](assets/) [d](${CLAUDE_SKILL_DIR}/assets/x.png)": "",
		"[a](docs/style.md), scripts/build.sh and other/references/gone.md":                                    "",
		"[a](https://example.com/a.md) [b](#top) [c](URL) [d]({name}.md) [e](/api/v1) [f](mailto:a@b.c)":       "",
		"`[a](gone.md)`\n```\n[a](gone.md)\n```":                                                               "",
	} {
		dir := dirOf(t, fixture.Files{"s/SKILL.md": "---\ndescription: S.\n---\n" + body, "s/references/a b.md": "", "s/assets/x.png": ""})
		var got ProblemKind
		for _, p := range get(t, scan(dir), "s").DeadLinks(project) {
			got += p.Kind
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestMisspeltKeys(t *testing.T) {
	for line, meant := range map[string]string{
		"trigger: a": "triggers", "Trigers: a": "triggers", "required-tools: bash": "required_tools", "whenToUse: a": "when_to_use",
		"disable_model_invocation: true": manualKey, "prioirty: 1": "priority",
		"version: 1": "", "tags: [a]": "", "tools: [cursor]": "", "argument_hint: a": "", "descriptions: more": "",
	} {
		set := scan(dirOf(t, fixture.Files{"s.md": "---\ndescription: S.\n" + line + "\n---\nBody."}))
		var got string
		for _, p := range set.Problems() {
			_, got, _ = strings.Cut(strings.TrimSuffix(p.Message, "?"), "did you mean ")
			equal(t, p.Kind, Mistake)
		}
		equal(t, got, meant)
		equal(t, get(t, set, "s").Manual, meant == manualKey)
	}
}

func TestTheCatalogGivesTheBuiltInFolderOnce(t *testing.T) {
	cache := t.TempDir()
	set := Open(Options{CacheDir: cache}).Scan()
	for byTool, want := range map[bool]int{false: 1, true: 0} {
		got, err := set.Catalog(CatalogOptions{ByTool: byTool})
		must(t, err)
		equal(t, strings.Count(got, "SKILL.md"), want)
	}
	for _, skill := range set.All() {
		equal(t, len(skill.DeadLinks(cache)), 0)
	}
}
