package campaign

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
)

const (
	head = "prompt: In {item}: fix #12\ngrep: old\nbranch: fix\n"
	one  = "repositories: [https://example.com/org/api]\n"
)

func mustParse(t *testing.T, source string) *File {
	t.Helper()
	f, err := parse("c.yaml", source, configs.Env{"HOME=/home/me"})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestARepositoryOverridesOnlyItsOwnKeys(t *testing.T) {
	f := mustParse(t, head+`files: ["*.go", "!vendor"]
review: true
max_cost: 2.5
repositories:
  - url: git@example.com:org/web.git
    files: ["*.js"]
    review: false
    base: develop
    forge_url: https://example.com
    pr: false
  - https://example.com/org/api/
`)
	web, api := f.Repositories[0], f.Repositories[1]
	got := [][]string{Args(web.Flags), Args(web.PullFlags), Args(api.Flags), {web.Name, api.Name, api.Prompt, f.Name}}
	want := [][]string{
		{"--files=*.js", "--grep=old", "--review=false", "--branch=fix"},
		{"--base=develop", "--forge-url=https://example.com"},
		{"--files=*.go", "--files=!vendor", "--grep=old", "--review=true", "--branch=fix"},
		{"example.com/org/web", "example.com/org/api", "In {item}: fix #12", "fix"},
	}
	if diff := cmp.Diff(want, got); diff != "" || web.PR || !api.PR || f.MaxCost != 2.5 {
		t.Errorf("%+v\n%s", f, diff)
	}
}

func TestAWrongFileIsRefusedWithItsLine(t *testing.T) {
	for source, want := range map[string]string{
		"":                            "c.yaml:1: there are no repositories",
		head + one + "max-cost: 3\n":  `c.yaml:5: unknown key "max-cost" in the file; did you mean "max_cost"`,
		head + one + "max_cost: $3\n": "c.yaml:5: max_cost must be a number",
		head + one + "split: teams\n": "c.yaml:5: split must be owners, dir or a number",
		head + one + "forge: hub\n":   "c.yaml:5: forge must be one of github",
		head + one + "forge_url: https://hunter22@example.com\n":                           "c.yaml:5: the URL holds a user name",
		head + one + "base: fix\n":                                                         "c.yaml:3: fix is both the base",
		head + one + "items: '-'\n":                                                        "c.yaml:5: items must name a file",
		one + "prompt: p\ngrep: old\n":                                                     "the campaign has no branch",
		one + "branch: b\ngrep: old\n":                                                     "there is nothing to do",
		one + "branch: b\nexec: x\n":                                                       "say what to work on",
		one + "branch: b\nexec: x\ngrep: (":                                                "c.yaml:4: ",
		one + "branch: a b\nexec: x\ngrep: o":                                              "c.yaml:2: git does not take",
		head + "repositories:\n- base: main\n":                                             "c.yaml:5: this repository has no address",
		head + "repositories:\n- {url: a, max_cost: 1}\n":                                  `c.yaml:5: unknown key "max_cost" in repositories`,
		head + "repositories:\n- https://me:hunter22@example.com/a\n":                      "c.yaml:5: the URL holds a user name or a password",
		head + "repositories:\n- https://example.com/org/a\n- git@Example.com:org/a.git\n": "c.yaml:6: example.com/org/a is listed on line 5 too",
	} {
		_, err := parse("c.yaml", source, configs.Env{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func TestARepositoryIsChosenByTheEndOfItsName(t *testing.T) {
	f := mustParse(t, head+"repositories: [https://example.com/org/api.git, 'ssh://git@example.com/old/api', ../tools/cli, ~/web]")
	for name, want := range map[string]string{
		"org/api":                     "example.com/org/api",
		"git@example.com:old/api.git": "example.com/old/api",
		"../tools/cli/":               "tools/cli",
		"web":                         "/home/me/web",
		"api":                         "give more of the name",
		"pi":                          "has no repository",
	} {
		chosen, err := f.Select([]string{name})
		if err != nil {
			fixture.Contains(t, err.Error(), want)
		} else if len(chosen) != 1 || !strings.HasSuffix(chosen[0].Name, want) {
			t.Errorf("%s chose %+v", name, chosen)
		}
	}
}

func TestTheExampleIsACampaign(t *testing.T) {
	f, err := Load("../../../examples/campaign/drop-ioutil.yaml", configs.Env{})
	if err != nil {
		t.Fatal(err)
	}
	if err := f.Repositories[0].CheckCommands(f.Dir(), t.TempDir()); err != nil {
		t.Error(err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(head + one)
	f.Add(head + "repositories:\n- {url: 'h:..', review: no}\n- /\n")
	f.Fuzz(func(t *testing.T, source string) {
		file, err := parse("c.yaml", source, configs.Env{})
		if err != nil {
			return
		}
		for _, r := range file.Repositories {
			if clone := r.CloneIn("c"); filepath.Dir(filepath.Dir(clone)) != filepath.Join("c", "clones") {
				t.Errorf("%q is cloned to %s", r.URL, clone)
			}
		}
	})
}

func TestTheManualsFileIsACampaign(t *testing.T) {
	_, rest, _ := strings.Cut(fixture.Read("../../../docs", "campaigns.md"), "```yaml\n")
	source, _, _ := strings.Cut(rest, "```")
	if f := mustParse(t, source); len(f.Repositories) != 2 {
		t.Errorf("it has %d repositories", len(f.Repositories))
	}
}
