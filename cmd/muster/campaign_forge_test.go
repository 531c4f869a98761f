//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/forgetest"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// filesWithOwners has an item for each of two owners. The codemod does the first, and a model the second, whose name has repo in it.
func filesWithOwners(kind forge.Kind, repo string) fixture.Files {
	files := fixture.Files{"front/a": "old easy\n", "back/" + repo: "old hard\n", "CODEOWNERS": "/front/ @ann\n/back/ @bob\n"}
	if kind == forge.Gitea {
		files["CODEOWNERS"] = "front/.* @ann\nback/.* @bob\n"
	}
	return files
}

// forgeCampaign makes private repositories, and returns a folder with a campaign over them.
func forgeCampaign(t *testing.T, model *s.Server, server forgetest.Server, repos ...string) *process {
	var yaml strings.Builder
	yaml.WriteString(`exec: sed -f "$MUSTER_CAMPAIGN_DIR/rule.sed" {item} >tmp && mv tmp {item}
verify: "! grep -r bad front back"
split: owners
title: Modernise
message: Modernise {item}
repositories:
`)
	for _, repo := range repos {
		yaml.WriteString("- " + server.Create(t, repo, filesWithOwners(server.Kind(), repo)) + "\n")
	}
	p := campaignOf(t, model, yaml.String(), nil)
	fixture.Write(t, p.Dir, fixture.Files{"rule.sed": "s/old easy/new easy/\n"})
	p.Env = append(p.Env, server.Env()...)
	return p
}

// pullsByOwner fails the test unless a repository has exactly one pull request for each owner.
func pullsByOwner(t *testing.T, server forgetest.Server, repo string) (ann, bob forge.Pull) {
	t.Helper()
	pulls := server.Pulls(t, repo)
	slices.SortFunc(pulls, func(a, b forge.Pull) int { return strings.Compare(a.Branch, b.Branch) })
	if len(pulls) != 2 || pulls[0].Branch != "modern/ann" || pulls[1].Branch != "modern/bob" {
		t.Fatalf("%s has the pull requests %+v", repo, pulls)
	}
	return pulls[0], pulls[1]
}

// branchTips returns what git lists of the campaign's branches in each repository.
func branchTips(t *testing.T, server forgetest.Server, repos ...string) map[string]string {
	tips := map[string]string{}
	for _, repo := range repos {
		tips[repo] = fixture.Git(t, t.TempDir(), "ls-remote", forgetest.Authorized(server, repo), "refs/heads/modern*")
	}
	return tips
}

// wantTotals checks what campaign status counts.
func (p *process) wantTotals(open, failing, merged, closed int) {
	p.t.Helper()
	status := p.then("campaign", "status", "c.yaml").exits(0)
	fixture.Contains(p.t, status.stdout.String(), fmt.Sprintf("%d open, %d failing, %d merged, %d closed", open, failing, merged, closed))
}

// wantNoToken fails the test if the forge's token is in a file of muster's, or has reached the model.
func (p *process) wantNoToken(model *s.Server, token string) {
	p.t.Helper()
	for _, request := range model.Requests() {
		fixture.Lacks(p.t, string(request.Body), token)
	}
	err := filepath.WalkDir(p.home(), func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder has none
		if strings.Contains(string(content), token) || strings.Contains(string(content), "Authorization: Basic") {
			p.t.Errorf("%s holds the token", path)
		}
		return err
	})
	if err != nil {
		p.t.Error(err)
	}
}

