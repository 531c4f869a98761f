package skills

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestBody(t *testing.T) {
	for _, tt := range []struct{ front, body, args, want string }{
		{"", "Fix $ARGUMENTS.", "$ARGUMENTS[0] x", "Fix $ARGUMENTS[0] x."},
		{"", "Costs $0, !`date`, $HOME.", "a", "Costs $0, !`date`, $HOME.\n\nARGUMENTS: a"},
		{"", "$ARGUMENTS[1]|$ARGUMENTS[2]|$ARGUMENTS[9]", `a "b c" it's`, "b c|it's|"},
		{"argument-hint: [a]", `$0 \$1 $5`, "x y", "x $1 $5"},
		{"arguments: [from, to]", "$to $from $total", "x y", "y x $total"},
		{"", "${CLAUDE_SKILL_DIR}/run ${CLAUDE_PROJECT_DIR} ${CLAUDE_PLUGIN_ROOT}", "", "DIR/run . ${CLAUDE_PLUGIN_ROOT}"},
	} {
		skill := get(t, scan(dirOf(t, fixture.Files{"s/SKILL.md": "---\n" + tt.front + "\n---\n" + tt.body})), "s")
		got, err := skill.body(tt.args)
		must(t, err)
		equal(t, strings.ReplaceAll(got, skill.Dir(), "DIR"), tt.want)
	}
}

func TestPromptAndResources(t *testing.T) {
	files := fixture.Files{"s/SKILL.md": md(`name: 'a"<b>'`), "s/scripts/run.sh": "echo", "s/.env": "x", "big/SKILL.md": md()}
	for i := range maxResources + 1 {
		files[fmt.Sprint("big/assets/", i)] = ""
	}
	set := scan(dirOf(t, files))
	skill := get(t, set, "s")
	prompt, err := skill.Prompt("")
	must(t, err)
	equal(t, prompt, "<skill-loaded name=\"a&#34;&lt;b&gt;\">\nBody.\n\nThis skill's files are in "+skill.Dir()+
		"; open one only when you need it:\n- scripts/run.sh\n</skill-loaded>")
	content, err := skill.Resource("scripts/run.sh")
	must(t, err)
	equal(t, content, "echo")

	equal(t, len(get(t, set, "big").Resources()), maxResources)
	prompt, _ = get(t, set, "big").Prompt("")
	fixture.Contains(t, prompt, "see the rest")
}

func TestMissing(t *testing.T) {
	skill := get(t, scan(dirOf(t, fixture.Files{"s.md": md("required_tools: read_file Bash(git diff:*) mcp__db__* Laser")})), "s")
	equal(t, skill.Missing(nil), []string{"read", "bash(git diff *)", "mcp__db__*", "Laser"})
	equal(t, skill.Missing([]string{"read", "bash", "mcp__db__query"}), []string{"Laser"})
	equal(t, skill.Missing([]string{"read", "bash(git *)", "mcp__db__*", "laser"}), []string(nil))
	equal(t, Skill{RequiredTools: []string{"bash"}}.Missing([]string{"bash(git *)"}), []string{"bash"})
}

func TestMatch(t *testing.T) {
	set := scan(dirOf(t, fixture.Files{
		"go.md": md("triggers: [go, code review]"), "cpp.md": md("triggers: c++", "priority: 2"), "c.md": md("triggers: c"),
		"zh.md": md("triggers: [翻译, レビュー, แปล]"), "de.md": md("triggers: [Straße, тест]"),
		"manual.md": md("triggers: go", "disable-model-invocation: yes"),
	}))
	for text, want := range map[string]string{
		"Go, or C++20?": "cpp go", "good algorithms": "", "a CODE\n review": "go", "code reviewer": "", "c# or abc++": "", "in C.": "c",
		"请翻译一下": "zh", "用ＧＯ写": "go", "コードレビューして": "zh", "ช่วยแปลหน่อย": "zh", "STRASSE": "de", "ТЕСТ!": "de", "протест": "", "ago go": "go",
	} {
		if got := names(set.Match(text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestActive(t *testing.T) {
	set := scan(dirOf(t, fixture.Files{"a.md": md(), "b.md": md("priority: 1", "required_tools: bash")}))
	var active Active
	a, err := active.Activate(get(t, set, "a"), "", nil)
	must(t, err)
	_, err = active.Activate(get(t, set, "a"), "", nil)
	equal(t, errors.Is(err, ErrActive), true)
	_, err = active.Activate(get(t, set, "b"), "", nil)
	equal(t, err, &missingToolsError{Skill: "b", Tools: []string{"bash"}})
	b, err := active.Activate(get(t, set, "b"), "", []string{"bash"})
	must(t, err)
	equal(t, active.Prompts(), []string{b, a})
	equal(t, []bool{active.Deactivate("B"), active.Deactivate("b"), active.Has("b"), active.Has("a")}, []bool{true, false, false, true})
}

func TestCatalog(t *testing.T) {
	files := fixture.Files{
		"zebra.md":  "---\ndescription: Counts stripes.\n---\n",
		"manual.md": md("disable-model-invocation: true"), "shell.md": md("required_tools: bash"),
	}
	dir := dirOf(t, files)
	set := scan(dir)
	got, err := set.Catalog(CatalogOptions{ByTool: true})
	must(t, err)
	equal(t, got, toolHeader+"\n- zebra: Counts stripes. ("+get(t, set, "zebra").Path+")")
	equal(t, names(set.Search("manual shell", 5)), "shell")
	got, _ = scan().Catalog(CatalogOptions{})
	equal(t, got, "")

	for i := range 200 {
		files[fmt.Sprintf("filler-%d.md", i)] = md()
	}
	fixture.Write(t, dir, files)
	set = Open(Options{Dirs: []string{dir}, CacheDir: t.TempDir()}).Scan()
	for range 2 {
		got, err = set.Catalog(CatalogOptions{Task: "count each stripe", Budget: 300})
		must(t, err)
		fixture.Contains(t, got, readHeader+"\n- zebra:", "more skills")
		equal(t, len(got) <= 300*bytesPerToken, true)
		_, index, _ := strings.Cut(got, "keyword in ")
		fixture.Contains(t, fixture.Read("", index), "- filler-199:", "- zebra:")
		fixture.Lacks(t, fixture.Read("", index), "- manual:", "- shell:")
		must(t, os.Remove(index))
	}
}
