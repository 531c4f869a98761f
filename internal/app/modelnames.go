package app

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/internal/model/local"
	"github.com/muster/muster/internal/text"
)

// modelAliases are what Claude Code's files call models. No provider takes them.
var modelAliases = []string{"sonnet", "opus", "haiku", "fable", "inherit"}

// openAIName matches the names that may go to OpenAI without a prefix, although muster's table lacks them.
var openAIName = text.Regexp(`^(gpt-|chatgpt-|codex-|ft:|o\d)[^/]*$`)

// modelFlaws returns the names of the types' models that lead to no provider, or seem to be misspelt. It needs no key.
func (p *Project) modelFlaws(types []agenttypes.Type) []Flaw {
	var flaws []Flaw
	for _, t := range types {
		for _, name := range p.allModelNames(t) {
			problem := p.modelNameProblem(name)
			flaw := Flaw{Path: p.modelOrigin(t, name), Message: problem}
			if problem != "" && !slices.Contains(flaws, flaw) {
				flaws = append(flaws, flaw)
			}
		}
	}
	return flaws
}

// modelOrigin returns the place of the setting that gives t the named model.
func (p *Project) modelOrigin(t agenttypes.Type, name string) string {
	c := p.opts.Config
	origin := c.Origins["fallback"]
	switch {
	case name == t.Model:
		origin = t.Origins["model"]
	case name == c.Model:
		origin = c.Origins["model"]
	case slices.Contains(t.Fallback, name):
		origin = t.Origins["fallback"]
	case slices.Contains(t.RungModels(), name):
		origin = t.Origins["escalate"]
	}
	return cmp.Or(origin, "the configuration")
}

// modelNameProblem says what is wrong with a model's name, or is "". The user's own server may take
// any name, so only a likely slip counts there, and listing the name under models says that it is none.
func (p *Project) modelNameProblem(name string) string {
	c := p.opts.Config
	ownServer := c.BaseURL != "" || p.opts.Env.Get("OPENAI_BASE_URL") != ""
	// A name from a flag is taken at its word, or refused by the pool, unless it would go to OpenAI.
	fromFlag := name == c.Model && !strings.Contains(c.Origins["model"], ":")
	leftToPool := fromFlag && (ownServer || p.opts.Env.Get("OPENAI_API_KEY") == "")
	sentAsWritten := name == c.Model && c.BaseURL != ""
	if name == "" || leftToPool || sentAsWritten || p.opts.Models[name] != nil || local.Is(name) {
		return ""
	}
	_, listed := c.Models[name]
	prefix, model, _ := strings.Cut(name, "/")
	_, isProvider := c.Providers[prefix]
	near := text.Closest(prefix, slices.Sorted(maps.Keys(c.Providers)))
	// Servers name models by their makers, as in Qwen/, z-ai/ and mistralai/.
	namesMaker := strings.HasPrefix(strings.ReplaceAll(strings.ToLower(prefix), "-", ""), near) && !strings.HasPrefix(model, "claude")
	ifMeant := fmt.Sprintf(" If your server has that name, list it: models: {%q: {}}", name)
	switch {
	case listed && (ownServer || isProvider || model == ""):
		return ""
	case slices.Contains(modelAliases, strings.TrimPrefix(strings.ToLower(name), "anthropic/")):
		return fmt.Sprintf("the model %q is a short name of Claude Code's. Write provider/name as muster models lists it, or leave it out for the default.%s", name, ifMeant)
	case isProvider && model != "", known.Host(name) != "", openAIName().MatchString(name):
		return ""
	case near != "" && model != "" && (!ownServer || !namesMaker):
		problem := fmt.Sprintf("the model %q has an unknown provider; did you mean %s/%s?", name, near, model)
		if ownServer {
			problem += ifMeant
		}
		return problem
	case ownServer:
		return ""
	default:
		return fmt.Sprintf("the model %q belongs to no provider. Write provider/name as muster models lists it, or set OPENAI_BASE_URL to its server", name)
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
