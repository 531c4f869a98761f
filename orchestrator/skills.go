package orchestrator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/defs/catalog"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/skills"
)

// Preload is a skill that the user named.
type Preload struct {
	Name string
	// Args take the place of $ARGUMENTS. If there are none, the task does.
	Args string
}

// wish is a skill that is called for, with its arguments.
type wish struct {
	skills.Skill
	args string
	// passing says that a trigger called for it, so that it ends with that message.
	passing bool
}

// scan returns the skills as they are on disk now.
func (c *Config) scan() *skills.Set {
	if c.Skills == nil {
		return skills.Open(skills.Options{}).Scan()
	}
	return c.Skills.Scan()
}

// wishRunSkills finds the skills that hold for all agents: the user's own, and those that the user's latest task triggers.
func (r *run) wishRunSkills(task string, said []string) error {
	set := r.scan()
	r.wishes = nil
	for _, p := range append(invoked(set, said), r.Preload...) {
		skill, err := set.Get(p.Name)
		if err != nil {
			return err
		}
		r.wishes = append(r.wishes, wish{Skill: skill, args: cmp.Or(p.Args, argsFor(skill, r.task))})
	}
	for _, skill := range set.Match(task) {
		r.wishes = append(r.wishes, wish{Skill: skill, args: argsFor(skill, task), passing: true})
	}
	reachable := r.Types.Reachable(r.Agent, r.Limits.Depth)
	for _, w := range r.wishes {
		if !slices.ContainsFunc(reachable, func(t agenttypes.Type) bool { return len(w.Missing(t.Tools)) == 0 }) {
			r.notify("", lacking(w.Skill, r.Agent)+", and no other agent of this run has all that it needs")
		}
	}
	return nil
}

// invoked returns the skills that messages such as "/deploy staging" call for, the latest first.
func invoked(set *skills.Set, messages []string) (preloads []Preload) {
	for _, message := range slices.Backward(messages) {
		words := strings.Fields(message)
		if len(words) == 0 || words[0][0] != '/' {
			continue
		}
		if _, err := set.Get(words[0][1:]); err == nil {
			_, args, _ := strings.Cut(message, words[0])
			preloads = append(preloads, Preload{Name: words[0][1:], Args: strings.TrimSpace(args)})
		}
	}
	return preloads
}

// argsFor gives the task as arguments to a skill that has a place for them.
func argsFor(s skills.Skill, task string) string {
	if s.TakesArguments() {
		return task
	}
	return ""
}

func lacking(s skills.Skill, t agenttypes.Type) string {
	return fmt.Sprintf("the skill %s was not activated: it needs %s, which the type %s lacks", s.Name, strings.Join(s.Missing(t.Tools), " and "), t.Name)
}

// Preloadable returns the named skill, unless it is one that only the user may call for.
func Preloadable(set *skills.Set, name string) (skills.Skill, error) {
	skill, err := set.Get(name)
	if err == nil && skill.Manual {
		err = fmt.Errorf("only the user can load the skill %s (disable-model-invocation)", skill.Name)
	}
	return skill, err
}

// wishes lists the skills for a job, those that siblings share first.
func (a *agent) wishes(set *skills.Set, j *job) []wish {
	var wishes []wish
	named := func(names []string) {
		for _, name := range names {
			if skill, err := Preloadable(set, name); err != nil {
				j.warn(a, err.Error())
			} else {
				wishes = append(wishes, wish{Skill: skill, args: argsFor(skill, j.prompt)})
			}
		}
	}
	named(a.typ.Skills)
	for _, w := range a.run.wishes {
		if len(w.Missing(a.typ.Tools)) == 0 {
			wishes = append(wishes, w)
		}
	}
	named(j.skills)
	if j.todo != "" { // the user's own message has been matched for the run
		for _, skill := range set.Match(j.prompt) {
			wishes = append(wishes, wish{Skill: skill, args: argsFor(skill, j.prompt), passing: true})
		}
	}
	return wishes
}

