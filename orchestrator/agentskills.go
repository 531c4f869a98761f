package orchestrator

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/skills"
)

// agentSkills are the skills of one agent's conversation.
type agentSkills struct {
	run *run
	typ agenttypes.Type
	// known are the skills on disk, as the agent last heard of them.
	known  atomic.Pointer[skills.Set]
	active skills.Active
	// args has the arguments of each skill that was ever activated.
	args map[string]string
	// triggered names the active skills that end with the current task.
	triggered []string
	// recorded are the active skills as the journal has them.
	recorded []LoadedSkill
}

func newAgentSkills(r *run, typ agenttypes.Type) *agentSkills {
	return &agentSkills{run: r, typ: typ, args: map[string]string{}}
}

// wanted lists the skills for a job, those that siblings share first.
func (s *agentSkills) wanted(set *skills.Set, j *job) []wantedSkill {
	wanted := namedSkills(set, s.typ.Skills, j)
	for _, w := range s.run.runSkills {
		if len(w.Missing(s.typ.Tools)) == 0 {
			wanted = append(wanted, w)
		}
	}
	wanted = append(wanted, namedSkills(set, j.skills, j)...)
	if j.todo != "" { // the user's own message has been matched for the run
		wanted = append(wanted, triggeredSkills(set, j.prompt)...)
	}
	return wanted
}

// namedSkills looks skills up for a job, and warns of those that it cannot have.
func namedSkills(set *skills.Set, names []string, j *job) []wantedSkill {
	var wanted []wantedSkill
	for _, name := range names {
		skill, err := Preloadable(set, name)
		if err != nil {
			j.warn(err.Error())
			continue
		}
		wanted = append(wanted, wantedSkill{Skill: skill, args: argsFor(skill, j.prompt)})
	}
	return wanted
}

// update brings the active skills in line with a job, and returns what the agent must be told.
func (s *agentSkills) update(set *skills.Set, j *job) []string {
	wanted := s.wanted(set, j)
	news := s.endTriggered(wanted)
	seen := map[string]bool{}
	for _, w := range wanted {
		if seen[w.Name] {
			continue
		}
		seen[w.Name] = true
		wasActive := s.active.Has(w.Name)
		instructions, err := s.activate(w.Skill, w.args)
		switch {
		case errors.Is(err, skills.ErrActive):
		case len(w.Missing(s.typ.Tools)) > 0:
			j.warn(lacksTools(w.Skill, s.typ))
		case err != nil:
			j.warn(fmt.Sprintf("the skill %s was not activated: %v", w.Name, err))
		default:
			news = append(news, instructions)
			if w.triggered && !wasActive {
				s.triggered = append(s.triggered, w.Name)
			}
		}
	}
	return news
}

// endTriggered deactivates the skills that an earlier message triggered, unless they are still wanted.
func (s *agentSkills) endTriggered(wanted []wantedSkill) (news []string) {
	var stillTriggered []string
	for _, name := range s.triggered {
		i := slices.IndexFunc(wanted, func(w wantedSkill) bool { return w.Name == name })
		switch {
		case i < 0:
			s.active.Deactivate(name)
			news = append(news, fmt.Sprintf("The skill %s was for an earlier message, and no longer applies.", name))
		case wanted[i].triggered:
			stillTriggered = append(stillTriggered, name)
		}
	}
	s.triggered = stillTriggered
	return news
}

func (s *agentSkills) activate(skill skills.Skill, args string) (instructions string, err error) {
	instructions, err = s.active.Activate(skill, args, s.typ.Tools)
	if err == nil {
		s.args[skill.Name] = args
	}
	return instructions, err
}

func (s *agentSkills) unloadAll() {
	s.active = skills.Active{}
	s.triggered = nil
	s.recorded = nil
}

// news returns the active skills if they are not as the journal has them, and otherwise nil.
func (s *agentSkills) news() []LoadedSkill {
	loaded := []LoadedSkill{}
	for _, name := range slices.Sorted(maps.Keys(s.args)) {
		if s.active.Has(name) {
			loaded = append(loaded, LoadedSkill{Name: name, Args: s.args[name], Passing: slices.Contains(s.triggered, name)})
		}
	}
	if slices.Equal(loaded, s.recorded) {
		return nil
	}
	s.recorded = loaded
	return loaded
}

// restore activates the skills that the journal has. It passes over one that is gone, since the conversation has its text.
func (s *agentSkills) restore(loaded []LoadedSkill) {
	s.recorded = loaded
	for _, l := range loaded {
		skill, err := s.run.scanSkills().Get(l.Name)
		if err != nil {
			continue
		}
		_, err = s.activate(skill, l.Args)
		if err == nil && l.Passing {
			s.triggered = append(s.triggered, l.Name)
		}
	}
}

// pathHint gives the right path to an agent that could not read NAME/SKILL.md because it looked in another folder.
func (s *agentSkills) pathHint(path string) string {
	skill, err := Preloadable(s.known.Load(), filepath.Base(filepath.Dir(path)))
	if err != nil || filepath.Base(path) != "SKILL.md" || skill.Path == path || s.typ.SkillMode == agenttypes.SkillsOff {
		return ""
	}
	return fmt.Sprintf("\nThe skill %s is at %s", skill.Name, skill.Path)
}
