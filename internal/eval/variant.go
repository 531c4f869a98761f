package eval

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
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
	// file was laid last over the settings of project.
	file, project string
}

// Variants lays each file over what load returns for the project; with no file, that alone is the variant.
// The baseline, if wanted, comes first, and has the settings of the first of them.
func Variants(project string, files []string, agent string, baseline bool, load func() (*configs.Config, error)) (variants []*Variant, err error) {
	if len(files) == 0 {
		files = []string{""}
	}
	taken := map[string]bool{baselineName: baseline}
	for _, file := range files {
		v := &Variant{file: file, project: realPath(project)}
		if v.config, err = load(); err != nil {
			return nil, err
		}
		if file != "" {
			source, err := textfile.Read(file)
			if err != nil {
				return nil, fmt.Errorf("--variant: %w", err)
			}
			if err := v.config.Merge(file, source); err != nil {
				return nil, err
			}
			v.Name = stem(file)
		}
		v.Agent = cmp.Or(agent, v.config.Agent)
		v.Name = cmp.Or(v.Name, v.Agent)
		for n, name := 2, v.Name; taken[v.Name]; n++ {
			v.Name = fmt.Sprintf("%s-%d", name, n)
		}
		variants, taken[v.Name] = append(variants, v), true
	}
	if first := *variants[0]; baseline && first.Agent != "code" {
		first.Name, first.Agent, first.Baseline = baselineName, "code", true
		variants = slices.Insert(variants, 0, &first)
	}
	return variants, nil
}

// configFor returns v's settings for one task. The task's verify command gives way only to the variant's own.
func (v *Variant) configFor(t *Task) *configs.Config {
	c := *v.config
	c.Origins = maps.Clone(c.Origins)
	ours := t.history != nil && within(v.project, t.history.Top)
	// A command that was written for the user's project means nothing in another.
	if own := v.file != "" && strings.HasPrefix(c.Origins["verify.command"], v.file+":"); !own && (t.Verify != "" || !ours) {
		c.Verify.Command, c.Verify.Always, c.Origins["verify.command"] = t.Verify, false, cmp.Or(t.Origins["verify"], "the task")
	}
	if ours { // the skills on trial are today's, not those of the commit
		c.SkillDirs = slices.DeleteFunc(c.SkillFolders(v.project, nil), func(dir string) bool {
			info, err := os.Stat(dir)
			return err != nil || !info.IsDir() || !within(dir, t.history.Top) && !slices.Contains(v.config.SkillDirs, filepath.Clean(dir))
		})
	}
	return &c
}
