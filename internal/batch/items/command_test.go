package items

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster/muster/batch"
)

// commands maps a line to its output, in which @ stands for the value.
var commands = map[string]string{
	`p {item} "{item}" '{item}' {old name}`:          "<@><@><@><@>",
	`p a{item}b "a {item} b" 'a {item} b'`:           "<a@b><a @ b><a @ b>",
	"p \"$(p {item} '{item}')\" \"`p {item}`\"":      "<<@><@>><<@>>",
	"cat <<E\n'{item}' $(p {item}) \\{item}\nE":      "'@' <@> \\@\n",
	`item=v; p ${item} $item{item} {} '{a,b}'`:       "<v><v@><{}><{a,b}>",
	`p \{item} "\{item}" '\{item}' # {item}`:         `<{item}><\@><\@>`,
	`x={item}; p "${u:-{item}}" "${x#{item}}"`:       "<@><>",
	`case {item} in {item}) p "$MUSTER_ITEM";; esac`: "<@>",
	`sh -c 'printf %s "$1"' sh {item}`:               "@",
	`p {item}>out; cat out; rm out`:                  "<@>",
}

func runShells(t *testing.T, line string, item batch.Item, want string) {
	t.Helper()
	script, env, err := Command(line, item)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	dir := tree(t, map[string]string{"bait": ""})
	for _, shell := range []string{"bash", "sh"} {
		if _, err := exec.LookPath(shell); err != nil {
			t.Skip(err)
		}
		cmd := exec.CommandContext(t.Context(), shell, "-c", "p() { printf '<%s>' \"$@\"; }\n"+script)
		cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + os.Getenv("PATH")}, env...)
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("%s: %s: got %q, %v; want %q", shell, script, out, err, want)
		}
	}
}

func TestValuesAreData(t *testing.T) {
	for _, value := range []string{"$(echo ran) `echo ran`; echo ran", "'\"a  b\\\nE\n{item} $HOME\\", "*", "-n", ""} {
		item := batch.Item{Name: value, Values: map[string]string{"old name": value}}
		for line, want := range commands {
			runShells(t, line, item, strings.ReplaceAll(want, "@", value))
		}
	}
}

func TestPathsAreWords(t *testing.T) {
	item := batch.Item{Name: "-d", Paths: []string{"-d/a b", "-d/*"}}
	runShells(t, `p {item} "{item}" x/{item}; for f in {item}; do p "$f"; done`, item, "<./-d/a b><./-d/*><./-d><x/-d><./-d/a b><./-d/*>")
}

var refused = []string{
	"echo $(({item}+1))", "(({item}))", "let x={item}", "[[ {item} -gt 1 ]]", "echo ${x:{item}}", "echo ${x[{item}]}", "x[{item}]=1",
	"cat <<'E'\n{item}\nE", "cat <<\\E\n{item}\nE", "eval cat {item}", "env bash -eo pipefail -c 'cat {item}'", "sh <<E\ncat {item}\nE",
	"echo {item} | sh", "declare -i x={item}", "export {item}", "echo '{item}",
}

func TestUnsafePlacesAreRefused(t *testing.T) {
	for _, line := range refused {
		if script, _, err := Command(line, batch.Item{Name: "x"}); err == nil {
			t.Errorf("%s became %s", line, script)
		}
	}
}

func FuzzCommand(f *testing.F) {
	for line := range commands {
		f.Add(line, "$(x)")
	}
	for _, line := range refused {
		f.Add(line, "'")
	}
	f.Fuzz(func(t *testing.T, line, value string) {
		plain, _, plainErr := Command(line, batch.Item{Name: "x"})
		if script, _, err := Command(line, batch.Item{Name: value}); err == nil && (plainErr != nil || script != plain) {
			t.Fatalf("the value changed the script from %q to %q", plain, script)
		}
	})
}
