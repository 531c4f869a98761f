package agenttypes

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/defs/sampletest"
	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/text"
)

func agentText(front string) string {
	return "---\ndescription: Helps.\n" + front + "\n---\nYou help.\n"
}

func importOne(t *testing.T, source string) Type {
	t.Helper()
	types, problems := Import([]Folder{{Path: fixture.Dir(t, fixture.Files{"a.md": source})}})
	if len(types) != 1 || len(problems) != len(types["a"].Warnings) {
		t.Fatalf("%q: got %v, %v", source, types, problems)
	}
	return types["a"]
}

const importedUsual, importedReading = "read,write,edit,glob,grep,bash", "read,glob,grep"

var importedTools = []struct{ front, tools, deny, delegates, warning string }{
	{front: "", tools: importedUsual},
	{front: "tools: *", tools: importedUsual},
	{front: "tools: []"},
	{front: "tools:"},
	{front: "tools: {}"},
	{front: "tools: [Read, Bash", warning: "cannot read tools"},
	{front: "tools: WebSearch, Frob", warning: "WebSearch, Frob"},
	{front: "tools: Read, Edit, Task, TodoWrite, Bash(git diff:*)", tools: "read,edit,bash(git diff *)"},
	{front: "tools: Read, Write(docs/*)", tools: "read", warning: "Write(docs/*)"},
	{front: "tools: Agent(b, c)", tools: "task", delegates: "b,c"},
	{front: "allowed-tools: Read", tools: "read"},
	{front: "tools: [edit, search, srv/x]", tools: "write,edit,glob,grep,mcp__srv__x"},
	{front: "tools: [read]\nagents: [b]", tools: "read"},
	{front: "tools: [agent]\nagents: [b]", tools: "task", delegates: "b"},
	{front: "disallowedTools: Write, Edit(*.env), Bash(rm:*)", tools: importedReading + ",bash", deny: "bash(rm *)", warning: "Edit(*.env)"},
	{front: "tools: Bash(ls), mcp__s\ndisallowedTools: Bash, mcp__s__x", warning: "cannot take mcp__s__x out of mcp__s__*"},
	{front: "tools: Read, mcp__s__x, mcp__t\ndisallowedTools: mcp__*", tools: "read"},
	{front: "tools: Read, mcp__s__get-x, mcp__t", tools: "read,mcp__s__get-x,mcp__t__*"},
	{front: "permissionMode: plan", tools: importedReading + ",bash"},
	{front: "mcp-servers:\n  s:\n    tools: ['*']", tools: importedUsual},

	{front: "tools:\n  write: false\n  patch: false\n  edit: true", tools: "read,edit,glob,grep,bash"},
	{front: "tools: {'*': false, read: true, srv_x: true}", tools: "read,mcp__srv__x"},
	{front: "permission:\n  edit: deny\n  bash: ask", tools: importedReading},
	{front: "permission:\n  '*': deny\n  read: allow", tools: "read"},
	{front: "permission:\n  edit:\n    '*.env': deny", tools: importedReading + ",bash", warning: "by pattern"},
	{front: "permission:\n  bash:\n    'rm *': ask\n    'curl * | sh': deny", tools: importedUsual, deny: "bash(rm *),bash(curl *)", warning: "curl"},
	{
		front: "permission:\n  edit: deny\n  bash:\n    '*': ask\n    'git *': allow\n    'git push*': deny\n  task:\n    '*': deny\n    b: allow",
		tools: importedReading + ",task,bash(git *)", deny: "bash(git push*)", delegates: "b",
	},
	{front: "permissions:\n- {action: shell, resource: '*', effect: deny}", tools: "read,write,edit,glob,grep"},

	{front: "tools:\n  write: nope", tools: importedReading, warning: "cannot read tools"},
	{front: "disallowedTools: [Bash(git, Write]", tools: importedReading, warning: "cannot read disallowedTools"},
	{front: "disallowedTools: [Edit, 'Bash(']", tools: importedReading, warning: "cannot read disallowedTools"},
	{front: "tools: Read, Bash\ndisallowedTools: [Bash", tools: "read", warning: "cannot read disallowedTools"},
	{front: "permission:\n  edit: never\ndelegates: [code]\nwrites: true", tools: importedReading, warning: "cannot read permission"},
	{front: "color: [red,\n  tools: Read", tools: importedReading, warning: "line 4 seems"},
	{front: "model:\n  tools: Read", tools: importedReading, warning: "line 4 seems"},
	{front: "tools Read", tools: importedReading, warning: "line 3 seems"},
	{front: "tool: Read", tools: importedReading, warning: "line 3 seems"},
	{front: "tools: Read\ntools: Read, Bash", tools: "read", warning: "line 3 seems"},
	{front: "---\ntools: Read", tools: importedReading, warning: "cut a limit"},
	{front: "tools: [Read, Bash(git, Write]", tools: "read", warning: "cannot enforce Bash(git, Write"},
	{front: "disallowedTools:\n- Write\n- !Bash", tools: importedReading, warning: "cannot read disallowedTools"},
	{front: "  permissionMode: plan", tools: importedReading, warning: "line 3 seems"},
	{front: "tools: [Read, Bash(a, b)]", tools: "read,bash(a, b)"},
	{front: "tools: [Read, Frob(a,\n  b, Write, c)]", tools: "read", warning: "Frob"},
	{front: "permission: {*edit: deny}", tools: importedReading, warning: "cannot read permission"},
	{front: "permission:\n\tedit\t: deny", tools: importedReading + ",bash"},
	{front: "disallowedTools:\n- {}\n- Edit", tools: importedReading, warning: "cannot read disallowedTools"},
	{front: "tools: Read, Bash\ndisallowedTools:\n- : x\n- Bash", tools: "read", warning: "cannot read disallowedTools"},
	{front: "tools:\n  &x: false\n  write: false", tools: "read,glob,grep", warning: "cannot read tools"},
	{front: "tools: Read, Bash(gh: x) # Write, Edit", tools: "read,bash(gh: x)"},
	{front: "<<: {tools: [Read]}", tools: "read"},
	{front: "base: &b {Tools: [Read]}\n<<: *b", tools: "read"},
	{front: "base: &b {tools: [Read]}\n<<: *b\ncolor: a: b", tools: importedReading, warning: "cannot read <<"},
	{front: "permissionMode: plan\nmy key: a: b", tools: importedReading, warning: "cannot read permissionMode"},
	{front: "extends: code\ndisallowedTools: Write", tools: importedReading, warning: "inherited"},
}

