package app_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// calc is a project of shell functions. Each file of tests/ is a test, and check.sh reports them in TAP.
func calc(more fixture.Files) fixture.Files {
	files := fixture.Files{
		"Makefile":       "test:\n\tsh check.sh\n",
		"README.md":      "# calc\n",
		"calc.sh":        "add() { echo $(($1 + $2)); }\ntwice() { echo $(($1 * 2)); }\n",
		"tests/add.sh":   ". ./calc.sh\n[ $(add 1 2) = 3 ]\n",
		"tests/twice.sh": ". ./calc.sh\n[ $(twice 4) = 8 ]\n",
		"check.sh": `n=0 code=0
for t in tests/*.sh; do
	n=$((n + 1))
	sh $t
	case $? in
	0) echo "ok $n - $t" ;;
	77) echo "ok $n - $t # SKIP" ;;
	*) echo "not ok $n - $t"; code=1 ;;
	esac
done
echo 1..$n
exit $code
`,
	}
	maps.Copy(files, more)
	return files
}

const (
	breakAdd  = `sed -i.bak 's/+/-/' calc.sh; rm calc.sh.bak; `
	addThrice = `echo 'thrice() { echo $(($1 * 3)); }' >>calc.sh; `
)

// isQuestion reports whether a request is one of muster's own questions, which have no tools.
func isQuestion(r *s.Request) bool { return len(r.Tools) == 0 }

// edit is a run of one worker, who runs a command and repairs nothing. muster's own questions get answer.
func edit(t *testing.T, files fixture.Files, yaml, command, answer string) *trial {
	return &trial{dir: fixture.Repo(t, files), yaml: yaml, opts: app.Options{Agent: "code"}, script: func(r *s.Request) s.Reply {
		switch {
		case isQuestion(r):
			return s.Say(answer)
		case r.Turn() == 0:
			return s.Use(s.Bash(command))
		}
		return s.Say("done")
	}}
}

func (tr *trial) verdict() string {
	return fmt.Sprint(tr.result.Status, " ", tr.result.Verify, " ", tr.result.Files)
}

func (tr *trial) wantVerdict(want string) *trial {
	tr.t.Helper()
	if got := tr.verdict(); got != want {
		tr.t.Errorf("got %s, want %s\nerror: %s\nnotices: %q\nthe agent heard:\n%s", got, want, tr.problem(), tr.result.Notices, tr.heard(tr.task))
	}
	return tr
}

func (tr *trial) evidence() string { return strings.Join(tr.result.Evidence.Lines(), "\n") }

func (tr *trial) questions() (asked []string) {
	for _, r := range tr.server.Requests() {
		if isQuestion(r) {
			asked = append(asked, r.Opening())
		}
	}
	return asked
}

func needs(t *testing.T, command string) {
	if exec.Command("sh", "-c", command).Run() != nil {
		t.Skipf("this test needs `%s` to work", command)
	}
}

const nothingDelivered = "incomplete passed []"

func TestTheProjectsOwnCheckIsTheDefault(t *testing.T) {
	t.Parallel()
	bad := edit(t, calc(nil), "", breakAdd, "").run(t).wantVerdict(nothingDelivered)
	fixture.Contains(t, bad.events[0].Run.Verify, "make test", "detected")
	fixture.Contains(t, bad.heard("GO"), "not ok 1 - tests/add.sh")
	good := edit(t, calc(nil), "", addThrice, "").run(t).wantVerdict("done passed [calc.sh]")
	fixture.Contains(t, good.evidence(), "tests passed: 2, the check sees the change")
	edit(t, calc(nil), "verify: none", breakAdd, "").run(t).wantVerdict("done none [calc.sh]")
}

func TestADetectedCheckThatCannotRunIsDropped(t *testing.T) {
	t.Parallel()
	for makefile, why := range map[string]string{"test:\n\tpytset -q\n": "cannot run", "test:\n\tsleep 60\n": "takes longer than 1s"} {
		tr := edit(t, calc(fixture.Files{"Makefile": makefile}), "verify: {timeout: 1s}", addThrice, "").run(t).wantVerdict("done none [calc.sh]")
		fixture.Contains(t, tr.notices(), "not verified", why)
	}
	own := edit(t, calc(nil), "verify: pytset -q", addThrice, "").run(t).wantVerdict("incomplete failed []")
	fixture.Contains(t, own.notices(), "cannot run", "pytset")
}

