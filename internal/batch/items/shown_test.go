package items

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/muster/muster/batch"
)

// pasted returns what bash prints when it is given the line as it is shown.
func pasted(t *testing.T, line string, item batch.Item) string {
	t.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}
	shown := Shown(line, item)
	cmd := exec.CommandContext(t.Context(), "bash", "-c", "p() { printf '<%s>' \"$@\"; }\n"+shown)
	cmd.Dir = tree(t, map[string]string{"bait": ""})
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v", shown, err)
	}
	return string(out)
}

func TestAShownCommandRunsAsItIs(t *testing.T) {
	for _, value := range []string{"app/(auth)/page.tsx", "it's \"$HOME\" `x` \\ !a", "a\nE\x1b", "*", "2", ""} {
		item := batch.Item{Name: value, Values: map[string]string{"old name": value}}
		for line, want := range commands {
			if got := pasted(t, line, item); got != strings.ReplaceAll(want, "@", value) {
				t.Errorf("%s printed %q for %q", Shown(line, item), got, value)
			}
		}
	}
	group := batch.Item{Name: "-d", Paths: []string{"-d/a b", "-d/*"}}
	if got := pasted(t, `p {item} "{item}"`, group); got != "<./-d/a b><./-d/*><./-d>" {
		t.Errorf("a group printed %q", got)
	}
	if got := Shown("grep -q new {item}", batch.Item{Name: "app/(auth)/page.tsx"}); got != "grep -q new 'app/(auth)/page.tsx'" {
		t.Errorf("shown as %s", got)
	}
}

func TestAnItemIsNoOption(t *testing.T) {
	all := []batch.Item{{Name: "a"}, {Name: "-f", Paths: []string{"-f"}}, {Name: "--force"}}
	for line, isRefused := range map[string]bool{
		"fix {item}": true, `fix "{item}.go"`: true, "f={item}; fix $f": true,
		"fix -- {item}": false, "grep -e {item} x": false, "fix --name={item} src/{item}": false, "[ -f {item} ]": false,
	} {
		if err := CheckOptions(line, all); (err != nil) != isRefused || CheckOptions(line, all[:2]) != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestAPlaceholderWithoutAColumnIsNamed(t *testing.T) {
	dir := sample(t)
	for template, warns := range map[string]bool{
		"Rename {old} in {item}": true, "Rename `{old}`": true, "sed -i 's/{old}/x/' {item}": true, "{dir}/**": true, "x --to={old name}": true,
		"echo ${OLD} {} {a,b} x{3}": false, "awk '{print}' {item}": false, "jq '{name}' {item}": false, "Use `f({x})` and { y }": false,
		"import {foo} from 'x'": false, "<a href={url}>{children}</a>": false, `f"hi {name}" {{name}} HEAD^{tree}`: false,
	} {
		_, notices, err := Load(t.Context(), Source{Dir: dir, Files: []string{"src"}, Templates: []string{template}})
		if err != nil || strings.Contains(strings.Join(notices, ""), "not a placeholder") != warns {
			t.Errorf("%s: %q, %v", template, notices, err)
		}
	}
}
