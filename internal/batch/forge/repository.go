package forge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

const (
	pageSize = 100
	// idlePages is how many pages in a row may have nothing of a batch's before the search of the history ends.
	idlePages = 3
)

// api is what differs between forges. A pull request from a fork has no Branch.
type api interface {
	defaultBranch(ctx context.Context) (string, error)
	// list returns a page of pull requests, newest first, and the number of the next page or 0.
	list(ctx context.Context, q query, page int) ([]Pull, int, error)
	get(ctx context.Context, number int) (Pull, error)
	create(ctx context.Context, p Proposal) (Pull, error)
	edit(ctx context.Context, number int, p Proposal) (Pull, error)
	close(ctx context.Context, number int) error
	comment(ctx context.Context, number int, body string) error
	failing(ctx context.Context, p Pull) (bool, error)
}

// query narrows a list. A server may return more than it asks for.
type query struct {
	branch   string
	onlyOpen bool
}

// repository is the [Forge] for every kind.
type repository struct {
	server    server
	api       api
	transport *transport
	gitEnv    []string
}

func (r *repository) Kind() Kind { return r.server.kind }

func (r *repository) GitEnv() []string { return slices.Clone(r.gitEnv) }

func (r *repository) AwaitPush(ctx context.Context) error {
	return r.transport.wait(ctx, r.transport.pushes.reserve(time.Now()))
}

func (r *repository) DefaultBranch(ctx context.Context) (string, error) {
	branch, err := r.api.defaultBranch(ctx)
	return branch, r.explain("read", err)
}

func (r *repository) Pulls(ctx context.Context, name string, branches ...string) ([]Pull, error) {
	s := search{api: r.api, found: map[int]Pull{}, wants: func(p Pull) bool {
		return p.Branch != "" && (p.Branch == name || strings.HasPrefix(p.Branch, name+"/"))
	}}
	err := s.readHistory(ctx, append([]string{name}, branches...))
	if err != nil {
		return nil, r.explain("list the pull requests of", err)
	}
	return s.newestFirst(), nil
}

func (r *repository) Pull(ctx context.Context, number int) (Pull, error) {
	pull, err := r.api.get(ctx, number)
	if err == nil && pull.Branch == "" {
		return Pull{}, fmt.Errorf("pull request %d of %s comes from a fork", number, r.server.path)
	}
	return pull, r.explain(fmt.Sprintf("read pull request %d of", number), err)
}

func (r *repository) Open(ctx context.Context, p Proposal) (Pull, error) {
	pull, err := r.open(ctx, p)
	return pull, r.explain("open a pull request for "+p.Branch+" in", err)
}

// open looks before each attempt and after the last, since one that seemed to fail may have worked or lost a race.
// Should the look miss it, the server refuses a second pull request between the same branches.
func (r *repository) open(ctx context.Context, p Proposal) (Pull, error) {
	p, err := p.fit()
	if err != nil {
		return Pull{}, err
	}
	var failure error
	for attempt := 0; ; attempt++ {
		s := search{api: r.api, found: map[int]Pull{}, wants: func(pull Pull) bool {
			return pull.Branch == p.Branch && pull.State == orchestrator.PullOpen
		}}
		_, err := s.read(ctx, query{branch: p.Branch, onlyOpen: true}, 0)
		switch {
		case err != nil:
			return Pull{}, err
		case len(s.found) > 0:
			return s.newestFirst()[0], nil
		case failure != nil && (!isFault(failure) || attempt > maxRetries):
			return Pull{}, failure
		}
		var pull Pull
		pull, failure = r.api.create(ctx, p)
		if failure == nil {
			return pull, nil
		}
		if isFault(failure) {
			err = r.transport.backOff(ctx, attempt, failure)
			if err != nil {
				return Pull{}, err
			}
		}
	}
}

func (r *repository) Update(ctx context.Context, number int, p Proposal) (Pull, error) {
	doing := fmt.Sprintf("update pull request %d of", number)
	p, err := p.fit()
	if err != nil {
		return Pull{}, r.explain(doing, err)
	}
	pull, err := r.api.edit(ctx, number, p)
	return pull, r.explain(doing, err)
}

// Close comments last, so that a repeat after a failure leaves no second comment.
func (r *repository) Close(ctx context.Context, number int, comment string) error {
	err := r.api.close(ctx, number)
	if err != nil || comment == "" {
		return r.explain(fmt.Sprintf("close pull request %d of", number), err)
	}
	err = r.api.comment(ctx, number, comment)
	return r.explain(fmt.Sprintf("comment on the closed pull request %d of", number), err)
}

func (r *repository) Failing(ctx context.Context, p Pull) (bool, error) {
	failing, err := r.api.failing(ctx, p)
	return failing, r.explain(fmt.Sprintf("read the checks of pull request %d of", p.Number), err)
}

// fit cuts a long title. It refuses a long body, since a cut could open its quoted text to Markdown.
func (p Proposal) fit() (Proposal, error) {
	if len(p.Body) > MaxBody {
		return p, fmt.Errorf("its body has %d bytes, and the limit is %d", len(p.Body), MaxBody)
	}
	p.Title = text.OneLine(p.Title)
	if len(p.Title) > MaxTitle {
		p.Title = p.Title[:text.RuneStart(p.Title, MaxTitle-len("…"))] + "…"
	}
	return p, nil
}

// search collects pull requests by number, since pages shift while they are read.
type search struct {
	api   api
	wants func(Pull) bool
	found map[int]Pull
}

// readHistory reads the recent pull requests. No forge filters by a branch's prefix, so if there
// are more it reads the open ones, and then asks for each of the branches that is still missing.
func (s search) readHistory(ctx context.Context, branches []string) error {
	complete, err := s.read(ctx, query{}, idlePages)
	if err != nil || complete {
		return err
	}
	_, err = s.read(ctx, query{onlyOpen: true}, 0)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, pull := range s.found {
		seen[pull.Branch] = true
	}
	for _, branch := range branches {
		if seen[branch] {
			continue
		}
		seen[branch] = true
		_, err = s.read(ctx, query{branch: branch}, 0)
		if err != nil {
			return err
		}
	}
	return nil
}

// read follows the pages, and reports whether it came to the last. A patience above 0 is how many in a row may add nothing.
func (s search) read(ctx context.Context, q query, patience int) (complete bool, err error) {
	page := 1
	for idle := 1; patience == 0 || idle <= patience; idle++ {
		pulls, next, err := s.api.list(ctx, q, page)
		if err != nil {
			return false, err
		}
		for _, pull := range pulls {
			if s.wants(pull) {
				s.found[pull.Number] = pull
				idle = 0
			}
		}
		if next <= page || len(pulls) == 0 {
			return true, nil
		}
		page = next
	}
	return false, nil
}

func (s search) newestFirst() []Pull {
	return slices.SortedFunc(maps.Values(s.found), func(a, b Pull) int { return cmp.Compare(b.Number, a.Number) })
}

func stateOf(merged, closed bool) orchestrator.PullState {
	switch {
	case merged:
		return orchestrator.PullMerged
	case closed:
		return orchestrator.PullClosed
	}
	return orchestrator.PullOpen
}

func convertAll[T any](list []T, convert func(T) Pull) (pulls []Pull) {
	for _, item := range list {
		pulls = append(pulls, convert(item))
	}
	return pulls
}
