package app

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/skills"
)

// maxLinkChecks is how many of the nearest skills have their links checked when a run starts, since that reads them whole.
const maxLinkChecks = 30

// Flaw is something wrong in the settings, an agent file or a skill. Path may end in a line's number.
type Flaw struct{ Path, Message string }

// String gives the path and the message.
func (f Flaw) String() string { return f.Path + ": " + f.Message }

func joinFlaws(flaws []Flaw) error {
	var errs []error
	for _, flaw := range flaws {
		errs = append(errs, errors.New(flaw.String()))
	}
	return errors.Join(errs...)
}

// SettingFlaws returns what would stop or spoil a run of some agent type, whatever keys it has: an unknown top agent, or a wrong name of a model.
func (p *Project) SettingFlaws() []Flaw {
	refused, doubted := p.modelFlaws(p.types.All())
	flaws := slices.Concat(refused, doubted)
	for _, flaw := range p.misspeltProviders() {
		if !slices.Contains(flaws, flaw) {
			flaws = append(flaws, flaw)
		}
	}
	c := p.opts.Config
	if _, err := p.types.Get(c.Agent); err != nil && c.Agent != "" {
		flaws = append(flaws, Flaw{Path: c.Origins["agent"], Message: "agent: " + err.Error()})
	}
	return flaws
}

// TypeFlaws returns what a type would go without, or has to no purpose. None of them stops a run.
func (p *Project) TypeFlaws(t agenttypes.Type) []Flaw {
	var flaws []Flaw
	for _, message := range t.Warnings {
		flaws = append(flaws, Flaw{Path: t.Source, Message: message})
	}
	for _, name := range t.Skills {
		path := cmp.Or(t.Origins["skills"], t.Source)
		skill, err := orchestrator.Preloadable(p.Skills(), name)
		if err != nil {
			flaws = append(flaws, Flaw{Path: path, Message: t.Name + " preloads " + name + ", which cannot be read; see muster skills check"})
		} else if missing := skill.Missing(t.Tools); len(missing) > 0 {
			flaws = append(flaws, Flaw{Path: path, Message: t.Name + " preloads " + name + " but lacks " + strings.Join(missing, " and ")})
		}
	}
	if len(t.Scope) > 0 && !t.Writer() && !t.Has("task") && !p.opts.ReadOnly {
		flaws = append(flaws, Flaw{Path: t.Origins["scope"], Message: t.Name + " has a scope but changes nothing; a scope does not limit reading"})
	}
	return flaws
}

// usedTypes returns the types that a run may come to use.
func (s *Session) usedTypes() []agenttypes.Type {
	types := s.types.Reachable(s.top, s.opts.Config.Limits.Depth)
	if s.reviewer != nil {
		types = append(types, *s.reviewer)
	}
	return types
}

// mistakeNotices names the doubtful models, the misspelt keys of agent and skill files, and the skills' dead links, in a few lines at most.
// It leaves out other tools' files in the user's home, which every run in every project would name, unless they are preloaded.
func (s *Session) mistakeNotices() []string {
	var notices []string
	_, doubted := s.modelFlaws(s.usedTypes())
	for _, flaw := range doubted {
		notices = append(notices, flaw.String())
	}
	for _, problem := range s.opts.Config.Problems {
		if problem.Mistake && !configs.InOtherToolsHome(problem.Path, s.opts.Env) {
			notices = append(notices, Flaw{Path: problem.Path, Message: problem.Message}.String())
		}
	}
	set := s.Skills()
	preloaded := s.preloadedSkills(set)
	matters := func(path string) bool { return preloaded[path] || !configs.InOtherToolsHome(path, s.opts.Env) }
	problems := set.Problems()
	for i, skill := range set.All() {
		if !skill.IsBuiltin() && matters(skill.Path) && (i < maxLinkChecks || preloaded[skill.Path]) {
			problems = append(problems, skill.DeadLinks(s.opts.Dir)...)
		}
	}
	for _, problem := range problems {
		if problem.Kind == skills.Mistake && matters(problem.Path) {
			notices = append(notices, problem.String())
		}
	}
	if rest := len(notices) - maxSkipped; rest > 0 {
		notices = append(notices[:maxSkipped], fmt.Sprintf("for %s, see muster agents check and muster skills check", text.Count(rest, "more mistake")))
	}
	return notices
}

// preloadedSkills returns the paths of the skills with which some agent of a run would start.
func (s *Session) preloadedSkills(set *skills.Set) map[string]bool {
	var written []string
	for _, preload := range s.opts.Skills {
		written = append(written, preload.Name)
	}
	for _, t := range s.usedTypes() {
		written = append(written, t.Skills...)
	}
	paths := map[string]bool{}
	for _, name := range written {
		if skill, err := set.Get(name); err == nil {
			paths[skill.Path] = true
		}
	}
	return paths
}

// Validate is [New] for a session that will not run. A model that only lacks its key is no error, but one of its [Session.Doubts].
func Validate(opts Options) (*Session, error) {
	opts.keysOptional = true
	return New(opts)
}

// Doubts returns what would not stop a run, but may spoil it. flaws are those of its models, and of the types that are defined in YAML and that it may use.
func (s *Session) Doubts() (flaws []Flaw, notices []string) {
	if s.opts.keysOptional { // only a check fails for a name that the user's server may have
		_, flaws = s.modelFlaws(s.usedTypes())
	}
	for _, t := range s.usedTypes() {
		if !t.Lenient {
			flaws = append(flaws, s.TypeFlaws(t)...)
		}
	}
	notices = slices.Concat(s.keyless, s.Skipped(), s.mistakeNotices())
	if untrusted := s.Untrusted(); untrusted != "" {
		notices = append(notices, untrusted)
	}
	if !s.writes() {
		notices = append(notices, "the top agent "+s.top.Name+" cannot change a file, by itself or through a worker")
	}
	return flaws, notices
}
