//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// renew is a batch that needs no model. It changes the first line of each file that begins with "old".
func renew(more ...string) []string {
	args := []string{"batch", modernise, "--model", "none", "--grep", "^old", "--exec", `sed 1s/old/new/ {item} >tmp && mv tmp {item}`, "--branch", "up", "--output", "json"}
	return append(args, more...)
}

// ownedFiles has three owners, counting nobody.
func ownedFiles() fixture.Files {
	files := oldFiles("src/api/a", "src/api/b", "src/web/c", "d")
	files["CODEOWNERS"] = "src/api/ @api\nsrc/web/ @acme/web\n"
	return files
}

// inRepository returns a process, not to be started, whose folder is a new repository.
func inRepository(t *testing.T, files fixture.Files) *process {
	p := command(t, fixture.Server(t, s.Parts{}.Play), nil)
	p.Dir = fixture.Repo(t, files)
	return p
}

func (p *process) result() (r orchestrator.Result) {
	p.t.Helper()
	if err := json.Unmarshal(p.stdout.Bytes(), &r); err != nil {
		p.t.Fatalf("%v in %s", err, &p.stdout)
	}
	return r
}

// wantParts compares each part's branch, items, action or else state, and a "!" for a problem: "up/1[a b]created".
func (p *process) wantParts(want ...string) *process {
	p.t.Helper()
	var got []string
	for _, part := range p.result().Parts {
		for i, item := range part.Items {
			part.Items[i] = path.Base(item)
		}
		line := fmt.Sprint(part.Branch, part.Items, part.Action)
		if part.Action == "" && part.State != orchestrator.PullOpen {
			line += string(part.State)
		}
		if part.Problem != "" {
			line += "!"
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		p.t.Fatalf("parts %q, want %q\n%+v\n%s", got, want, p.result().Parts, &p.stderr)
	}
	return p
}

const listBranches = "for-each-ref --format=%(refname:short) refs/heads"

func TestABatchIsSplitIntoBranches(t *testing.T) {
	t.Parallel()
	p := inRepository(t, ownedFiles())
	p.then(renew("--split", "owners", "--dry-run")...).exits(0).wantParts("up/acme-web[c]created", "up/api[a b]created", "up/unowned[d]created")
	p.then(renew()...).exits(0).wantParts()
	p.then("resume", "--split", "2", "--dry-run", "--output", "json").exits(0).wantParts("up/1[d a]created", "up/2[b c]created")
	p.wantGit("main up", listBranches)

	// The parts take the place of the plain branch, and another split takes theirs.
	p.then("resume", "--split", "owners", "--output", "json").exits(0).wantParts("up/acme-web[c]created", "up/api[a b]created", "up/unowned[d]created")
	p.wantGit("src/api/a src/api/b", "diff --name-only main up/api")
	p.wantGit("2", "rev-list --count main..up/api")
	p.then("resume", "--output", "json").exits(0).wantParts("up/acme-web[c]", "up/api[a b]", "up/unowned[d]")
	summary := filepath.Join(t.TempDir(), "summary.md")
	fixture.Contains(t, p.says("resume", "--split", "dir", "--summary", summary), "up/src-api: 2 items of @api, created", "branches up/*")
	fixture.Contains(t, fixture.Read(filepath.Dir(summary), "summary.md"), "- `up/src-web`: 1 item of `@acme/web`, created")
	p.wantGit("main up/root up/src-api up/src-web", listBranches)
	p.then(renew("--split", "3")...).exits(0)
	p.wantGit("main up/1 up/2", listBranches)
	fixture.Contains(t, p.says("resume", "--output", "jsonl"), `"parts":[{"branch":"up/1"`)
	p.wantGit("", "status --short")
}

func TestAPartIsJoinedWithWhatItNeeds(t *testing.T) {
	t.Parallel()
	p := inRepository(t, oldFiles("a/x", "b/x", "c/x", "d/x"))
	fixture.Write(t, p.Dir, fixture.Files{"local": ""})
	// a needs c, and d needs a file that is not committed.
	verify := "(grep old a/x || grep new c/x) && (grep old d/x || cat local)"
	fixture.Write(t, p.Dir, fixture.Files{"muster.yaml": "verify: {when: end}\n"})
	done := p.then(renew("--split", "dir", "--verify", verify)...).exits(1).wantParts("up/a[x x]created", "up/b[x]created", "up/d[x]!")
	fixture.Contains(t, done.stdout.String(), "joined in up/a", "held back")
	p.wantGit("a/x c/x", "diff --name-only main up/a")
	p.wantGit("main up/a up/b", listBranches)
}

func TestItemsThatShareAFileShareAPart(t *testing.T) {
	t.Parallel()
	files := fixture.Files{"sub/a": "old\r\n", "sub/b": "old\r\n", "sub/c": "old\r\n", "sub/list": "a\r\n1\r\n2\r\n3\r\nc\r\n", ".gitattributes": "sub/* text eol=crlf\n"}
	p := inRepository(t, files)
	p.Dir = filepath.Join(p.Dir, "sub")
	codemod := "sed s/old/new/ {item} >tmp && mv tmp {item} && sed s/{item}/done/ list >tmp && mv tmp list"
	keepsCRLF := `test $(cat a b c | wc -c) = 15`
	p.then("batch", "--grep", "^old", "--exec", codemod, "--branch", "up", "--split", "1", "--verify", keepsCRLF, "--output", "json").
		exits(0).wantParts("up/1[a c]created", "up/2[b]created")
	p.wantGit("4", "cat-file -s up/2:sub/b")
}

func TestMistakesInASplitAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	p := inRepository(t, ownedFiles())
	fixture.Git(t, p.Dir, "branch", "mine")
	for flags, want := range map[string]string{
		"--split 0":                 "give owners, dir, or a number",
		"--split dir --branch=":     "needs --branch NAME",
		"--title T":                 "add --pr",
		"--pr":                      "--remote",
		"--split dir --branch mine": `beside the branch "mine"`,
		"--split dir --branch a..b": "not a valid branch name",
	} {
		refused := p.then(renew(strings.Fields(flags)...)...).exits(2)
		fixture.Contains(t, refused.stderr.String(), want)
		if run := refused.result().Run; run != "" {
			t.Errorf("%s began the run %s", flags, run)
		}
	}
}

