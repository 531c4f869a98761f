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

// GitLab starts a fake of GitLab.
func GitLab(t testing.TB) *Fake {
	f := startFake(t, forge.GitLab)
	f.LimitWrites(2000, time.Minute)
	const project = " /api/v4/projects/{repo}"
	f.route("GET"+project, func(c call) (int, any) {
		return http.StatusOK, object{"id": 1, "path_with_namespace": c.repo.name, "default_branch": "main"}
	})
	f.route("GET"+project+"/merge_requests", f.listGitLab)
	f.route("POST"+project+"/merge_requests", f.createGitLab)
	f.route("GET"+project+"/merge_requests/{number}", func(c call) (int, any) {
		o := mergeRequest(c.pull)
		if c.repo.failed[c.pull.Head] {
			o["head_pipeline"] = object{"status": "failed", "sha": c.pull.Head}
		}
		return http.StatusOK, o
	})
	f.route("PUT"+project+"/merge_requests/{number}", func(c call) (int, any) {
		if tooLongForGitLab(c) {
			return http.StatusBadRequest, object{"message": object{"title": []string{"is too long"}}}
		}
		c.edit(strings.TrimSpace(c.fields["description"]), c.fields["state_event"] == "close")
		return http.StatusOK, mergeRequest(c.pull)
	})
	f.route("POST"+project+"/merge_requests/{number}/notes", comment)
	return f
}

func gitLabState(p *pull) string {
	if p.State == orchestrator.PullOpen {
		return "opened"
	}
	return string(p.State)
}

func mergeRequest(p *pull) object {
	source := 1
	if p.fork {
		source = 2
	}
	return object{
		"id": 1000 + p.Number, "iid": p.Number, "web_url": p.URL, "title": p.Title, "description": p.Body, "state": gitLabState(p),
		"source_branch": p.Branch, "target_branch": p.Base, "sha": p.Head, "source_project_id": source, "target_project_id": 1,
	}
}

func (f *Fake) listGitLab(c call) (int, any) {
	state := cmp.Or(c.req.URL.Query().Get("state"), "all")
	branch := c.req.URL.Query().Get("source_branch")
	return http.StatusOK, f.page(c, 20, func(p *pull) bool {
		return (state == "all" || state == gitLabState(p)) && (branch == "" || branch == p.Branch)
	}, mergeRequest)
}

func tooLongForGitLab(c call) bool {
	return utf8.RuneCountInString(c.fields["title"]) > 255 || len(c.fields["description"]) > 1<<20
}

func (f *Fake) createGitLab(c call) (int, any) {
	p := forge.Proposal{Branch: c.fields["source_branch"], Base: c.fields["target_branch"], Title: c.fields["title"], Body: strings.TrimSpace(c.fields["description"])}
	switch {
	case c.tips[p.Branch] == "" || c.tips[p.Base] == "":
		return http.StatusBadRequest, object{"message": object{"source_branch": []string{"does not exist"}}}
	case p.Title == "" || tooLongForGitLab(c):
		return http.StatusBadRequest, object{"message": object{"title": []string{"is missing or too long"}}}
	case c.repo.openBetween(p.Branch, p.Base) != nil:
		return http.StatusConflict, object{"message": []string{"Another open merge request already exists for this source branch"}}
	}
	added := f.add(c.repo, p)
	added.Head = c.tips[p.Branch]
	return http.StatusCreated, mergeRequest(added)
}