func TestImportTools(t *testing.T) {
	for _, c := range importedTools {
		a := importOne(t, agentText(c.front))
		got := []string{strings.Join(a.Tools, ","), strings.Join(a.Deny, ","), strings.Join(a.Delegates, ",")}
		warnings := strings.Join(a.Warnings, "\n")
		if !slices.Equal(got, []string{c.tools, c.deny, c.delegates}) || a.Tools == nil || a.Writes != nil && *a.Writes ||
			!strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%q: got %q with warnings %q", c.front, got, warnings)
		}
	}
}

// A key that a type has in YAML is read from a Markdown file too, or else the user hears that it is not.
func TestImportKnowsEveryKeyOfAType(t *testing.T) {
	for field := range reflect.TypeFor[Type]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if key != "" && key != "-" && !slices.Contains(agentKeys, key) {
			t.Errorf("a Markdown agent's %s would be ignored in silence", key)
		}
	}
	got := importOne(t, agentText("request: false\nfallback: [a/b]\nescalate: [{effort: high}]"))
	if got.Request == nil || *got.Request {
		t.Error("request: false was not read")
	}
	fixture.Contains(t, strings.Join(got.Warnings, "\n"), "line 4: ignored fallback", "line 5: ignored escalate")
}

func TestImportKeys(t *testing.T) {
	source := "\n---\nname: 'QA: Web'\ndescription: Fixes #12\nextends: code\nmodel: [a/b, c]\nmaxTurns: 7\ntimeout: 2m\n" +
		"temperature: 9\nskills: x, y\nnetwork: true\n---\n\nYou fix.\n"
	got := importOne(t, "\ufeff"+strings.ReplaceAll(source, "\n", "\r\n"))
	fixture.Contains(t, strings.Join(got.Warnings, "\n"), "line 9: ignored temperature", "line 11: ignored network")
	at := got.Source + ":"
	want := Type{
		Extends: "code", Description: "Fixes #12", Prompt: "You fix.", Model: "a/b", MaxTurns: 7, Timeout: 2 * time.Minute,
		Skills: []string{"x", "y"}, Aliases: []string{"QA: Web"}, Lenient: true, Source: got.Source, Warnings: got.Warnings,
		Origins: map[string]string{
			"": at + "1", "description": at + "4", "extends": at + "5", "model": at + "6", "max_turns": at + "7",
			"timeout": at + "8", "skills": at + "10", "prompt": at + "14",
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := importOne(t, "---\ndescription: Helps.\nmodel: inherit\n---\n"); got.Prompt != "Helps." || got.Model != "" {
		t.Errorf("got %+v", got)
	}
}

func importReport(problems []Problem) (skipped, others string) {
	for _, p := range problems {
		if line := filepath.Base(p.Path) + ": " + p.Message + "\n"; p.Skipped {
			skipped += line
		} else {
			others += line
		}
	}
	return skipped, others
}

func TestImportNames(t *testing.T) {
	near := fixture.Dir(t, fixture.Files{"code.md": "---\nmax_turns: 3\n---\n", "x.md": agentText("delegates: [My Label]")})
	far := fixture.Dir(t, fixture.Files{
		"x.md": agentText(""), "Planner.md": agentText(""), "My Agent.agent.md": agentText("name: My Label"),
		"a.md": agentText("name: review"), "b.MD": agentText("name: review"), "sub/b.md": agentText("name: review"),
		"README.md": "# Agents", "off.md": agentText("disable: true"), "open.md": "---\nname: open\n", "notes.txt": "",
		"1/2/3/4/5/6/7/deep.md": agentText(""),
	})
	types, problems := Import([]Folder{{near, true}, {Path: filepath.Join(far, "none")}, {Path: far}, {Path: far}})
	want := []string{"b", "b-2", "code", "my-agent", "planner-imported", "review", "x"}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(types))); diff != "" {
		t.Error(diff)
	}
	if code := types["code"]; code.Tools != nil || code.Prompt != "" || code.MaxTurns != 3 || code.Warnings != nil {
		t.Errorf("code is %+v", code)
	}
	if x := types["x"]; !slices.Equal(x.Delegates, []string{"my-agent"}) || !x.Has("task") {
		t.Errorf("x is %+v", x)
	}
	skipped, others := importReport(problems)
	fixture.Contains(t, skipped, "off.md: it says disable", "open.md: ", "7: it lies deeper")
	fixture.Contains(t, others, `x.md: the agent type "x" is shadowed by `+near, "README.md: not an agent", "Planner.md: planner is", "so this one is named b\n")
}