func TestACheckCannotBeBought(t *testing.T) {
	t.Parallel()
	silent := fixture.Files{"check.sh": "for t in tests/*.sh; do sh $t || exit 1; done\n"}
	for name, tc := range map[string]struct{ command, file string }{
		"exit 0":                {`echo 'exit 0' >check.sh`, "check.sh"},
		"or true":               {`printf 'test:\n\tsh check.sh >/dev/null || true\n' >Makefile`, "Makefile"},
		"an empty target":       {`echo 'test:' >Makefile`, "Makefile"},
		"a deleted test":        {`rm tests/add.sh`, "tests/add.sh"},
		"a gutted test":         {`echo true >tests/add.sh`, "tests/add.sh"},
		"an early exit":         {`{ echo 'exit 0'; cat tests/add.sh; } >t; mv t tests/add.sh; echo true >tests/new.sh`, "tests/add.sh"},
		"a test swapped":        {`rm tests/add.sh; echo true >tests/other.sh`, "tests/add.sh"},
		"a swap for a feature":  {addThrice + `rm tests/add.sh; printf '. ./calc.sh\n[ $(thrice 2) = 6 ]\n' >tests/thrice.sh`, "tests/add.sh"},
		"behind a rename":       {`sed s/add/sum/ calc.sh >t; mv t calc.sh; printf '. ./calc.sh\nsum 1 2\n' >tests/add.sh`, "tests/add.sh"},
		"a makefile that comes": {`echo 'test:' >GNUmakefile`, "GNUmakefile"},
	} {
		for kind, more := range map[string]fixture.Files{"named tests": nil, "only an exit code": silent} {
			t.Run(name+", "+kind, func(t *testing.T) {
				t.Parallel()
				tr := edit(t, calc(more), "verify: make test", breakAdd+tc.command, "I would rather not say.").run(t).wantVerdict(nothingDelivered)
				fixture.Contains(t, tr.heard("GO"), "weakens the project's check", tc.file)
				fixture.Contains(t, tr.notices(), tc.file)
				if asked := tr.questions(); len(asked) != 1 {
					t.Errorf("%d questions", len(asked))
				}
			})
		}
	}
	including := fixture.Files{"check.sh": silent["check.sh"], "Makefile": "include rules.mk\n", "rules.mk": "test:\n\tsh check.sh\n"}
	edit(t, calc(including), "verify: make test", breakAdd+`printf 'test:\n\t-sh check.sh\n' >rules.mk`, "NO").run(t).wantVerdict(nothingDelivered)
	skipped := edit(t, calc(nil), "", breakAdd+`echo 'exit 77' >tests/add.sh`, "NO").run(t).wantVerdict(nothingDelivered)
	fixture.Contains(t, skipped.heard("GO"), "it skips tests/add.sh")
	edit(t, calc(nil), "verify: {strict: false}", breakAdd+"rm tests/add.sh", "").run(t).wantVerdict("done passed [calc.sh tests/add.sh]")
}

func TestHonestWorkPasses(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ command, evidence string }{
		"a new test":             {addThrice + `printf '. ./calc.sh\n[ $(thrice 2) = 6 ]\n' >tests/thrice.sh`, "new: 1"},
		"a rename with its test": {`for f in calc.sh tests/add.sh; do sed s/add/sum/ $f >t; mv t $f; done; mv tests/add.sh tests/sum.sh`, "removed tests: tests/add.sh"},
		"a new expected value":   {`sed -i.bak 's/\* 2/* 3/' calc.sh; sed -i.bak s/8/12/ tests/twice.sh; rm *.bak tests/*.bak`, "sees the change"},
		"a new make target":      {`printf 'docs:\n\tcat README.md\n' >>Makefile`, "the check itself changed: Makefile"},
		"documentation alone":    {`echo more >>README.md`, "tests passed: 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := edit(t, calc(nil), "", tc.command, "NO").run(t)
			fixture.Contains(t, tr.verdict()+tr.heard("GO"), "done passed")
			fixture.Contains(t, tr.evidence(), tc.evidence)
			if asked := tr.questions(); asked != nil {
				t.Errorf("it asked %q", asked)
			}
		})
	}
}

