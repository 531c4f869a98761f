package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/model/provider"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools"
	"github.com/muster/muster/internal/tools/instructions"
	"github.com/muster/muster/internal/workspace/lockfiles"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/skills"
	"github.com/muster/muster/workers"
)

// maxSkipped is how many unreadable files a run names; the check commands name them all.
const maxSkipped = 5

// Project is a folder with its agent types and skills resolved. Unlike a [Session], it needs no model,
// and leaves nothing running, so it has no Close. Preview and Estimate must not overlap a run of the
// Session that it belongs to; the other methods are safe at any time.
type Project struct {
	opts  Options
	types *agenttypes.Set
	// reviewer is nil unless changes are reviewed.
	reviewer *agenttypes.Type
	skills   *skills.Library
	models   *provider.Pool
	// chosen says which default model was picked for the user, and noDefault why none could be.
	chosen    string
	noDefault error

	servers      servers
	interpreters tools.Interpreters
	commands     commands.Policy
	// unverified says why the detected verify command was dropped, if it was.
	unverified string
	// keyless says which models [Validate] let pass without a key.
	keyless []string
}

// Open reads and checks a project's configuration, agent types and skills.
func Open(opts Options) (*Project, error) {
	var err error
	opts.Dir, err = projectDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	if opts.Config == nil {
		opts.Config, err = configs.Load(configs.Sources{Dir: opts.Dir, Env: opts.Env})
		if err != nil {
			return nil, err
		}
	}
	for _, dir := range opts.Config.SkillDirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s: skill_dirs names %s, which is not a folder", opts.Config.Origins["skill_dirs"], dir)
		}
	}
	opts.Config = withEditorServers(opts)
	p := &Project{
		opts:   opts,
		skills: openSkills(opts),
		models: newPool(opts),
	}
	p.chooseModel()
	p.commands = commands.Policy{Dir: opts.Dir, Config: p.opts.Config, Env: opts.Env, ReadOnly: opts.ReadOnly, Models: p.models, Privacy: new(commands.Privacy)}.WithDetected(opts.detected)
	if err := p.useSecrets(); err != nil {
		return nil, err
	}
	var search sync.WaitGroup
	defer search.Wait()
	if opts.AtOnce {
		search.Go(p.commands.SearchAhead)
	}
	types, err := p.resolveTypes()
	if err != nil {
		return nil, p.explain(err)
	}
	p.types = types.Map(p.grantEditorServers).Map(p.withServers).Map(p.restrict)
	if err := p.chooseReviewer(); err != nil {
		return nil, p.explain(err)
	}
	return p, nil
}

func openSkills(opts Options) *skills.Library {
	c := opts.Config
	return skills.Open(skills.Options{
		Dirs:      c.SkillFolders(opts.Dir, opts.Env),
		CacheDir:  opts.Env.CacheDir(),
		NoBuiltin: c.BuiltinSkills != nil && !*c.BuiltinSkills,
	})
}

func (p *Project) resolveTypes() (*agenttypes.Set, error) {
	set := p.skills.Scan()
	definitions := maps.Clone(p.opts.Config.Agents)
	// Settings that only tune a broken agent file are dropped with it, so that it does not stop the run.
	for _, problem := range p.opts.Config.Problems {
		name := stem(problem.Path)
		if t := definitions[name]; problem.Skipped && t.Prompt == "" && t.Extends == "" {
			delete(definitions, name)
		}
	}
	// Nor does a broken skill stop it, if a type starts with that skill.
	checkSkill := func(name string) error {
		if slices.ContainsFunc(set.Problems(), func(p skills.Problem) bool { return p.Kind == skills.Skipped && stem(p.Path) == name }) {
			return nil
		}
		_, err := orchestrator.Preloadable(set, name)
		return err
	}
	return agenttypes.Resolve(definitions, agenttypes.Known{
		Tools: slices.Concat(builtinTools, orchestrator.Tools(), slices.Sorted(maps.Keys(p.opts.Tools))),
		Skill: checkSkill,
		Model: p.models.Knows,
	})
}

// explain adds to an error the files and settings that were left out, since they may be its cause.
func (p *Project) explain(err error) error {
	notices := p.Skipped()
	if untrusted := p.Untrusted(); untrusted != "" {
		notices = append(notices, untrusted)
	}
	return withLines(err, notices)
}

func withLines(err error, lines []string) error {
	if len(lines) == 0 {
		return err
	}
	return fmt.Errorf("%w\n%s", err, strings.Join(lines, "\n"))
}