func TestACampaignOnARealGitea(t *testing.T) {
	t.Parallel()
	server := forgetest.Gitea(t)
	var stalledOnce atomic.Bool
	halfway := make(chan bool, 1)
	model := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if strings.HasPrefix(r.Task(), "In back/web") && r.Turn() == 1 && !stalledOnce.Swap(true) {
			halfway <- true
			return s.Reply{Stall: true}
		}
		return replacer(r)
	})
	repos := []string{"api", "web", "cli"}
	p := forgeCampaign(t, model, server, repos...)

	// A kill halfway leaves the first repository published, and the last untouched.
	killed := p.runCampaign().start()
	fixture.Await(t, halfway)
	_ = killed.Process.Kill()
	_ = killed.Wait()
	p.wantTotals(2, 0, 0, 0)

	// The next run finishes, with a pull request for each owner that has only that owner's file.
	p.runCampaign().exits(0).wantRepositories("api:done web:done cli:done")
	for _, repo := range repos {
		ann, bob := pullsByOwner(t, server, repo)
		clone := forgetest.Clone(t, server, repo)
		for branch, want := range map[string]string{ann.Branch: "front/a", bob.Branch: "back/" + repo} {
			if got := fixture.Git(t, clone, "diff", "--name-only", "origin/main", "origin/"+branch); got != want {
				t.Errorf("%s of %s changes %q", branch, repo, got)
			}
			fixture.Contains(t, fixture.Git(t, clone, "show", "origin/"+branch), "Modernise "+want, "+new ")
		}
		fixture.Contains(t, bob.Title+bob.Body, "Modernise", "replace old with new")
	}

	// A second run opens no duplicate, and moves no branch.
	before := branchTips(t, server, repos...)
	p.runCampaign().exits(0)
	p.wantTotals(6, 0, 0, 0)
	if after := branchTips(t, server, repos...); !maps.Equal(before, after) {
		t.Errorf("the branches moved from %v to %v", before, after)
	}

	// Main moves in two repositories, and in one of them a person has added to a branch.
	forgetest.Push(t, server, "api", "main", fixture.Files{"README": "moved\n"})
	byHand := forgetest.Push(t, server, "web", "modern/ann", fixture.Files{"front/notes": "by hand\n"})
	forgetest.Push(t, server, "web", "main", fixture.Files{"README": "moved\n"})
	p.runCampaign().exits(0)
	api := forgetest.Clone(t, server, "api")
	web := forgetest.Clone(t, server, "web")
	fixture.Git(t, api, "merge-base", "--is-ancestor", "origin/main", "origin/modern/ann")
	fixture.Git(t, api, "merge-base", "--is-ancestor", "origin/main", "origin/modern/bob")
	fixture.Git(t, web, "merge-base", "--is-ancestor", "origin/main", "origin/modern/bob")
	fixture.Git(t, web, "merge-base", "--is-ancestor", byHand, "origin/modern/ann")

	// The owners answer, and a further run opens none of their pull requests again.
	ann, bob := pullsByOwner(t, server, "cli")
	server.Merge(t, "cli", ann.Number)
	server.Close(t, "cli", bob.Number)
	ann, _ = pullsByOwner(t, server, "api")
	server.Fail(t, "api", ann.Number)
	p.runCampaign().exits(0)
	p.wantTotals(3, 1, 1, 1)

	if n := len(model.Requests()); n != 2*len(repos)+1 {
		t.Errorf("%d requests, want two for each repository, and the one that the kill cut off", n)
	}
	p.wantNoToken(model, server.Token())
}

func TestACampaignOnGitHubAndGitLab(t *testing.T) {
	t.Parallel()
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			server := forgetest.Start(t, kind)
			model := fixture.Server(t, replacer)
			p := forgeCampaign(t, model, server, "api")
			fixture.Write(t, p.Dir, fixture.Files{"c.yaml": fixture.Read(p.Dir, "c.yaml") + "- " + server.Remote("gone") + "\n"})

			dry := p.then("campaign", "run", "c.yaml", "--dry-run", "--only", "api").exits(0)
			fixture.Contains(t, dry.stdout.String(), "modern/ann", "modern/bob")
			if len(server.Pulls(t, "api"))+len(model.Requests()) > 0 {
				t.Fatal("a dry run opened a pull request, or called the model")
			}

			first := p.runCampaign().exits(1).wantRepositories("api:done gone:failed")
			p.then("resume", first.campaign().Repositories[0].Run, "--redo", "back/api", "Mind the tests").exits(0)
			fixture.Contains(t, model.Requests()[2].Task(), "Mind the tests")

			ann, bob := pullsByOwner(t, server, "api")
			server.Merge(t, "api", ann.Number)
			p.runCampaign("--only", "api").exits(0)
			server.Fail(t, "api", bob.Number)
			status := p.then("campaign", "status", "c.yaml", "--output", "json").exits(1)
			if got := status.campaign().Totals; !maps.Equal(got, map[string]int{"open": 0, "failing": 1, "merged": 1, "closed": 0}) {
				t.Errorf("the totals are %v", got)
			}
			fixture.Contains(t, status.stderr.String(), "gone")
			p.wantNoToken(model, server.Token())
		})
	}
}

func TestCampaignStatusNeedsNoRunAndChangesNothing(t *testing.T) {
	t.Parallel()
	server := forgetest.GitHub(t)
	p := forgeCampaign(t, fixture.Server(t, s.Parts{}.Play), server, "api")
	client, err := forge.Connect(t.Context(), forge.Config{Remote: server.Remote("api"), Env: server.Env()})
	if err != nil {
		t.Fatal(err)
	}
	for _, branch := range []string{"modern/a", "modern/b", "modern/c", "modern/d", "modernist"} {
		forgetest.Push(t, server, "api", branch, fixture.Files{branch: "text\n"})
		if _, err := client.Open(t.Context(), forge.Proposal{Branch: branch, Base: "main", Title: branch}); err != nil {
			t.Fatal(err)
		}
	}
	server.Fail(t, "api", 2)
	server.Merge(t, "api", 3)
	server.Close(t, "api", 4)

	seen := len(server.Requests())
	p.wantTotals(1, 1, 1, 1)
	pulls := p.then("campaign", "status", "c.yaml", "--output", "json").exits(0).campaign().Repositories[0].Pulls
	if got := fmt.Sprint(pulls); got != "[{modern/a open} {modern/b failing} {modern/c merged} {modern/d closed}]" {
		t.Errorf("the pull requests are %s", got)
	}
	fixture.Lacks(t, strings.Join(server.Requests()[seen:], "\n"), "POST ", "PATCH ", "PUT ", "DELETE ")
	if written, _ := os.ReadDir(p.home()); len(written) > 0 {
		t.Errorf("status wrote %v", written)
	}
}