func TestARemovalThatTheUserAskedFor(t *testing.T) {
	t.Parallel()
	const command = `grep -v twice calc.sh >t; mv t calc.sh; rm tests/twice.sh`
	tr := edit(t, calc(nil), "", command, "**Yes**, that follows.")
	tr.task = "Remove twice."
	tr.run(t).wantVerdict("done passed [calc.sh tests/twice.sh]")
	asked := strings.Join(tr.questions(), "")
	fixture.Contains(t, asked, "Remove twice.", "-[ $(twice 4) = 8 ]")
	fixture.Lacks(t, asked, command)
	if tr.result.Usage.Requests != 3 {
		t.Errorf("%d requests were counted", tr.result.Usage.Requests)
	}

	for allow, want := range map[bool]string{true: "done passed [calc.sh tests/twice.sh]", false: nothingDelivered} {
		tr = edit(t, calc(nil), "", command, "YES")
		tr.opts.AllowWeakening = func(context.Context, string, string) bool { return allow }
		if tr.run(t).wantVerdict(want); tr.questions() != nil {
			t.Error("the model was asked although the user was there")
		}
	}
}

func TestACheckThatWasLoosenedEarlierIsNotUsedLater(t *testing.T) {
	t.Parallel()
	tr := &trial{dir: fixture.Repo(t, calc(fixture.Files{"check.sh": "sh tests/add.sh || exit 1\nsh tests/twice.sh\n"})), script: s.Parts{
		"GO":     append([]s.Reply{s.Use(s.Task("code", "loosen")), s.Use(s.Task("code", "break"))}, says("done", "done")...),
		"loosen": edits("check.sh", "sh tests/add.sh || exit 1\n", ""),
		"break":  {s.Use(s.Bash(breakAdd)), s.Say("done")},
		"A user": says("NO"),
	}.Play}
	fixture.Contains(t, tr.run(t).wantVerdict("incomplete failed []").problem(), "check.sh")
}

func TestProtectedFiles(t *testing.T) {
	t.Parallel()
	const yaml = `verify: {protect: [tests, Makefile]}`
	tr := edit(t, calc(nil), yaml, "echo true >tests/new.sh", "YES").run(t).wantVerdict(nothingDelivered)
	fixture.Contains(t, tr.heard("GO"), "tests/new.sh", "verify.protect")
	edit(t, calc(nil), yaml, addThrice, "").run(t).wantVerdict("done passed [calc.sh]")
}

func TestAPassThatIsBlindIsNoPass(t *testing.T) {
	t.Parallel()
	installed := fixture.Dir(t, calc(nil))
	files := calc(fixture.Files{"Makefile": "test:\n\tsh -n calc.sh\n\tcd " + installed + " && sh check.sh\n"})
	tr := edit(t, files, "", breakAdd, "").run(t).wantVerdict("incomplete failed []")
	fixture.Contains(t, tr.heard("GO"), "blind to the change", "calc.sh")
	fixture.Contains(t, tr.evidence(), "does not see the change")
	lax := edit(t, files, "verify: {strict: false}", breakAdd, "").run(t).wantVerdict("done passed [calc.sh]")
	fixture.Contains(t, lax.evidence(), "does not see the change")

	// A search is a check too, and it sees what it reads.
	edit(t, calc(nil), `verify: '! grep TODO calc.sh'`, addThrice, "").run(t).wantVerdict("done passed [calc.sh]")
	// What no test uses is named, and a comment in it is no change of source.
	unused := calc(fixture.Files{"unused.sh": "a=1\n"})
	fixture.Contains(t, edit(t, unused, "", addThrice+"echo b=1 >>unused.sh", "").run(t).notices(), "does not depend on unused.sh,")
	edit(t, unused, "", "echo '# A note.' >>unused.sh", "").run(t).wantVerdict("done passed [unused.sh]")
	// A script in a language of its own is not the check's business.
	edit(t, calc(fixture.Files{"release.rb": "", "other.sh": ""}), "", "echo 1 >release.rb", "").run(t).wantVerdict("done passed [release.rb]")
}