// updateSkills brings the agent's skills in line with a new job, and returns what it must be told.
func (a *agent) updateSkills(set *skills.Set, j *job) []string {
	var news []string
	wishes := a.wishes(set, j)
	ended := a.personas
	a.personas = nil
	for _, name := range ended {
		switch i := slices.IndexFunc(wishes, func(w wish) bool { return w.Name == name }); {
		case i < 0:
			a.active.Deactivate(name)
			news = append(news, fmt.Sprintf("The skill %s was for an earlier message, and no longer applies.", name))
		case wishes[i].passing:
			a.personas = append(a.personas, name)
		}
	}
	for i, w := range wishes {
		if slices.ContainsFunc(wishes[:i], func(earlier wish) bool { return earlier.Name == w.Name }) {
			continue
		}
		lasting := a.active.Has(w.Name)
		prompt, err := a.activate(w.Skill, w.args)
		switch {
		case errors.Is(err, skills.ErrActive):
		case len(w.Missing(a.typ.Tools)) > 0:
			j.warn(a, lacking(w.Skill, a.typ))
		case err != nil:
			j.warn(a, fmt.Sprintf("the skill %s was not activated: %v", w.Name, err))
		default:
			news = append(news, prompt)
			if w.passing && !lasting {
				a.personas = append(a.personas, w.Name)
			}
		}
	}
	return news
}

func (a *agent) activate(skill skills.Skill, args string) (string, error) {
	prompt, err := a.active.Activate(skill, args, a.typ.Tools)
	if err == nil {
		a.args[skill.Name] = args
	}
	return prompt, err
}

// skillNews returns the agent's skills if they are not as the journal has them, and otherwise nil.
func (a *agent) skillNews() []LoadedSkill {
	loaded := []LoadedSkill{}
	for _, name := range slices.Sorted(maps.Keys(a.args)) {
		if a.active.Has(name) {
			loaded = append(loaded, LoadedSkill{Name: name, Args: a.args[name], Passing: slices.Contains(a.personas, name)})
		}
	}
	if slices.Equal(loaded, a.recorded) {
		return nil
	}
	a.recorded = loaded
	return loaded
}

// restoreSkills passes over a skill that is gone: the conversation has its text.
func (a *agent) restoreSkills(loaded []LoadedSkill) {
	a.recorded = loaded
	for _, l := range loaded {
		skill, err := a.run.scan().Get(l.Name)
		if err == nil {
			_, err = a.activate(skill, l.Args)
		}
		if err == nil && l.Passing {
			a.personas = append(a.personas, l.Name)
		}
	}
}

// warn tells the user, and later the parent, of something that the job had to do without.
func (j *job) warn(a *agent, warning string) {
	if !slices.Contains(j.report.Warnings, warning) {
		j.report.Warnings = append(j.report.Warnings, warning)
		a.run.notify(a.id, warning)
	}
}

// catalogNews tells a conversation how the skills have changed since it last heard.
func catalogNews(before, after *skills.Set) string {
	if before == after {
		return ""
	}
	known := map[string]skills.Skill{}
	for _, s := range before.All() {
		known[s.Name] = s
	}
	var lines []string
	for _, s := range after.All() {
		if old := known[s.Name]; !s.Manual && (old.Description != s.Description || old.Path != s.Path) {
			lines = append(lines, catalog.Line(catalog.Entry{Name: s.Name, Description: s.Description, Path: s.Path}))
		}
		delete(known, s.Name)
	}
	for _, s := range before.All() {
		if _, gone := known[s.Name]; gone && !s.Manual {
			lines = append(lines, fmt.Sprintf("- %s: removed", s.Name))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	if len(lines) > maxListed {
		lines = append(lines[:maxListed], "- and "+text.Count(len(lines)-maxListed, "other"))
	}
	return "# Skills added or changed\n" + strings.Join(lines, "\n")
}
