package forge

import (
	"context"
	"net/http"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"
)

type gitLabAPI struct {
	client  *gitlab.Client
	project string
}

func newGitLab(s server, h *http.Client) (*gitLabAPI, error) {
	// The transport has the token, and does the waiting.
	client, err := gitlab.NewClient("", gitlab.WithBaseURL(s.api().String()), gitlab.WithHTTPClient(h), gitlab.WithUserAgent("muster"),
		gitlab.WithoutRetries(), gitlab.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)))
	return &gitLabAPI{client, s.path}, err
}

func fromGitLab(mr *gitlab.BasicMergeRequest) Pull {
	if mr == nil {
		return Pull{}
	}
	pull := Pull{
		Number: int(mr.IID), URL: mr.WebURL, Base: mr.TargetBranch, Head: mr.SHA, Title: mr.Title, Body: mr.Description,
		State: stateOf(mr.State == "merged", mr.State == "closed"),
	}
	if mr.SourceProjectID == mr.TargetProjectID {
		pull.Branch = mr.SourceBranch
	}
	return pull
}

func oneFromGitLab(mr *gitlab.MergeRequest, _ *gitlab.Response, err error) (Pull, error) {
	if err != nil || mr == nil {
		return Pull{}, err
	}
	return fromGitLab(&mr.BasicMergeRequest), nil
}

func (g *gitLabAPI) defaultBranch(ctx context.Context) (string, error) {
	project, _, err := g.client.Projects.GetProject(g.project, nil, gitlab.WithContext(ctx))
	if err != nil {
		return "", err
	}
	return project.DefaultBranch, nil
}

func (g *gitLabAPI) list(ctx context.Context, q query, page int) ([]Pull, int, error) {
	options := &gitlab.ListProjectMergeRequestsOptions{ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: pageSize}}
	if q.onlyOpen {
		options.State = new("opened")
	}
	if q.branch != "" {
		options.SourceBranch = &q.branch
	}
	mrs, resp, err := g.client.MergeRequests.ListProjectMergeRequests(g.project, options, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	return convertAll(mrs, fromGitLab), int(resp.NextPage), nil
}

func (g *gitLabAPI) get(ctx context.Context, number int) (Pull, error) {
	return oneFromGitLab(g.client.MergeRequests.GetMergeRequest(g.project, int64(number), nil, gitlab.WithContext(ctx)))
}

func (g *gitLabAPI) create(ctx context.Context, p Proposal) (Pull, error) {
	options := &gitlab.CreateMergeRequestOptions{Title: &p.Title, Description: &p.Body, SourceBranch: &p.Branch, TargetBranch: &p.Base}
	return oneFromGitLab(g.client.MergeRequests.CreateMergeRequest(g.project, options, gitlab.WithContext(ctx)))
}

func (g *gitLabAPI) edit(ctx context.Context, number int, p Proposal) (Pull, error) {
	options := &gitlab.UpdateMergeRequestOptions{Title: &p.Title, Description: &p.Body}
	return oneFromGitLab(g.client.MergeRequests.UpdateMergeRequest(g.project, int64(number), options, gitlab.WithContext(ctx)))
}

func (g *gitLabAPI) close(ctx context.Context, number int) error {
	options := &gitlab.UpdateMergeRequestOptions{StateEvent: new("close")}
	_, _, err := g.client.MergeRequests.UpdateMergeRequest(g.project, int64(number), options, gitlab.WithContext(ctx))
	return err
}

func (g *gitLabAPI) comment(ctx context.Context, number int, body string) error {
	_, _, err := g.client.Notes.CreateMergeRequestNote(g.project, int64(number), &gitlab.CreateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	return err
}

func (g *gitLabAPI) failing(ctx context.Context, p Pull) (bool, error) {
	mr, _, err := g.client.MergeRequests.GetMergeRequest(g.project, int64(p.Number), nil, gitlab.WithContext(ctx))
	if err != nil {
		return false, err
	}
	return mr.HeadPipeline != nil && mr.HeadPipeline.Status == "failed", nil
}