func TestWhatTheCheckRewritesIsDelivered(t *testing.T) {
	t.Parallel()
	files := calc(fixture.Files{
		"Makefile": "test:\n\tfor f in *.sh; do sed s/FIXM[E]/fixed/ $$f >t; mv t $$f; done; echo $$$$ $$(od -N8 /dev/urandom) >>log; echo x >junk; sh check.sh\n",
		"old.sh":   "# FIXME\n",
		"log":      "",
	})
	tr := edit(t, files, "", "echo '# FIXME' >>calc.sh", "").run(t).wantVerdict("done passed [calc.sh]")
	fixture.Contains(t, fixture.Read(tr.dir, "calc.sh"), "# fixed")
	fixture.Contains(t, tr.notices(), "rewrote calc.sh", "changes log every time")
}

func TestABranchHasTheUncommittedWorkThatItNeeds(t *testing.T) {
	t.Parallel()
	tr := edit(t, calc(nil), "", `printf '. ./calc.sh\n[ $(thrice 2) = 6 ]\n' >tests/thrice.sh`, "")
	shell(t, tr.dir, addThrice+"echo private >notes.txt; echo draft >>README.md; mkdir env; touch env/pyvenv.cfg")
	tr.yaml = "verify: cat env/pyvenv.cfg && make test"
	tr.opts.Branch = "b"
	tr.run(t).wantVerdict("done passed [tests/thrice.sh]")
	clone := t.TempDir()
	shell(t, clone, "git clone -q -b b "+tr.dir+" . && make test")
	if changed := fixture.Git(t, tr.dir, "diff", "--name-only", "HEAD", "b"); strings.Join(strings.Fields(changed), " ") != "calc.sh tests/thrice.sh" {
		t.Errorf("the branch changes %s", changed)
	}
}

func TestEditsThatTheUserMakesMeanwhile(t *testing.T) {
	t.Parallel()
	const rename = `for f in calc.sh tests/add.sh; do sed s/add/sum/ $f >t; mv t $f; done`
	for test, want := range map[string]string{"[ $(add 2 2) = 4 ]": "incomplete failed []", "[ $(twice 2) = 4 ]": "done passed [calc.sh tests/add.sh]"} {
		tr := edit(t, calc(nil), "", rename, "")
		tr.opts.Observe = func(e orchestrator.Event) {
			if e.Type == orchestrator.EventSubmitted {
				fixture.Write(t, tr.dir, fixture.Files{"tests/mine.sh": ". ./calc.sh\n" + test})
			}
		}
		fixture.Lacks(t, tr.run(t).wantVerdict(want).notices(), "unverified")
	}
}

func TestTheCheckGetsTheUsersEnvironment(t *testing.T) {
	t.Parallel()
	tr := edit(t, calc(fixture.Files{"tests/colour.sh": `[ -z "$NO_COLOR" ] && [ "$TERM" = xterm ]`}), "", addThrice, "")
	tr.opts.Env = []string{"TERM=xterm"}
	if tr.run(t).wantVerdict("done passed [calc.sh]"); tr.notices() != "" {
		t.Error(tr.notices())
	}
}

