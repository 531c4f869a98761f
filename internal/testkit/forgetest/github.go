package forgetest

import (
	"cmp"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/orchestrator"
)

// GitHub starts a fake of GitHub Enterprise Server.
func GitHub(t testing.TB) *Fake {
	f := startFake(t, forge.GitHub)
	f.LimitWrites(80, time.Minute)
	const repo = " /api/v3/repos/{owner}/{repo}"
	f.route("GET"+repo, func(c call) (int, any) {
		return http.StatusOK, object{"id": 1, "full_name": c.repo.name, "default_branch": "main"}
	})
	f.route("GET"+repo+"/pulls", f.listGitHub)
	f.route("POST"+repo+"/pulls", f.createGitHub)
	f.route("GET"+repo+"/pulls/{number}", func(c call) (int, any) { return http.StatusOK, gitHubPull(c.pull) })
	f.route("PATCH"+repo+"/pulls/{number}", editGitHub)
	f.route("POST"+repo+"/issues/{number}/comments", comment)
	f.route("GET"+repo+"/commits/{sha}/status", func(call) (int, any) {
		return http.StatusOK, object{"state": "pending", "total_count": 0} // Actions reports through check runs alone
	})
	f.route("GET"+repo+"/commits/{sha}/check-runs", func(c call) (int, any) {
		conclusion := "success"
		if c.repo.failed[c.req.PathValue("sha")] {
			conclusion = "failure"
		}
		return http.StatusOK, object{"total_count": 1, "check_runs": []object{{"status": "completed", "conclusion": conclusion}}}
	})
	return f
}

func gitHubPull(p *pull) object {
	source := 1
	if p.fork {
		source = 2
	}
	o := object{
		"number": p.Number, "html_url": p.URL, "title": p.Title, "body": p.Body, "state": p.State,
		"head": object{"ref": p.Branch, "sha": p.Head, "repo": object{"id": source}},
		"base": object{"ref": p.Base, "repo": object{"id": 1}},
	}
	if p.State == orchestrator.PullMerged {
		o["state"] = "closed"
		o["merged_at"] = "2026-01-01T00:00:00Z"
	}
	return o
}

func (f *Fake) listGitHub(c call) (int, any) {
	state := cmp.Or(c.req.URL.Query().Get("state"), "open")
	owner, branch, filtered := strings.Cut(c.req.URL.Query().Get("head"), ":") // a head without an owner is ignored
	return http.StatusOK, f.page(c, 30, func(p *pull) bool {
		if filtered && (p.fork || owner != Owner || p.Branch != branch) {
			return false
		}
		return state == "all" || (state == "open") == (p.State == orchestrator.PullOpen)
	}, gitHubPull)
}

func invalid(message string) (int, any) {
	return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"message": message}}}
}

func tooLongForGitHub(c call) bool {
	return utf8.RuneCountInString(c.fields["title"]) > 256 || utf8.RuneCountInString(c.fields["body"]) > 65536
}

func (f *Fake) createGitHub(c call) (int, any) {
	p := forge.Proposal{Branch: strings.TrimPrefix(c.fields["head"], Owner+":"), Base: c.fields["base"], Title: c.fields["title"], Body: c.fields["body"]}
	switch {
	case c.tips[p.Branch] == "" || c.tips[p.Base] == "":
		return invalid("head or base is invalid")
	case p.Title == "" || tooLongForGitHub(c):
		return invalid("title or body is missing or too long")
	case c.repo.openBetween(p.Branch, p.Base) != nil:
		return invalid("A pull request already exists for " + Owner + ":" + p.Branch + ".")
	}
	if _, err := c.repo.git("merge-base", "--is-ancestor", c.tips[p.Branch], c.tips[p.Base]); err == nil {
		return invalid("No commits between " + p.Base + " and " + p.Branch)
	}
	added := f.add(c.repo, p)
	added.Head = c.tips[p.Branch]
	return http.StatusCreated, gitHubPull(added)
}

func editGitHub(c call) (int, any) {
	if tooLongForGitHub(c) {
		return invalid("title or body is too long")
	}
	c.edit(c.fields["body"], c.fields["state"] == "closed")
	return http.StatusOK, gitHubPull(c.pull)
}

func (c call) edit(body string, closes bool) {
	c.pull.Title = cmp.Or(c.fields["title"], c.pull.Title)
	c.pull.Body = cmp.Or(body, c.pull.Body)
	if closes && c.pull.State == orchestrator.PullOpen {
		c.pull.State = orchestrator.PullClosed
	}
}

func comment(c call) (int, any) {
	c.pull.comments = append(c.pull.comments, c.fields["body"])
	return http.StatusCreated, object{"id": len(c.pull.comments)}
}
