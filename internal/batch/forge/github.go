package forge

import (
	"context"
	"net/http"
	"strings"

	"github.com/google/go-github/v93/github"
)

type gitHubAPI struct {
	client      *github.Client
	owner, name string
}

func newGitHub(s server, h *http.Client) (*gitHubAPI, error) {
	root := s.api().String()
	client, err := github.NewClient(github.WithHTTPClient(h), github.WithURLs(&root, &root), github.WithUserAgent("muster"), github.WithDisableRateLimitCheck())
	owner, name, _ := strings.Cut(s.path, "/")
	return &gitHubAPI{client, owner, name}, err
}

func fromGitHub(pr *github.PullRequest) Pull {
	pull := Pull{
		Number: pr.GetNumber(), URL: pr.GetHTMLURL(), Base: pr.GetBase().GetRef(), Head: pr.GetHead().GetSHA(),
		Title: pr.GetTitle(), Body: pr.GetBody(),
		State: stateOf(pr.GetMerged() || !pr.GetMergedAt().IsZero(), pr.GetState() == "closed"),
	}
	if pr.GetHead().GetRepo().GetID() == pr.GetBase().GetRepo().GetID() {
		pull.Branch = pr.GetHead().GetRef()
	}
	return pull
}

func (g *gitHubAPI) defaultBranch(ctx context.Context) (string, error) {
	repo, _, err := g.client.Repositories.Get(ctx, g.owner, g.name)
	return repo.GetDefaultBranch(), err
}

func (g *gitHubAPI) list(ctx context.Context, q query, page int) ([]Pull, int, error) {
	options := &github.PullRequestListOptions{State: "all", ListOptions: github.ListOptions{Page: page, PerPage: pageSize}}
	if q.onlyOpen {
		options.State = "open"
	}
	if q.branch != "" {
		options.Head = g.owner + ":" + q.branch
	}
	prs, resp, err := g.client.PullRequests.List(ctx, g.owner, g.name, options)
	if err != nil {
		return nil, 0, err
	}
	return convertAll(prs, fromGitHub), resp.NextPage, nil
}

func (g *gitHubAPI) get(ctx context.Context, number int) (Pull, error) {
	pr, _, err := g.client.PullRequests.Get(ctx, g.owner, g.name, number)
	return fromGitHub(pr), err
}

func (g *gitHubAPI) create(ctx context.Context, p Proposal) (Pull, error) {
	pr, _, err := g.client.PullRequests.Create(ctx, g.owner, g.name, github.CreatePullRequest{Title: &p.Title, Body: &p.Body, Head: p.Branch, Base: p.Base})
	return fromGitHub(pr), err
}

func (g *gitHubAPI) edit(ctx context.Context, number int, p Proposal) (Pull, error) {
	pr, _, err := g.client.PullRequests.Edit(ctx, g.owner, g.name, number, &github.PullRequest{Title: &p.Title, Body: &p.Body})
	return fromGitHub(pr), err
}

func (g *gitHubAPI) close(ctx context.Context, number int) error {
	_, _, err := g.client.PullRequests.Edit(ctx, g.owner, g.name, number, &github.PullRequest{State: new("closed")})
	return err
}

func (g *gitHubAPI) comment(ctx context.Context, number int, body string) error {
	_, _, err := g.client.Issues.CreateComment(ctx, g.owner, g.name, number, github.IssueCommentRequest{Body: body})
	return err
}

// failing asks for both kinds of check: statuses, and the check runs that Actions makes.
func (g *gitHubAPI) failing(ctx context.Context, p Pull) (bool, error) {
	status, _, err := g.client.Repositories.GetCombinedStatus(ctx, g.owner, g.name, p.Head, nil)
	if err != nil {
		return false, err
	}
	if status.GetState() == "failure" || status.GetState() == "error" {
		return true, nil
	}
	options := &github.ListCheckRunsOptions{ListOptions: github.ListOptions{Page: 1, PerPage: pageSize}}
	for {
		runs, resp, err := g.client.Checks.ListCheckRunsForRef(ctx, g.owner, g.name, p.Head, options)
		if err != nil {
			return false, err
		}
		for _, run := range runs.CheckRuns {
			switch run.GetConclusion() {
			case "failure", "timed_out", "startup_failure":
				return true, nil
			}
		}
		if resp.NextPage <= options.Page {
			return false, nil
		}
		options.Page = resp.NextPage
	}
}