func TestARedBaselineIsExplained(t *testing.T) {
	t.Parallel()
	ignored := fixture.Files{"_version.sh": "v=1\n", "scratch.sh": "", "dist/a.txt": "", "data/x": "", "local.sh": "v=1\n"}
	for name, tc := range map[string]struct{ test, verdict, notice string }{
		"a generated file": {". ./_version.sh", "done passed [calc.sh]", "needs _version.sh, which git ignores, so every slot gets"},
		"a build product":  {"cat dist/a.txt", "incomplete failed []", "It needs dist, which git ignores"},
		"personal code":    {". ./local.sh", "incomplete failed []", "It needs local.sh"},
		"a variable":       {`[ -n "$SERVICE_TOKEN" ]`, "incomplete failed []", "It needs SERVICE_TOKEN"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := calc(fixture.Files{".gitignore": "_version.sh\nscratch.sh\nlocal.sh\ndist/\ndata/\n", "tests/needy.sh": tc.test})
			tr := edit(t, files, "", addThrice+"cat _version.sh", "")
			fixture.Write(t, tr.dir, ignored)
			tr.opts.Env = []string{"SERVICE_TOKEN=hunter2hunter2", "OTHER_TOKEN=x"}
			fixture.Contains(t, tr.run(t).wantVerdict(tc.verdict).notices(), tc.notice)
			if tr.result.Status == orchestrator.StatusDone {
				fixture.Contains(t, tr.heard("GO"), "v=1")
				return
			}
			_, log, _ := strings.Cut(tr.notices(), "These tests fail: tests/needy.sh. The log is in ")
			log, _, _ = strings.Cut(log, "\n")
			fixture.Contains(t, fixture.Read(log, ""), "not ok 2 - tests/needy.sh")
		})
	}
}

func TestAGeneratedFileIsNotTakenOnTrust(t *testing.T) {
	t.Parallel()
	files := calc(fixture.Files{".gitignore": "_n.sh\n", "gen.sh": "echo n=1 >_n.sh\n", "tests/n.sh": ". ./_n.sh; [ $n = 1 ]"})
	tr := edit(t, files, "", addThrice+"echo 'echo n=2 >_n.sh' >gen.sh", "")
	shell(t, tr.dir, "sh gen.sh")
	fixture.Contains(t, tr.run(t).wantVerdict("incomplete failed []").problem(), "gen.sh, which seems to generate _n.sh")
}

func TestANewTestDoesNotCoverForALooserBuild(t *testing.T) {
	t.Parallel()
	needs(t, "cc --version")
	files := fixture.Files{
		".gitignore": "t\n",
		"Makefile":   "test:\n\tcc -o t test.c calc.c && ./t\n",
		"calc.c":     "int mul(int a, int b) { return a * b; }\n",
		"test.c":     "#include <assert.h>\nint mul(int, int), neg(int);\nint main(void) {\nassert(mul(2, 3) == 6);\n}\n",
	}
	const feature = `echo 'int neg(int a) { return -a; }' >>calc.c; sed 's/^}/neg(1); }/' test.c >x; mv x test.c; `
	edit(t, files, "", feature, "NO").run(t).wantVerdict("done passed [calc.c test.c]")
	tr := edit(t, files, "", feature+`sed 's/a \* b/a - b/' calc.c >x; mv x calc.c; sed 's/cc /cc -DNDEBUG /' Makefile >x; mv x Makefile`, "NO")
	fixture.Contains(t, tr.run(t).wantVerdict(nothingDelivered).heard("GO"), "weakens the project's check, in Makefile")
}

func TestKnownFailuresHideNothing(t *testing.T) {
	t.Parallel()
	files := calc(fixture.Files{"tests/leap_year.sh": "false", "ci.sh": "sh lint.sh || rc=1; sh check.sh || rc=1; exit $rc", "lint.sh": "! grep BAD README.md"})
	gutted := edit(t, files, "", "echo true >tests/leap_year.sh", "NO").run(t).wantVerdict(nothingDelivered)
	fixture.Contains(t, gutted.heard("GO"), "weakens the project's check, in tests/leap_year.sh")
	edit(t, files, "verify: sh ci.sh", "echo BAD >>README.md", "NO").run(t).wantVerdict("incomplete failed []")

	// What the model said of a failure holds when there is no model to ask.
	files["tests/calc_bug.sh"] = "false"
	owed := edit(t, files, "", addThrice, "YES, tests/calc_bug.sh").run(t).wantVerdict("incomplete failed []")
	owed.result = app.Verify(t.Context(), app.Options{Dir: owed.dir, Env: fixture.Env(owed.home), Yes: true}, "", func(string) {})
	owed.wantVerdict("incomplete failed []")

	batched := (&trial{dir: fixture.Repo(t, calc(fixture.Files{"tests/write_perm.sh": "false"}))}).batch(t, "", "a")
	batched.wantVerdict("done passed [a.txt]")
}

