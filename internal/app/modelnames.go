package app

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
)

// modelFlaws returns the places in files where the types' models are named wrongly. It needs no key.
// The refused names stop a run. The doubted ones go to the user's own server, which may have them.
func (p *Project) modelFlaws(types []agenttypes.Type) (refused, doubted []Flaw) {
	seen := map[Flaw]bool{}
	for _, t := range types {
		for _, name := range p.allModelNames(t) {
			problem, stops := p.models.JudgeName(name)
			flaw := Flaw{Path: p.modelOrigin(t, name), Message: problem}
			inFile := strings.Contains(flaw.Path, ":") // a line follows
			_, listed := p.opts.Config.Models[name]    // its server may be named only for a run
			if problem == "" || !inFile || listed || seen[flaw] {
				continue
			}
			seen[flaw] = true
			if stops {
				refused = append(refused, flaw)
			} else {
				doubted = append(doubted, flaw)
			}
		}
	}
	return refused, doubted
}

// misspeltProviders returns the slips in a provider's name, also where [Project.modelFlaws] does not look:
// in the environment, in a name that is listed under models, and in an agent file, whose unknown model a run replaces.
func (p *Project) misspeltProviders() []Flaw {
	c := p.opts.Config
	var flaws []Flaw
	judge := func(name, origin string) {
		problem, _ := p.models.JudgeName(name)
		if problem != "" && p.models.MisspellsProvider(name) && !configs.InOtherToolsHome(origin, p.opts.Env) {
			flaws = append(flaws, Flaw{Path: origin, Message: problem})
		}
	}
	for _, t := range p.types.All() {
		for _, name := range p.allModelNames(t) {
			judge(name, p.modelOrigin(t, name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Agents)) {
		if t, err := p.types.Get(name); err == nil && t.Outside() {
			continue // its model is the program's own
		}
		written := c.Agents[name]
		judge(written.Model, cmp.Or(written.Origins["model"], written.Source))
	}
	return flaws
}

// modelOrigin returns the place of the setting that gives t the named model.
func (p *Project) modelOrigin(t agenttypes.Type, name string) string {
	c := p.opts.Config
	switch {
	case name == t.Model && !t.Outside():
		return t.Origins["model"]
	case name == c.Model:
		return c.Origins["model"]
	case slices.Contains(t.Fallback, name):
		return t.Origins["fallback"]
	case slices.Contains(t.RungModels(), name):
		return t.Origins["escalate"]
	default:
		return c.Origins["fallback"]
	}
}

// excuseKey reports whether all that keeps the named model from use is a key, or the choice of a default, and notes that.
func (p *Project) excuseKey(name string) bool {
	err := newPool(p.opts).Add(name)
	if err == nil {
		return false
	}
	withKeys := p.opts
	withKeys.Env = slices.Clone(p.opts.Env.List())
	for _, provider := range p.opts.Config.Providers {
		for _, variable := range provider.Variables() {
			withKeys.Env = append(withKeys.Env, variable+"=unused") // adding a model sends nothing
		}
	}
	if name != "" && newPool(withKeys).Add(name) != nil {
		return false
	}
	reason, _, _ := strings.Cut(err.Error(), ". ")
	p.keyless = append(p.keyless, reason)
	return true
}
