package orchestrator

import (
	"cmp"
	"fmt"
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

// A wantedSkill is one that an agent should load, with its arguments.
type wantedSkill struct {
	skills.Skill
	args string
	// triggered says that the words of a message called for it, so that it ends with that message.
	triggered bool
}

// scanSkills returns the skills as they are on disk now.
func (c *Config) scanSkills() *skills.Set {
	if c.Skills == nil {
		return skills.Open(skills.Options{}).Scan()
	}
	return c.Skills.Scan()
}

// chooseRunSkills finds the skills that hold for all agents: those that the user
// has named, and those that the user's latest task triggers.
func (r *run) chooseRunSkills(task string) error {
	r.mu.Lock()
	said := r.state.userMessages()
	r.mu.Unlock()

	set := r.scanSkills()
	r.runSkills = nil
	for _, p := range append(invokedSkills(set, said), r.Preload...) {
		skill, err := set.Get(p.Name)
		if err != nil {
			return err
		}
		r.runSkills = append(r.runSkills, wantedSkill{Skill: skill, args: cmp.Or(p.Args, argsFor(skill, r.request))})
	}
	r.runSkills = append(r.runSkills, triggeredSkills(set, task)...)

	reachable := r.Types.Reachable(r.Agent, r.Limits.Depth)
	for _, w := range r.runSkills {
		if !slices.ContainsFunc(reachable, func(t agenttypes.Type) bool { return len(w.Missing(t.Tools)) == 0 }) {
			r.notify("", lacksTools(w.Skill, r.Agent)+", and no other agent of this run has all that it needs")
		}
	}
	return nil
}

// invokedSkills returns the skills that messages such as "/deploy staging" call for, the latest first.
func invokedSkills(set *skills.Set, messages []string) []Preload {
	var preloads []Preload
	for _, message := range slices.Backward(messages) {
		words := strings.Fields(message)
		if len(words) == 0 {
			continue
		}
		name, isCommand := strings.CutPrefix(words[0], "/")
		if !isCommand {
			continue
		}
		if _, err := set.Get(name); err == nil {
			_, args, _ := strings.Cut(message, words[0])
			preloads = append(preloads, Preload{Name: name, Args: strings.TrimSpace(args)})
		}
	}
	return preloads
}

func triggeredSkills(set *skills.Set, task string) []wantedSkill {
	var wanted []wantedSkill
	for _, skill := range set.Match(task) {
		wanted = append(wanted, wantedSkill{Skill: skill, args: argsFor(skill, task), triggered: true})
	}
	return wanted
}

// argsFor gives the task as arguments to a skill that has a place for them.
func argsFor(s skills.Skill, task string) string {
	if s.TakesArguments() {
		return task
	}
	return ""
}

func lacksTools(s skills.Skill, t agenttypes.Type) string {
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

// loadSkills loads the skills of the job, and returns what its first message must add. They join the system
// prompt, which it then sets, if the conversation is new. Otherwise they join the message, so that history only grows.
func (j *job) loadSkills() (news []string) {
	a := j.agent
	set := j.run.scanSkills()
	before := a.skills.known.Swap(set)
	news = a.skills.update(set, j)
	if a.worker.Conversation.Started() {
		changes := catalogChanges(before, set)
		if changes != "" && a.typ.SkillMode != agenttypes.SkillsOff && !a.guided && a.outside == nil {
			news = append(news, changes)
		}
		return news
	}

	for _, warning := range a.typ.Warnings {
		j.run.notify("", fmt.Sprintf("%s: %s", a.typ.Source, warning))
	}
	var shared string
	switch t := a.typ.AtRung(a.rung); {
	case t.Outside():
		shared = j.run.outsideSystemPrompt(t)
	case a.guided:
		shared = j.run.guidedSystemPrompt(t)
	default:
		shared = j.run.systemPrompt(t, set)
	}
	shared = j.run.Redact(shared)
	a.worker.System = joinParagraphs(shared, joinParagraphs(news...))
	a.worker.Shared = len(shared)
	return nil
}

// catalogChanges tells a conversation how the skills on disk have changed since it last heard.
func catalogChanges(before, after *skills.Set) string {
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
	if len(lines) > maxListed {
		lines = append(lines[:maxListed], "- and "+text.Count(len(lines)-maxListed, "other"))
	}
	return titled("Skills added or changed", strings.Join(lines, "\n"))
}