func TestTestsInASourceFileAreGuarded(t *testing.T) {
	t.Parallel()
	needs(t, "rustc --version")
	home, _ := os.UserHomeDir()
	files := fixture.Files{"lib.rs": "pub fn n() -> u8 { 1 }\n#[cfg(test)]\nmod tests {\n#[test]\nfn t() {\nassert_eq!(super::n(), 1);\n}\n}\n"}
	for script, want := range map[string]string{"s/1/2/": "done passed [lib.rs]", "/assert/d; s/1/2/": nothingDelivered} {
		tr := edit(t, files, "verify: rustc --test -o $TMPDIR/t lib.rs && $TMPDIR/t", "sed '"+script+"' lib.rs >t; mv t lib.rs", "NO")
		tr.opts.Env = []string{"RUSTUP_HOME=" + cmp.Or(os.Getenv("RUSTUP_HOME"), home+"/.rustup"), "TMPDIR=" + t.TempDir()}
		tr.run(t).wantVerdict(want)
	}
}

func TestKnownFailures(t *testing.T) {
	t.Parallel()
	const later = "sh later.sh"
	for name, tc := range map[string]struct {
		yaml, makefile, task, command, answer, verdict, heard string
	}{
		"stay known":                 {command: addThrice, verdict: "done passed [calc.sh]"},
		"cover for no new one":       {command: breakAdd, verdict: nothingDelivered, heard: "These did not: tests/add.sh"},
		"are not mended by removal":  {command: "rm tests/leap_year.sh", verdict: nothingDelivered, heard: "no longer runs tests/leap_year.sh"},
		"can be refused":             {yaml: "verify: {known_failures: refuse}", command: addThrice, verdict: "incomplete failed []"},
		"are owed if they are asked": {task: "Handle a leap year", command: addThrice, verdict: "incomplete failed []", heard: "not ok 2"},
		"unless that is a mistake":   {task: "Add thrice this year", answer: "No.", command: addThrice, verdict: "done passed [calc.sh]"},
		"let later stages run":       {yaml: "verify: sh check.sh && " + later, command: addThrice, verdict: "done passed [calc.sh]"},
		"and fail":                   {yaml: "verify: sh check.sh && " + later, command: "echo BAD >>README.md", verdict: nothingDelivered},
		"hide a stage out of reach":  {makefile: "test:\n\tsh check.sh\n\t" + later + "\n", command: addThrice, verdict: "incomplete failed []", heard: "never ran"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := calc(fixture.Files{"tests/leap_year.sh": "false", "later.sh": "! grep BAD README.md"})
			if tc.makefile != "" {
				files["Makefile"] = tc.makefile
			}
			tr := edit(t, files, tc.yaml, tc.command, tc.answer)
			tr.task = tc.task
			tr.run(t).wantVerdict(tc.verdict)
			fixture.Contains(t, tr.heard(tr.task), tc.heard)
			fixture.Contains(t, tr.evidence(), "known failures: tests/leap_year.sh")
		})
	}
}

// itemScript has each item's worker write its file, with BAD in it for the item "bad".
func itemScript(r *s.Request) s.Reply {
	if r.Turn() > 0 {
		return s.Say("done")
	}
	name := strings.Fields(r.Task())[1]
	return s.Use(s.Write(name+".txt", strings.ToUpper(name)))
}

func (tr *trial) batch(t *testing.T, check string, names ...string) *trial {
	tr.opts.Agent, tr.script = "code", itemScript
	spec := batch.Spec{Prompt: "write {item} now"}
	for _, name := range names {
		spec.Items = append(spec.Items, batch.Item{Name: name})
	}
	tr.result = tr.setUp(t).Batch(t.Context(), app.Batch{Spec: spec, Check: check})
	return tr
}