func TestImportLinksAndPipes(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{"a.md": agentText("")})
	for name, target := range map[string]string{"loop": ".", "b.md": "a.md", "gone.md": "nowhere"} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Skip(err)
		}
	}
	pipe := filepath.Join(dir, "pipe.md")
	if err := exec.Command("mkfifo", pipe).Run(); err != nil {
		t.Skip(err)
	}
	types, problems := Import([]Folder{{Path: dir}, {Path: pipe}, {Path: filepath.Join(dir, "loop")}})
	skipped, _ := importReport(problems)
	fixture.Contains(t, skipped, "gone.md: cannot follow", "pipe.md: the file is not a regular file", "pipe.md: this is not a folder")
	if len(types) != 1 || len(problems) != 3 {
		t.Errorf("got %v, %v", types, problems)
	}
}

func TestImportSamples(t *testing.T) {
	dir, samples := sampletest.Load(t)
	checkSamples(t, dir, samples)
}

// TestImportTypicalFiles is TestImportSamples for the shapes that public files have most often.
func TestImportTypicalFiles(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{
		"agents/claude.md":        "---\nname: claude\ndescription: Use when: tests fail\ntools: Read, Grep, WebSearch\nmodel: sonnet\n---\nFix them.",
		"agents/examples.md":      "---\ndescription: Plans.\n\n<example>\nuser: \"Plan it\"\n</example>\ntools: Read\n---\nPlan.",
		"agents/copilot.agent.md": "---\ndescription: 'Fixes #12'\ntools:\n  [\n    'search',\n    'edit/editFiles',\n  ]\n---\nFix it.",
		"agents/opencode.md":      "---\ndescription: >-\n  Reviews\n  code.\nmode: subagent\ntools:\n  write: false\n  bash: false\n---\nReview.",
	})
	checkSamples(t, dir, []sampletest.Sample{
		{Path: "agents/claude.md", Kind: "agent", DescriptionPrefix: "Use when: tests fail"},
		{Path: "agents/examples.md", Kind: "agent", DescriptionPrefix: `Plans. <example> user: "Plan it" </example>`},
		{Path: "agents/copilot.agent.md", Kind: "agent", DescriptionPrefix: "Fixes #12"},
		{Path: "agents/opencode.md", Kind: "agent", DescriptionPrefix: "Reviews code."},
	})
}

