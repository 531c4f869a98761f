package orchestrator

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/defs/catalog"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/skills"
	"github.com/muster/muster/workers"
)

const (
	// maxResource is as much as one read returns.
	maxResource = 30_000
	// maxSuggested is how many skills answer a name that is none.
	maxSuggested = 5
)

type skillArgs struct {
	Name string `json:"name"`
}

func newSkillTool(a *agent) workers.Tool {
	spec := workers.ToolSpec{
		Name:        "skill",
		Description: "Load a skill's instructions by its name, or one of its files by name/path.",
		Order:       workers.First,
	}
	return workers.NewTool(spec, func(_ context.Context, in skillArgs) (workers.Result, error) {
		return a.skills.load(strings.TrimSpace(in.Name), a.job.prompt), nil
	})
}

// load answers a call of the skill tool. name is a skill's, perhaps with the path of one of its files after it.
func (s *agentSkills) load(name, task string) workers.Result {
	set := s.run.scanSkills()
	s.known.Store(set)
	skill, resource, err := findSkill(set, name)
	if err != nil {
		return unknownSkill(set, name, err)
	}
	if _, err := Preloadable(set, skill.Name); err != nil && !s.active.Has(skill.Name) {
		return workers.Faultf("skill", "%v.", err)
	}
	if resource != "" {
		content, err := skill.Resource(resource)
		if err != nil {
			return workers.Faultf("skill", "%v. Its files: %s.", err, strings.Join(skill.Resources(), ", "))
		}
		return workers.Result{Text: text.Excerpt(content, maxResource)}
	}
	if s.active.Has(skill.Name) {
		// Now that the agent has asked for it, it outlasts the message that triggered it.
		s.triggered = slices.DeleteFunc(s.triggered, func(name string) bool { return name == skill.Name })
		return workers.Result{Text: fmt.Sprintf("The skill %s is already loaded. Follow its instructions above.", skill.Name)}
	}
	instructions, err := s.activate(skill, argsFor(skill, task))
	if err != nil {
		return workers.Faultf("skill", "%v.", err)
	}
	return workers.Result{Text: instructions, Keep: true}
}

// findSkill reads NAME or NAME/PATH. resource is "" for the skill's own instructions.
func findSkill(set *skills.Set, name string) (skill skills.Skill, resource string, err error) {
	skill, err = set.Get(name)
	owner, path, hasPath := strings.Cut(name, "/")
	if err == nil || !hasPath {
		return skill, "", err
	}
	if strings.EqualFold(path, "SKILL.md") {
		path = ""
	}
	skill, err = set.Get(owner)
	return skill, path, err
}

// unknownSkill treats the name as a search, so that an agent without grep can reach every skill.
func unknownSkill(set *skills.Set, name string, err error) workers.Result {
	var lines []string
	for _, s := range set.Search(name, maxSuggested) {
		if !s.Manual {
			lines = append(lines, catalog.Line(catalog.Entry{Name: s.Name, Description: s.Description}))
		}
	}
	if len(lines) == 0 {
		return workers.Faultf("skill", "%v.", err)
	}
	return workers.Faultf("skill", "there is no skill %q. The nearest:\n%s", text.Clip(name, maxTitle), strings.Join(lines, "\n"))
}

// skillReader is the read tool. It shows a skill's file as it is, and then says what its placeholders stand for.
type skillReader struct {
	workers.Tool
	skills *agentSkills
}

func (r skillReader) Run(ctx context.Context, call workers.Call) (workers.Result, error) {
	result, err := r.Tool.Run(ctx, call)
	var in struct{ Path string }
	if json.Unmarshal(call.Args, &in) != nil || !strings.EqualFold(filepath.Ext(in.Path), ".md") {
		return result, err
	}
	if result.Fault != "" {
		result.Text += r.skills.pathHint(in.Path)
		return result, err
	}
	for _, s := range r.skills.known.Load().All() {
		if s.Path != in.Path && s.Path != filepath.Join(r.skills.run.Dir, in.Path) {
			continue
		}
		result.Keep = true
		if strings.Contains(result.Text, "${CLAUDE_") || strings.Contains(result.Text, "$ARGUMENTS") {
			result.Text += fmt.Sprintf("\n\nIn this skill, $ARGUMENTS stands for your task, ${CLAUDE_SKILL_DIR} for %s, and ${CLAUDE_PROJECT_DIR} for the current folder.", filepath.Dir(s.Path))
		}
	}
	return result, err
}