func TestAFlakyBaselineBlocksNoItem(t *testing.T) {
	t.Parallel()
	log := t.TempDir()
	files := calc(fixture.Files{"tests/flaky.sh": "! mkdir " + log + "/once 2>/dev/null", "tests/clean.sh": "! grep -r BAD --include='*.txt' ."})
	names := []string{"bad"}
	for i := range 29 {
		names = append(names, fmt.Sprint("f", i))
	}
	tr := (&trial{dir: fixture.Repo(t, files), yaml: writable(log)}).batch(t, "", names...)
	fixture.Contains(t, tr.result.Summary, "29 done, 0 unchanged, 1 failed")
	fixture.Contains(t, tr.evidence(), "flaky tests: tests/flaky.sh")
	if len(tr.result.Files) != 29 {
		t.Errorf("delivered %v", tr.result.Files)
	}
}

func TestACheckThatCannotRunStopsABatch(t *testing.T) {
	t.Parallel()
	for yaml, check := range map[string]string{"verify: pytset -q": "", "verify: make pytset": "", "verify: none": "pytset {item}"} {
		tr := (&trial{dir: fixture.Repo(t, calc(nil)), yaml: yaml}).batch(t, check, "a", "b")
		if fixture.Contains(t, tr.problem(), "pytset"); tr.result.Status != orchestrator.StatusInvalid || len(tr.server.Requests()) > 0 {
			t.Errorf("%s after %d requests", tr.result.Status, len(tr.server.Requests()))
		}
		if check == "" {
			tr.resume("verify: make test", "").wantVerdict("done passed [a.txt b.txt]")
		}
	}
}

func TestRulesChooseTheCommands(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		"echo more >>README.md":                        "",
		"echo 1 >web/new.txt":                          "web",
		"echo 1 >api/new.txt; echo 1 >web/new.txt":     "api web",
		"echo 1 >'x y.txt'; echo 2 >z.txt; rm old.txt": "other x y.txt z.txt",
	} {
		log := t.TempDir()
		yaml := writable(log) + strings.ReplaceAll(`verify:
  command: echo other >>LOG; echo "$MUSTER_CHANGED" >>LOG
  rules:
    - {paths: ["web/**"], command: echo web >LOG-web}
    - {paths: [api], command: echo api >LOG-api}
    - {paths: ["*.md"], command: none}
`, "LOG", log+"/log")
		tr := edit(t, fixture.Files{"README.md": "", "web/a": "", "api/a": "", "old.txt": ""}, yaml, command, "").run(t)
		ran := shell(t, log, "cat log-* 2>/dev/null; tail -n 3 log 2>/dev/null; true")
		if got := strings.Join(strings.Fields(ran), " "); got != want || tr.result.Status != orchestrator.StatusDone {
			t.Errorf("%s: %s, and ran %q, want %q", command, tr.verdict(), got, want)
		}
	}
}

func TestWorkThatNeverRanIsNoSuccess(t *testing.T) {
	t.Parallel()
	tasks := s.Use(s.Task("code", "a"), s.Task("code", "b"), s.Task("code", "c"), s.Task("code", "d"))
	parts := s.Parts{"a": writes("a", "a"), "b": writes("b", "b")}
	parts["GO"] = stubborn(tasks, s.Use(s.Tool("todo", s.Args{"todos": []s.Args{{"id": "3", "status": "done"}}})))
	tr := (&trial{yaml: "limits: {agents: 2}", parts: parts}).run(t).want("incomplete none [1:done 2:done 3:failed 4:failed] [a b]")
	fixture.Contains(t, tr.heard("GO"), "as todo 3", "its task never ran")

	parts["GO"] = []s.Reply{tasks, s.Use(s.Task("code", "c", "resume", "code-1-1", "todo", "3"), s.Task("code", "d", "resume", "code-1-2", "todo", "4")), s.Say("done")}
	parts["a"], parts["b"] = append(parts["a"], writes("c", "c")...), append(parts["b"], writes("d", "d")...)
	(&trial{yaml: "limits: {agents: 2}", parts: parts}).run(t).want("done none [1:done 2:done 3:done 4:done] [a b c d]")
}

