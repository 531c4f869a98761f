package eval

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/textfile"
)

// baselineName is the variant that has one code agent and no planner.
const baselineName = "single"

// Variant is one configuration to try.
type Variant struct {
	Name     string `json:"name"`
	Agent    string `json:"agent"`
	Baseline bool   `json:"baseline,omitempty"`

	config *configs.Config
	// file is the variant's own settings file, if it has one. It overrides the settings of project.
	file, project string
}

// Variants returns a variant for each file, whose settings override those that load returns for the project.
// With no file, the project's settings are the only variant. The baseline, if wanted, comes first,
// and has the settings of the first variant.
func Variants(project string, files []string, agent string, baseline bool, load func() (*configs.Config, error)) ([]*Variant, error) {
	if len(files) == 0 {
		files = []string{""}
	}
	var variants []*Variant
	taken := map[string]bool{baselineName: baseline}
	for _, file := range files {
		config, err := load()
		if err != nil {
			return nil, err
		}
		v := &Variant{config: config, file: file, project: ondisk.Resolve(project)}
		if file != "" {
			source, err := textfile.Read(file)
			if err != nil {
				return nil, fmt.Errorf("--variant: %w", err)
			}
			if err := config.Merge(file, source); err != nil {
				return nil, err
			}
			v.Name = stem(file)
		}
		v.Agent = cmp.Or(agent, config.Agent)
		if v.isOwn(config.Origins["agent"]) {
			v.Agent = config.Agent
		}
		v.Name = freeName(cmp.Or(v.Name, v.Agent), taken)
		taken[v.Name] = true
		variants = append(variants, v)
	}
	if baseline && variants[0].Agent != "code" {
		single := *variants[0]
		single.Name = baselineName
		single.Agent = "code"
		single.Baseline = true
		variants = slices.Insert(variants, 0, &single)
	}
	return variants, nil
}

// isOwn reports whether a setting's origin is the variant's own file.
func (v *Variant) isOwn(origin string) bool {
	return v.file != "" && strings.HasPrefix(origin+":", v.file+":")
}

// freeName adds a number to name if it is taken.
func freeName(name string, taken map[string]bool) string {
	free := name
	for n := 2; taken[free]; n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}

// configFor returns v's settings for one task. Only the variant's own file overrides the task's verify command.
func (v *Variant) configFor(t *Task) *configs.Config {
	c := *v.config
	c.Origins = maps.Clone(c.Origins)
	inUsersProject := t.history != nil && within(v.project, t.history.Top)
	variantSetsVerify := v.isOwn(c.Origins["verify.command"])
	// A command that was written for the user's project means nothing in another.
	projectsVerifyApplies := inUsersProject && t.Verify == ""
	if !variantSetsVerify && !projectsVerifyApplies {
		c.Verify.Command = t.Verify
		c.Verify.Always = false
		c.Verify.Rules = nil
		c.Verify.Protect = nil
		c.Verify.KnownFailures = "refuse" // a task's failing tests are its point
		c.Origins["verify.command"] = cmp.Or(t.Origins["verify"], "the task")
	}
	if inUsersProject { // the evaluation is of today's skills, not of those that the commit has
		c.SkillDirs = slices.DeleteFunc(c.SkillFolders(v.project, nil), func(dir string) bool {
			wanted := within(dir, t.history.Top) || slices.Contains(v.config.SkillDirs, filepath.Clean(dir))
			return !wanted || !ondisk.IsDir(dir)
		})
	}
	return &c
}