func TestPartsFollowARewrittenBase(t *testing.T) {
	t.Parallel()
	p := inRepository(t, oldFiles("a", "b"))
	p.then(renew("--split", "1")...).exits(0)
	fixture.Git(t, p.Dir, "commit", "-q", "--amend", "-m", "Another start")
	p.then(renew("--split", "1")...).exits(0).wantParts("up/1[a]updated", "up/2[b]updated")
	p.wantGit("0 1", "rev-list --left-right --count main...up/2")
}

func TestARewordedCommitIsAPersons(t *testing.T) {
	t.Parallel()
	p := inRepository(t, oldFiles("x/a", "x/b"))
	args := renew("--split", "dir")
	p.then(args...).exits(0)
	fixture.Git(t, p.Dir, "checkout", "-q", "--detach", "up/x^")
	fixture.Git(t, p.Dir, "commit", "-q", "--amend", "-m", "My own words")
	fixture.Git(t, p.Dir, "cherry-pick", "up/x")
	fixture.Git(t, p.Dir, "branch", "-f", "up/x")
	fixture.Git(t, p.Dir, "checkout", "-q", "main")
	persons := fixture.Git(t, p.Dir, "rev-parse", "up/x")
	fixture.Git(t, p.Dir, "commit", "-q", "--allow-empty", "-m", "Later")
	p.then(args...).exits(0).wantParts("up/x[a b]updated")
	p.wantGit(persons, "rev-parse up/x^")
}
