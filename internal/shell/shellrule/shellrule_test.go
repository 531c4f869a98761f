package shellrule

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func rules(t testing.TB, patterns ...string) []Rule {
	t.Helper()
	var all []Rule
	for _, pattern := range patterns {
		r, err := ParseRule("bash(" + pattern + ")")
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, r)
	}
	return all
}

func line(t testing.TB, s string) *Line {
	t.Helper()
	l, err := Parse(s)
	if err != nil {
		t.Fatalf("%q: %v", s, err)
	}
	return l
}

func TestParseRule(t *testing.T) {
	for s, want := range map[string]string{
		"bash": "bash", " Bash(*) ": "bash", "Bash(git diff:*)": "bash(git diff *)", "bash(git push*)": "bash(git push*)",
		"bash(echo '$(a|b)')": "bash(echo '$(a|b)')", "bash(make 2>&1)": "bash(make 2>&1)",
		"": "", "git diff": "", "read(x)": "", "bash()": "", "bash(git": "", "bash(a && b)": "", "bash(a | b)": "",
		"bash(echo $HOME)": "", "bash(echo 'a)": "", "bash(a\nb)": "", "bash(a >)": "", "bash(2>&1)": "",
	} {
		if r, err := ParseRule(s); r.String() != want || (err != nil) != (want == "") {
			t.Errorf("ParseRule(%q) = %q, %v; want %q", s, r, err, want)
		}
	}
}

// uncovered holds lines, and the first part of each that the rules of TestUncovered leave.
var uncovered = map[string]string{
	"":                                     "",
	"git diff":                             "",
	`'git' "di"ff $X *.go {a,b}`:           "",
	"git diff \\\n  HEAD@{1} 2>&1 | cat -": "",
	"cd sub && go test ./... >/dev/null":   "",
	"git pushy":                            "",
	"for f in *.go; do cat <src/$f; done":  "",
	"cat <<'E'\n$(rm x)\nE":                "",
	"CI=1 make a; GOOS=$x git diff":        "",
	"echo $((1+2)) ${x:1:2} >> ./out/a":    "",
	"[[ -f a && $? -eq 0 ]] && cat <(cat)": "",
	"git difftool":                         "git difftool",
	"git 'diff x'":                         "git 'diff x'",
	"git diff$X":                           "git diff$X",
	"git $X diff":                          "git $X diff",
	"git dif[f]":                           "git dif[f]",
	"./git diff":                           "./git diff",
	"$GIT diff":                            "$GIT diff",
	"go test ./... $X":                     "go test ./... $X",
	"git diff; rm x":                       "rm x",
	"git diff & (cat | rm x)":              "rm x",
	"git diff \"$(rm x)\"":                 "rm x",
	"echo `rm x`":                          "rm x",
	"cat > >(rm x)":                        "rm x",
	"cat <<E\n$(rm x)\nE":                  "rm x",
	"git() { rm x; }; git diff":            "rm x",
	"case $(rm x) in a) ;; esac":           "rm x",
	"PAGER=x git diff":                     "PAGER=x",
	"CI=1 git diff":                        "CI=1",
	"make a":                               "make a",
	"export PATH=.":                        "export PATH=.",
	"for PATH in .; do cat; done":          "PATH=",
	"git diff > a":                         "> a",
	"git diff >&a":                         ">&a",
	"{ cat; } 2>>a":                        "2>>a",
	"cat > out/../a":                       "> out/../a",
	"cat <>a":                              "<>a",
	"cat </dev/tcp/localhost/1":            "</dev/tcp/localhost/1",
	"cat <$X":                              "<$X",
	"echo $((x))":                          "$((x))",
	"echo ${x:=1}":                         "${x:=1}",
	"echo ${x@P}":                          "${x@P}",
	"cd .. && cat":                         "cd ..",
	"cd /; cat":                            "cd /",
	"cd ~/a":                               "cd ~/a",
}

func TestUncovered(t *testing.T) {
	allow := rules(t, "git diff *", "git push*", "go test ./...", "cat *", "echo:*", "CI=1 make *", "GOOS=*", "> out/*")
	for s, want := range uncovered {
		if part, ok := line(t, s).Uncovered(allow); part != want || ok != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", s, part, ok, want)
		}
		if _, ok := line(t, s).Uncovered(rules(t, "*")); !ok {
			t.Errorf("plain bash does not cover %q", s)
		}
	}
}

// matching holds lines by the rule of TestMatching that they meet.
var matching = map[string][]string{
	"rm *": {
		"rm", `\r"m" x`, "/bin/rm x", "RM.exe x", "A=1 >a rm x", "env -u A B=1 rm x", "env -S 'rm x'", "sudo -Eu me rm x",
		"command rm x", "exec -a b rm x", "nohup nice -n 1 rm x", "time -p rm x", "timeout --sig KILL 5 rm x",
		"ls | xargs -n 1 rm", "find -exec rm {} +", `find . -exec ls {} \; -exec rm {} +`, "bash -eo pipefail -c 'ls; rm x'", `eval "rm" x`,
		"sh <<E\nrm x\nE", "trap 'rm x' EXIT", "$X", "r{m,} x", `$'r\x6d' x`, `sh -c "ls $X"`, "cat a | sh", "xargs -I% % x",
		strings.Repeat("env ", 40) + "ls",
	},
	"git push *":      {"git -C x -c a=b --no-pager push", "git --git-dir x push -f", "git $X", "git $X push", "xargs git"},
	"make clean":      {"make $X clean $Y", "make cl*"},
	"psql *DROP IT*":  {"psql -c 'DROP IT;'"},
	"./deploy.sh *":   {"sh deploy.sh now"},
	"> /dev/*":        {"ls >> /dev/x", "ls > $X", "sh -c 'ls >/dev/x'"},
	"LD_PRELOAD=*":    {"LD_PRELOAD=a ls", "export LD_PRELOAD=a", "env LD_PRELOAD+=a ls"},
	"chmod -R 777 /*": {"chmod -R 777 /a"},
	"": {
		"", "echo rm", "rmdir x", "git log push", "git add $X", "command -v rm", "xargs grep rm", "timeout 5 go test $X",
		"find . -name rm", "sh -c 'echo rm'", "sh test.sh", "ls 2>/dev/null", "i=$((i+1))", "[ -f x ]", "make clean all",
		"chmod -R 777 *.o", "cat <<E\nrm x\nE", "bash --version",
	},
}

