package forge

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"

	"code.gitea.io/sdk/gitea"
)

type giteaAPI struct {
	web, owner, name string
	http             *http.Client

	mu sync.Mutex
	// base is the default branch, once it is known.
	base string
}

func newGitea(s server, h *http.Client) *giteaAPI {
	owner, name, _ := strings.Cut(s.path, "/")
	return &giteaAPI{web: s.web.String(), owner: owner, name: name, http: h}
}

// client returns one for a single call, since the library keeps the context in it.
func (g *giteaAPI) client(ctx context.Context) *gitea.Client {
	// Without a check of the version, none of these options can fail.
	client, _ := gitea.NewClient(g.web, gitea.SetGiteaVersion(""), gitea.SetHTTPClient(g.http), gitea.SetContext(ctx), gitea.SetUserAgent("muster"))
	return client
}

func fromGitea(pr *gitea.PullRequest) Pull {
	if pr == nil || pr.Head == nil || pr.Base == nil {
		return Pull{}
	}
	pull := Pull{
		Number: int(pr.Index), URL: pr.HTMLURL, Base: cmp.Or(pr.Base.Name, pr.Base.Ref), Head: pr.Head.Sha, Title: pr.Title, Body: pr.Body,
		State: stateOf(pr.HasMerged, pr.State == gitea.StateClosed),
	}
	if pr.Head.RepoID == pr.Base.RepoID {
		pull.Branch = pr.Head.Name // Ref changes when the branch is deleted
	}
	return pull
}

func (g *giteaAPI) defaultBranch(ctx context.Context) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.base == "" {
		repo, _, err := g.client(ctx).GetRepo(g.owner, g.name)
		if err != nil {
			return "", err
		}
		g.base = repo.DefaultBranch
	}
	return g.base, nil
}

// list has no filter by branch to use. The look-up that stands in for one gives a single
// pull request, which need not be the open one, so the open ones are listed whole.
func (g *giteaAPI) list(ctx context.Context, q query, page int) ([]Pull, int, error) {
	if q.branch != "" && !q.onlyOpen {
		pulls, err := g.lookUp(ctx, q.branch)
		return pulls, 0, err
	}
	options := gitea.ListPullRequestsOptions{State: gitea.StateAll, ListOptions: gitea.ListOptions{Page: page, PageSize: 50}}
	if q.onlyOpen {
		options.State = gitea.StateOpen
	}
	prs, resp, err := g.client(ctx).ListRepoPullRequests(g.owner, g.name, options)
	if err != nil {
		return nil, 0, err
	}
	return convertAll(prs, fromGitea), resp.NextPage, nil
}

// lookUp returns a pull request from branch into the default branch, if there is one.
func (g *giteaAPI) lookUp(ctx context.Context, branch string) ([]Pull, error) {
	base, err := g.defaultBranch(ctx)
	if err != nil {
		return nil, err
	}
	pr, _, err := g.client(ctx).GetPullRequestByBaseHead(g.owner, g.name, base, branch)
	if statusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	return []Pull{fromGitea(pr)}, err
}

func (g *giteaAPI) get(ctx context.Context, number int) (Pull, error) {
	pr, _, err := g.client(ctx).GetPullRequest(g.owner, g.name, int64(number))
	return fromGitea(pr), err
}

func (g *giteaAPI) create(ctx context.Context, p Proposal) (Pull, error) {
	pr, _, err := g.client(ctx).CreatePullRequest(g.owner, g.name, gitea.CreatePullRequestOption{Head: p.Branch, Base: p.Base, Title: p.Title, Body: p.Body})
	return fromGitea(pr), err
}

func (g *giteaAPI) edit(ctx context.Context, number int, p Proposal) (Pull, error) {
	pr, _, err := g.client(ctx).EditPullRequest(g.owner, g.name, int64(number), gitea.EditPullRequestOption{Title: p.Title, Body: &p.Body})
	return fromGitea(pr), err
}

func (g *giteaAPI) close(ctx context.Context, number int) error {
	_, _, err := g.client(ctx).EditPullRequest(g.owner, g.name, int64(number), gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	return err
}

func (g *giteaAPI) comment(ctx context.Context, number int, body string) error {
	_, _, err := g.client(ctx).CreateIssueComment(g.owner, g.name, int64(number), gitea.CreateIssueCommentOption{Body: body})
	return err
}

func (g *giteaAPI) failing(ctx context.Context, p Pull) (bool, error) {
	status, _, err := g.client(ctx).GetCombinedStatus(g.owner, g.name, p.Head)
	if err != nil {
		return false, err
	}
	return status.State == gitea.StatusFailure || status.State == gitea.StatusError, nil
}
