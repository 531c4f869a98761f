package app

import (
	"cmp"
	"fmt"

	"github.com/muster/muster/agenttypes"
)

// Reviewer returns the type that reviews each change, or nil if none does.
func (p *Project) Reviewer() *agenttypes.Type { return p.reviewer }

// chooseReviewer finds the type that the setting review.agent names.
func (p *Project) chooseReviewer() error {
	c := p.opts.Config
	if c.Review.Agent == "" {
		return nil
	}
	t, err := p.types.Get(c.Review.Agent)
	if err != nil {
		return fmt.Errorf("%s: review.agent: %w", cmp.Or(c.Origins["review.agent"], "the configuration"), err)
	}
	p.reviewer = &t
	return nil
}

// addReviewModels checks the models that the reviewer names. Its others are the writers'.
func (p *Project) addReviewModels() error {
	if p.reviewer == nil {
		return nil
	}
	names := p.reviewer.RungModels()
	if p.reviewer.Model != "" {
		names = p.allModelNames(*p.reviewer)
	}
	for _, name := range names {
		if err := p.addModel(name); err != nil {
			return err
		}
	}
	return nil
}
