package skills

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// ErrActive reports a skill that the conversation already has.
var ErrActive = errors.New("the skill is already loaded")

// missingToolsError reports a skill that requires tools which the agent lacks.
type missingToolsError struct {
	Skill string
	Tools []string
}

func (e *missingToolsError) Error() string {
	return fmt.Sprintf("skill %s needs tools that this agent lacks: %s", e.Skill, strings.Join(e.Tools, ", "))
}

// Active is the skills that apply in one conversation, known by [Skill.Name] in any case.
// The zero value is empty and ready. It is safe for concurrent use.
type Active struct {
	mu     sync.Mutex
	loaded []loaded
}

type loaded struct {
	Skill
	prompt string
}

// Activate adds s for an agent that has tools, and returns its [Skill.Prompt]. Activating it again
// replaces that prompt if it has changed, and is [ErrActive] if not. It also fails if the agent lacks a
// tool that s requires, or the file cannot be read, and then changes nothing.
func (a *Active) Activate(s Skill, args string, tools []string) (prompt string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if missing := s.Missing(tools); len(missing) > 0 {
		return "", &missingToolsError{Skill: s.Name, Tools: missing}
	}
	if prompt, err = s.Prompt(args); err != nil {
		return "", err
	}
	if i := a.index(s.Name); i >= 0 {
		if a.loaded[i].prompt == prompt {
			return "", ErrActive
		}
		a.loaded = slices.Delete(a.loaded, i, i+1)
	}
	a.loaded = append(a.loaded, loaded{Skill: s, prompt: prompt})
	slices.SortFunc(a.loaded, func(x, y loaded) int { return byPriority(x.Skill, y.Skill) })
	return prompt, nil
}

// Deactivate removes a skill, and reports whether it was active.
func (a *Active) Deactivate(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := a.index(name)
	if i >= 0 {
		a.loaded = slices.Delete(a.loaded, i, i+1)
	}
	return i >= 0
}

// Has reports whether a skill is active.
func (a *Active) Has(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.index(name) >= 0
}

// Prompts returns the prompts of the active skills, by falling priority and then by name.
func (a *Active) Prompts() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var prompts []string
	for _, l := range a.loaded {
		prompts = append(prompts, l.prompt)
	}
	return prompts
}

func (a *Active) index(name string) int {
	return slices.IndexFunc(a.loaded, func(l loaded) bool { return strings.EqualFold(l.Name, name) })
}