func TestMatching(t *testing.T) {
	deny := rules(t, "rm *", "git push *", "make clean", "psql *DROP IT*", "./deploy.sh *", "> /dev/*", "LD_PRELOAD=*", "chmod -R 777 /*")
	for pattern, lines := range matching {
		for _, s := range lines {
			r, part, found := line(t, s).Matching(deny)
			if found != (pattern != "") || found && (r.String() != "bash("+pattern+")" || part == "") {
				t.Errorf("%q: got %q, %q, %v; want %q", s, r, part, found, pattern)
			}
		}
	}
}

// Bash itself says which of these lines run the command mark, here a function that makes a file.
func TestSeesWhatBashRuns(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("no bash")
	}
	for _, s := range []string{
		"echo \r#; mark", "echo a # b \\\nmark", "echo a \\\r\nmark", "echo \"$\\\n(mark)\"", "echo a\\\\\nmark",
		"echo <<EF\nE\\\nF\nmark\nEF", "echo <<'E'\na\\\nE\nmark\nE", "echo <<E\n$\\\n(mark)\nE", "echo <<-E\n\tE\nmark\nE",
		`echo "${x:-'$(mark)'}"`, "echo ${x:-`mark`}", "echo ${PWD:$(mark)}", "echo ${PWD/a/$(mark)}", "echo ${PWD[$(mark)]}",
		"[[ a == @($(mark)) ]]", "[[ a =~ ($(mark)) ]]", "echo `echo \\`mark\\``", "echo $[$(mark)]", "echo ''#; mark",
		"echo $(echo)#; mark", "echo $x#; mark", "echo `echo #`; mark", "echo <<E\"\"F\nEF\nmark\nEF", "echo <<E\n\\\\$(mark)\nE",
		"echo <<$'E'\nE\nmark\n$E", "echo <<\"\\E\"\n\\E\nmark\nE", "echo <<\"\\$\"\n$\nmark\n\\$", "echo <<$'\\x45'\nE\nmark\n\\x45",
	} {
		cmd := exec.Command(bash, "-c", "mark() { : >marked; }\n"+s)
		cmd.Dir = t.TempDir()
		_ = cmd.Run()
		_, missing := os.Stat(filepath.Join(cmd.Dir, "marked"))
		l, err := Parse(s)
		if missing != nil || err != nil {
			continue
		}
		if _, ok := l.Uncovered(rules(t, "echo *")); ok {
			t.Errorf("%q is allowed", s)
		}
		if _, _, found := l.Matching(rules(t, "mark")); !found {
			t.Errorf("%q is not denied", s)
		}
	}
}

func TestSuggest(t *testing.T) {
	for s, want := range map[string][]string{
		"cd a && git diff x | git diff y": {"bash(git diff *)"},
		"npm run build; rm 'a b' '*'":     {"bash(npm run build)", "bash(rm 'a b' '*')"},
		"A=1 B=x$y ls -l $z >out/$z":      {"bash(A=1)", "bash(B=x*)", "bash(ls -l *)", "bash(> out/*)"},
		"ls; $X":                          {"bash"},
	} {
		if diff := cmp.Diff(want, line(t, s).Suggest()); diff != "" {
			t.Errorf("%q:\n%s", s, diff)
		}
	}
}

func TestLimits(t *testing.T) {
	for _, s := range []string{
		strings.Repeat("a", maxLength+1), strings.Repeat("a;", maxCommands+2), strings.Repeat("$(", maxLength/2),
		strings.Repeat("( ", maxDepth) + "a" + strings.Repeat(" )", maxDepth),
	} {
		if _, err := Parse(s); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.20q: %v", s, err)
		}
	}
	line(t, strings.Repeat("a && b | ", maxCommands/2-1)+"c")
	line(t, strings.Repeat(`a "$(`, maxDepth-1)+"a"+strings.Repeat(`)"`, maxDepth-1))
	line(t, strings.Repeat("eval ", maxLength/5))
}

func FuzzLine(f *testing.F) {
	for s := range uncovered {
		f.Add(s, "git diff *")
	}
	for pattern, lines := range matching {
		for _, s := range lines {
			f.Add(s, pattern)
		}
	}
	f.Fuzz(func(t *testing.T, s, pattern string) {
		l, err := Parse(s)
		if err != nil {
			return
		}
		var suggested []Rule
		for _, name := range l.Suggest() {
			r, err := ParseRule(name)
			if err != nil || r.String() != name {
				t.Fatalf("suggested %q, which reads as %q, %v", name, r, err)
			}
			suggested = append(suggested, r)
		}
		if part, ok := l.Uncovered(suggested); !ok {
			t.Fatalf("%q leave %q", suggested, part)
		}
		r, err := ParseRule("bash(" + pattern + ")")
		if err != nil {
			return
		}
		// A rule that is what allows a line must also be able to deny it.
		_, free := l.Uncovered(nil)
		_, allowed := l.Uncovered([]Rule{r})
		if _, _, denied := l.Matching([]Rule{r}); allowed && !free && !denied {
			t.Fatalf("%q allows the line but does not match it", r)
		}
	})
}