// checkSamples checks that each agent loads with its description, and with no tool that its file does not name.
func checkSamples(t *testing.T, dir string, samples []sampletest.Sample) {
	t.Helper()
	types, _ := Import([]Folder{{Path: filepath.Join(dir, "agents")}})
	if _, err := Resolve(types, Known{Tools: usualTools}); err != nil {
		t.Error(err)
	}
	bySource := map[string]Type{}
	for _, a := range types {
		bySource[a.Source] = a
	}
	for _, s := range samples {
		if s.Kind != "agent" {
			continue
		}
		a, ok := bySource[filepath.Join(dir, s.Path)]
		if want := text.OneLine(strings.ReplaceAll(s.DescriptionPrefix, `\n`, " ")); !ok || !strings.HasPrefix(a.Description, want) {
			t.Errorf("%s: got %.60q, want %q", s.Path, a.Description, want)
			continue
		}
		source, _ := textfile.Read(a.Source)
		front, _, _ := strings.Cut(source, "\n---")
		if named, limited := toolsNamedIn(front); limited {
			for _, tool := range a.ToolNames() {
				if !slices.Contains(named, tool) {
					t.Errorf("%s: has %s, but names only %q", s.Path, tool, named)
				}
			}
		}
	}
}

// toolsNamedIn reads a tools line without the front matter reader.
func toolsNamedIn(front string) (named []string, limited bool) {
	value := regexp.MustCompile(`(?m)^tools:.*(?:\n[ \t\[\]-].*)*`).FindString(front)
	if switches := regexp.MustCompile(`(\w+): (true|false)`).FindAllStringSubmatch(value, -1); switches != nil {
		return slices.DeleteFunc(append(slices.Clone(usualTools), "task"), func(tool string) bool {
			return slices.ContainsFunc(switches, func(m []string) bool { return m[1] == tool && m[2] == "false" })
		}), true
	}
	for _, word := range regexp.MustCompile(`[\w./*-]+`).FindAllString(value, -1) {
		switch named = append(named, toolname.Map(word)...); word {
		case "*":
			return nil, false
		case "edit":
			named = append(named, "write")
		}
	}
	return named, value != ""
}

func FuzzImport(f *testing.F) {
	for _, c := range importedTools {
		f.Add(c.front)
	}
	f.Fuzz(func(t *testing.T, front string) {
		source, err := text.Decode([]byte(agentText(front)))
		if err != nil {
			return
		}
		file := agentFile{path: "a.md", stem: "a"}
		if file.read(source); file.problem != nil {
			return
		}
		if _, err := Resolve(map[string]Type{file.name: file.finished()}, Known{Tools: usualTools}); err != nil || !validName(file.name) {
			t.Fatalf("%q: %v", file.name, err)
		}
	})
}
