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

func (a *agent) skillTool() workers.Tool {
	spec := workers.ToolSpec{
		Name:        "skill",
		Description: "Load a skill's instructions by its name, or one of its files by name/path.",
		Order:       workers.First,
	}
	return workers.NewTool(spec, func(_ context.Context, in skillArgs) (workers.Result, error) {
		return a.loadSkill(strings.TrimSpace(in.Name)), nil
	})
}

func (a *agent) loadSkill(name string) workers.Result {
	set := a.run.scan()
	a.skills.Store(set)
	skill, err := set.Get(name)
	var resource string
	if owner, rest, ok := strings.Cut(name, "/"); err != nil && ok {
		if skill, err = set.Get(owner); !strings.EqualFold(rest, "SKILL.md") {
			resource = rest
		}
	}
	if err != nil {
		return unknownSkill(set, name, err)
	}
	if _, err := Preloadable(set, skill.Name); err != nil && !a.active.Has(skill.Name) {
		return workers.Faultf("skill", "%v.", err)
	}
	if resource != "" {
		content, err := skill.Resource(resource)
		if err != nil {
			return workers.Faultf("skill", "%v. Its files: %s.", err, strings.Join(skill.Resources(), ", "))
		}
		return workers.Result{Text: excerpt(content, maxResource)}
	}
	if a.active.Has(skill.Name) {
		a.personas = slices.DeleteFunc(a.personas, func(name string) bool { return name == skill.Name }) // asked for, it stays
		return workers.Result{Text: fmt.Sprintf("The skill %s is already loaded. Follow its instructions above.", skill.Name)}
	}
	prompt, err := a.activate(skill, argsFor(skill, a.job.prompt))
	if err != nil {
		return workers.Faultf("skill", "%v.", err)
	}
	return workers.Result{Text: prompt, Keep: true}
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
	return workers.Faultf("skill", "there is no skill %q. The nearest:\n%s", text.Clip(name, 100), strings.Join(lines, "\n"))
}

// skillReader is the read tool. It shows a skill's file as it is, and then says what its placeholders stand for.
type skillReader struct {
	workers.Tool
	agent *agent
}

func (r skillReader) Run(ctx context.Context, call workers.Call) (workers.Result, error) {
	result, err := r.Tool.Run(ctx, call)
	var in struct{ Path string }
	if result.Fault != "" || json.Unmarshal(call.Args, &in) != nil || !strings.EqualFold(filepath.Ext(in.Path), ".md") {
		return result, err
	}
	for _, s := range r.agent.skills.Load().All() {
		if s.Path != in.Path && s.Path != filepath.Join(r.agent.run.Dir, in.Path) {
			continue
		}
		if result.Keep = true; strings.Contains(result.Text, "${CLAUDE_") || strings.Contains(result.Text, "$ARGUMENTS") {
			result.Text += fmt.Sprintf("\n\nIn this skill, $ARGUMENTS stands for your task, ${CLAUDE_SKILL_DIR} for %s, and ${CLAUDE_PROJECT_DIR} for the current folder.", filepath.Dir(s.Path))
		}
	}
	return result, err
}