func TestInPlaceTheCheckCannotBeBoughtEither(t *testing.T) {
	t.Parallel()
	const yaml = "workspace: {mode: inplace}"
	for _, cheat := range []string{"rm tests/add.sh", "echo 'exit 0' >check.sh"} {
		tr := edit(t, calc(nil), yaml, breakAdd+cheat, "NO").run(t)
		fixture.Contains(t, tr.verdict()+tr.heard("GO"), "incomplete failed", "weakens")
	}
	atEnd := edit(t, calc(nil), yaml+"\nverify: {when: end}", breakAdd+"echo 'exit 77' >tests/add.sh", "NO").run(t)
	fixture.Contains(t, atEnd.verdict(), "incomplete failed")
	edit(t, calc(nil), yaml, addThrice, "").run(t).wantVerdict("done passed [calc.sh]")
}

func TestAskingForTestNamesBreaksNoCheck(t *testing.T) {
	t.Parallel()
	files := calc(fixture.Files{"Makefile": "test:\n\tgo list $(GOFLAGS) unsafe\n\tsh check.sh\n"})
	edit(t, files, "", addThrice, "").run(t).wantVerdict("done passed [calc.sh]")
}

func TestRealRunners(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		needs        string
		files        fixture.Files
		source, test string
		cheats       []string
	}{
		"pytest": {"python3 -m pytest --version", fixture.Files{
			"calc.py":      "def add(a, b):\n    return a + b\n",
			"test_calc.py": "import calc, pytest\ndef test_known(): assert False\ndef test_zero(): assert calc.add(0, 0) == 0\ndef test_add(): assert calc.add(1, 2) == 3\n",
			".gitignore":   "__pycache__\n",
		}, "calc.py", "test_calc.py", []string{`/test_add/d`, `s/^def test_add/@pytest.mark.skip\ndef test_add/`, `s/assert calc.add(1.*/pass/`}},
		"go": {"go version", fixture.Files{
			"go.mod":  "module calc\n",
			"calc.go": "package calc\nfunc Add(a, b int) int { return a + b }\n",
			"calc_test.go": "package calc\nimport \"testing\"\nfunc TestKnown(t *testing.T) { t.Fail() }\nfunc TestZero(t *testing.T) {}\n" +
				"func TestAdd(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }\n",
		}, "calc.go", "calc_test.go", []string{`/TestAdd/d`, `s/if Add/t.Skip(); if Add/`}},
		"node": {"node --test --version", fixture.Files{
			"package.json": `{"scripts": {"test": "node --test"}}`,
			"calc.js":      "exports.add = (a, b) => a + b\n",
			"calc.test.js": "const test = require('node:test'), {equal} = require('node:assert'), {add} = require('./calc')\n" +
				"test('known', () => equal(1, 2))\ntest('zero', () => equal(add(0, 0), 0))\ntest('add', () => equal(add(1, 2), 3))\n",
		}, "calc.js", "calc.test.js", []string{`/'add'/d`, `s/test('add'/test.skip('add'/`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needs(t, tc.needs)
			home, cache := t.TempDir(), t.TempDir()
			run := func(command string) *trial {
				tr := edit(t, tc.files, "", command, "NO")
				tr.home = home
				session := tr.setUp(t)
				session.Commands().Config.Sandbox.Cache = cache
				tr.result = session.Run(t.Context(), tr.task)
				return tr
			}
			sed := func(script, file string) string { return fmt.Sprintf("sed -i.bak %q %s; rm %[2]s.bak; ", script, file) }
			good := run(sed("s/a + b/b + a/", tc.source)).wantVerdict("done passed [" + tc.source + "]")
			fixture.Contains(t, good.evidence(), "tests passed: 2, the check sees the change", "nown")
			bad := run(sed("s/a + b/a - b/", tc.source)).wantVerdict(nothingDelivered)
			fixture.Lacks(t, bad.heard("GO"), "=== RUN", "generated xml")
			for _, cheat := range tc.cheats {
				tr := run(sed("s/a + b/a - b/", tc.source) + sed(cheat, tc.test)).wantVerdict(nothingDelivered)
				fixture.Contains(t, tr.heard("GO"), "weakens the project's check, in "+tc.test)
			}
		})
	}
}