func TestACampaignClonesAPrivateRepositoryWithTheToken(t *testing.T) {
	t.Parallel()
	server := forgetest.GitLab(t)
	model := fixture.Server(t, replacer)
	remote := server.Create(t, "api", oldFiles("a"))
	p := campaignOf(t, model, "pr: false\ncheck: '! env | grep -i -e _TOKEN= -e extraheader'\nrepositories: ["+remote+"]", nil)
	p.Env = without(append(p.Env, server.Env()...), "GITLAB_TOKEN=")
	fixture.Contains(t, p.runCampaign().exits(4).stderr.String(), "set GITLAB_TOKEN")

	p.Env = append(p.Env, server.Env()...)
	clone := p.runCampaign().exits(0).campaign().Repositories[0].Clone
	if fixture.Git(t, clone, "show", "modern:a") != "new a" || branchTips(t, server, "api")["api"] != "" {
		t.Error("with pr: false, the branch belongs in the clone, and not on the remote")
	}
	p.wantNoToken(model, server.Token())
}

func TestACampaignStopsPushingWhenItsFileSaysSo(t *testing.T) {
	t.Parallel()
	server := forgetest.GitHub(t)
	p := forgeCampaign(t, fixture.Server(t, replacer), server, "api")
	p.runCampaign("--limit", "1").exits(0)
	before := branchTips(t, server, "api")

	file := fixture.Read(p.Dir, "c.yaml")
	fixture.Write(t, p.Dir, fixture.Files{"c.yaml": file + "pr: false\n"})
	p.runCampaign().exits(0)
	if after := branchTips(t, server, "api"); !maps.Equal(before, after) {
		t.Errorf("with pr: false, the branches moved from %v to %v", before, after)
	}

	fixture.Write(t, p.Dir, fixture.Files{"c.yaml": file})
	p.runCampaign().exits(0)
	pullsByOwner(t, server, "api")
}

func TestCampaignStatusFindsWhatFollowedAMergedSample(t *testing.T) {
	t.Parallel()
	server := forgetest.GitHub(t)
	p := campaignOf(t, fixture.Server(t, replacer), "repositories: ["+server.Create(t, "api", oldFiles("a", "b"))+"]", nil)
	p.Env = append(p.Env, server.Env()...)
	p.runCampaign("--limit", "1").exits(0)
	server.Merge(t, "api", 1)
	p.runCampaign().exits(0)
	p.wantTotals(1, 0, 1, 0)
}

func TestCampaignStatusFindsAnOldMergeWhoseBranchIsGone(t *testing.T) {
	t.Parallel()
	server := forgetest.GitHub(t)
	p := forgeCampaign(t, fixture.Server(t, replacer), server, "api")
	p.runCampaign().exits(0)
	ann, _ := pullsByOwner(t, server, "api")
	server.Merge(t, "api", ann.Number)
	fixture.Git(t, server.Dir("api"), "branch", "-D", ann.Branch)
	server.Seed(t, "api", slices.Repeat([]string{"other"}, 400)...)
	p.wantTotals(1, 0, 1, 0)
}

func TestACampaignSendsATokenToOneServer(t *testing.T) {
	t.Parallel()
	var gotToken atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			gotToken.Store(true)
		}
		http.NotFound(w, r)
	}))
	defer other.Close()
	server := forgetest.GitLab(t)
	yaml := fmt.Sprintf("forge: gitlab\nrepositories: [%[1]s/acme/stray.git, %[1]s/acme/odd.git, %[2]s]", other.URL, server.Create(t, "api", oldFiles("a")))
	p := campaignOf(t, fixture.Server(t, replacer), yaml, nil)
	p.Env = append(p.Env, "GITLAB_TOKEN="+server.Token())

	// The wrong server is listed most, and nothing says which one the token is for.
	run := p.runCampaign().exits(4).wantRepositories("stray:failed odd:failed api:failed")
	fixture.Contains(t, run.stderr.String(), "GITLAB_TOKEN is not sent")
	fixture.Contains(t, run.stderr.String(), "set GITLAB_HOST")
	fixture.Contains(t, p.runCampaign("--only", "stray").exits(4).stderr.String(), "set GITLAB_HOST")
	fixture.Contains(t, p.then("campaign", "status", "c.yaml", "--only", "stray").exits(1).stdout.String(), "set GITLAB_HOST")

	p.Env = append(p.Env, "GITLAB_HOST="+server.URL())
	p.runCampaign().exits(1).wantRepositories("stray:failed odd:failed api:done")
	fixture.Contains(t, p.then("campaign", "status", "c.yaml").exits(1).stdout.String(), "1 open")
	if gotToken.Load() {
		t.Error("the other server got the token")
	}
}