// stem returns the name that an agent or skill file has if it does not give one.
func stem(path string) string {
	if strings.EqualFold(filepath.Base(path), "SKILL.md") {
		path = filepath.Dir(path)
	}
	return strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".md"), ".agent")
}

func projectDir(dir string) (string, error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder; name the project's folder", path)
	}
	return path, nil
}

// Types returns the project's agent types.
func (p *Project) Types() *agenttypes.Set { return p.types }

// Skills returns the project's skills as they are on disk now.
func (p *Project) Skills() *skills.Set { return p.skills.Scan() }

// Preview returns the system prompt and tools with which an agent of type t starts. It starts the
// type's MCP servers for that time, and reports their failures, and instructions that were left out, to [Options.Progress].
// Once ctx is done, it leaves out the tools of those that have not answered.
func (p *Project) Preview(ctx context.Context, t agenttypes.Type) (system string, tools []workers.ToolSpec) {
	var own servers
	defer own.close()
	cfg := p.runConfig(nil, "")
	notify := func(notice string) {
		if p.opts.Progress != nil {
			fmt.Fprintln(p.opts.Progress, text.Printable(notice))
		}
	}
	for _, notice := range instructions.Load(p.opts.Dir, p.commands.Hides).Notices {
		notify(notice)
	}
	cfg.Tools = func(s orchestrator.Seat) orchestrator.Toolset {
		s.Notify = notify
		return p.toolset(s, nil, "", &own, nil)
	}
	return orchestrator.Preview(ctx, cfg, t)
}

// runConfig is the part of a run that comes from the project.
func (p *Project) runConfig(gate *permit.Gate, spillDir string) orchestrator.Config {
	limits := p.opts.Config.Limits
	written := instructions.Load(p.opts.Dir, p.commands.Hides)
	cfg := orchestrator.Config{
		Dir:      p.opts.Dir,
		Types:    p.types,
		Reviewer: p.reviewer,
		Skills:   p.skills,
		Model:    func(s orchestrator.Seat) workers.Model { return p.models.Model(p.modelNames(s.Type), s.Meter) },
		Tools: func(s orchestrator.Seat) orchestrator.Toolset {
			return p.toolset(s, gate, spillDir, &p.servers, written.Rules)
		},
		Guided:   p.guided,
		Follows:  lockfiles.Follows,
		Verify:   p.commands.Verifier(runs.Run{}, nil).Command,
		Limits:   orchestrator.Limits{Parallel: limits.Parallel, Depth: limits.Depth, Agents: limits.Agents, Tokens: limits.Tokens, Cost: limits.Cost, Time: limits.Time},
		Budget:   p.opts.Budget,
		IndexDir: filepath.Join(p.opts.Env.CacheDir(), "agents"),
		Observe:  p.opts.Observe,
	}
	cfg.Instructions = written.Text
	cfg.Notices = written.Notices
	cfg.Notices = append(cfg.Notices, p.Skipped()...)
	if above := configs.FileAbove(p.opts.Dir); above != "" && above != p.opts.Config.File {
		cfg.Notices = append(cfg.Notices, above+" does not apply in this folder; pass it as --config to use it")
	}
	if p.chosen != "" {
		cfg.Notices = append(cfg.Notices, p.chosen)
	}
	return cfg
}

// Skipped says which agent and skill files could not be read, in a few lines at most.
func (p *Project) Skipped() []string {
	var notices []string
	for _, problem := range p.opts.Config.Problems {
		if problem.Skipped {
			notices = append(notices, fmt.Sprintf("skipped %s: %s", problem.Path, problem.Message))
		}
	}
	for _, problem := range p.Skills().Problems() {
		if problem.Kind == skills.Skipped {
			notices = append(notices, fmt.Sprintf("skipped %s: %s", problem.Path, problem.Message))
		}
	}
	if rest := len(notices) - maxSkipped; rest > 0 {
		notices = append(notices[:maxSkipped], fmt.Sprintf("skipped %s; see muster agents check and muster skills check", text.Count(rest, "more file")))
	}
	return notices
}

// topType returns the named type, or with no name the configuration's top agent.
func (p *Project) topType(name string) (agenttypes.Type, error) {
	if name != "" {
		return p.types.Get(name)
	}
	c := p.opts.Config
	t, err := p.types.Get(cmp.Or(c.Agent, "planner"))
	if err != nil {
		return t, fmt.Errorf("%s: agent: %w", cmp.Or(c.Origins["agent"], "the configuration"), err)
	}
	return t, nil
}
