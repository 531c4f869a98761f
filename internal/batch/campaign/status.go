package campaign

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/batch/publish"
	"github.com/muster/muster/orchestrator"
)

// askedAtOnce is how many repositories are asked about together. It is far below what any forge allows.
const askedAtOnce = 4

// Standing is how one repository stands today.
type Standing struct {
	Visit
	// Removed says that the file no longer lists it.
	Removed bool `json:"removed,omitempty"`
	// Pulls are in the order in which they were opened.
	Pulls []Pull `json:"pulls"`
	// Problem says why the forge could not tell.
	Problem string `json:"problem,omitempty"`
}

// Pull is one of a campaign's pull requests.
type Pull struct {
	Branch string                 `json:"branch"`
	Number int                    `json:"number"`
	URL    string                 `json:"url"`
	State  orchestrator.PullState `json:"state"`
}

// Removed returns the repositories in which the campaign has run a batch, and that f no longer lists.
func (r *Record) Removed(f *File) (removed []Repository) {
	visits := maps.Clone(r.Visits)
	for _, listed := range f.Repositories {
		delete(visits, listed.Key())
	}
	for _, key := range slices.Sorted(maps.Keys(visits)) {
		v := visits[key]
		if v.Run != "" {
			batch := Batch{Flags: Flags{Branch: v.Branch}, PullFlags: PullFlags{Forge: v.Forge, ForgeURL: v.ForgeURL}, PR: true}
			removed = append(removed, Repository{URL: v.URL, Name: v.Repository, Batch: batch})
		}
	}
	return removed
}

// Standings asks the forges about repositories, which [File.ConfineTokens] must have seen. It needs no clone, and changes nothing.
func (r *Record) Standings(ctx context.Context, repositories []Repository, env configs.Env, notify func(string)) []Standing {
	standings := make([]Standing, len(repositories))
	var group errgroup.Group
	group.SetLimit(askedAtOnce)
	for i, repository := range repositories {
		visit, visited := r.Visits[repository.Key()]
		if !visited {
			visit = repository.Visit()
		}
		group.Go(func() error {
			pulls, err := repository.pulls(ctx, r.Proposed[repository.Key()], env, notify)
			standings[i] = Standing{Visit: visit, Pulls: append([]Pull{}, pulls...)}
			if err != nil {
				standings[i].Problem = err.Error()
			}
			return nil
		})
	}
	_ = group.Wait() // each standing has its own problem
	return standings
}

// pulls may return some beside an error. proposed are the branches that are known to have had one.
func (r Repository) pulls(ctx context.Context, proposed []string, env configs.Env, notify func(string)) (pulls []Pull, err error) {
	if !r.PR && len(proposed) == 0 {
		return nil, nil
	}
	address, err := r.address(ctx, env)
	if err != nil || !r.onForge(address) {
		return nil, err
	}
	server, err := r.connect(ctx, address, env, notify)
	if err != nil {
		return nil, err
	}
	found, err := r.findPulls(ctx, server, proposed)
	if err != nil {
		return nil, err
	}
	for _, pull := range found {
		if pull.State == orchestrator.PullOpen && err == nil { // a token that cannot read checks still lists them all
			var failing bool
			failing, err = server.Failing(ctx, pull)
			if failing {
				pull.State = orchestrator.PullFailing
			}
		}
		pulls = append(pulls, Pull{Branch: pull.Branch, Number: pull.Number, URL: pull.URL, State: pull.State})
	}
	return pulls, err
}

// findPulls returns the campaign's pull requests, oldest first. Once that of an undivided branch NAME has ended,
// later items go to NAME-2, and so on.
func (r Repository) findPulls(ctx context.Context, server forge.Forge, proposed []string) (all []forge.Pull, err error) {
	for generation := 1; ; generation++ {
		name := publish.Successor(r.Branch, generation)
		found, err := server.Pulls(ctx, name, proposed...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
		if !slices.ContainsFunc(found, func(p forge.Pull) bool { return p.Branch == name && p.State != orchestrator.PullOpen }) {
			break
		}
	}
	slices.SortFunc(all, func(a, b forge.Pull) int { return cmp.Compare(a.Number, b.Number) })
	return all, nil
}
