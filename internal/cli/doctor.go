package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// check is one line of the doctor's report.
type check struct {
	Name string `json:"name"`
	// Level is "ok", "warning", or "error" for what would stop a run.
	Level   string   `json:"level"`
	Message string   `json:"message"`
	Details []string `json:"details,omitempty"`
}

func (a *program) doctorCommand() *cobra.Command {
	var f runFlags
	var offline bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check this machine, the project and its models, and say what the sandbox enforces", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := a.loadConfig()
			if err != nil {
				return err
			}
			if err := f.apply(cmd, config); err != nil {
				return err
			}
			project, err := app.Open(app.Options{Dir: a.dir, Config: config, Env: a.Env, ReadOnly: f.readOnly})
			if err != nil {
				return err
			}
			checks := []check{
				{Name: "settings", Level: "ok", Message: cmp.Or(strings.Join(config.Files, ", "), "the defaults; muster init writes a muster.yaml")},
				checkSandbox(config, project), checkPermissions(config), checkTrust(config), checkGit(cmd.Context()), a.checkState(),
			}
			checks = append(checks, checkHooks(config.Hooks, project)...)
			checks = append(checks, checkServers(cmd.Context(), project, !offline)...)
			if !offline {
				checks = append(checks, checkModels(cmd.Context(), project)...)
			}
			a.printChecks(checks)
			return nil
		},
	}
	a.addRunFlags(cmd, &f)
	cmd.Flags().BoolVar(&offline, "offline", false, "send no request to the models, and start no MCP server")
	return cmd
}

func (a *program) printChecks(checks []check) {
	for _, c := range checks {
		if c.Level == "error" {
			a.exit = exitIncomplete
		}
		if !a.wantsJSON() {
			a.printf("%-8s %-12s %s\n", c.Level, c.Name, strings.Join(append([]string{c.Message}, c.Details...), "\n"+strings.Repeat(" ", 24)))
		}
	}
	if a.wantsJSON() {
		a.printJSON(checks)
	}
}

func checkSandbox(config *configs.Config, project *app.Project) check {
	p, s := project.Protection(), config.Sandbox
	c := check{Name: "sandbox", Level: "ok", Message: p.Summary}
	if len(s.Writable) > 0 {
		c.Details = append(c.Details, "also writable: "+strings.Join(s.Writable, ", "))
	}
	if len(s.Env) > 0 {
		c.Details = append(c.Details, "variables let through: "+strings.Join(s.Env, ", "))
	}
	for _, gap := range p.Gaps {
		c.Details = append(c.Details, "not enforced: "+gap)
	}
	if !p.Complete && s.Mode == configs.SandboxRequired {
		c.Level, c.Details = "error", append(c.Details, "sandbox.mode is required, so no run will start")
	} else if !p.Complete {
		c.Level = "warning"
	}
	return c
}

func checkPermissions(config *configs.Config) check {
	rules := config.Permissions
	return check{Name: "permissions", Level: "ok", Message: fmt.Sprintf("%d allow, %d ask and %d deny rules", len(rules.Allow), len(rules.Ask), len(rules.Deny))}
}

func checkTrust(config *configs.Config) check {
	c := check{Name: "trust", Level: "ok", Message: "no setting of the project is ignored"}
	if ignored := config.Ignored(); len(ignored) > 0 {
		c.Level, c.Message = "warning", "ignoring "+text.Count(len(ignored), "setting")+" of the project until you run muster trust"
		for _, g := range ignored {
			c.Details = append(c.Details, inFull(g.Key+": "+g.Value))
		}
	}
	return c
}

// checkHooks warns of a tool or type that a hook names and no agent has, since a misspelt guard lets
// everything through. Globs and MCP tools are not judged.
func checkHooks(hooks configs.Hooks, project *app.Project) []check {
	all := slices.Concat(hooks.BeforeTool, hooks.AfterTool, hooks.AfterAgent, hooks.AfterRun)
	if len(all) == 0 {
		return nil
	}
	var types []string
	tools := []string{"read", "write", "edit", "glob", "grep", "bash", "todo", "task", "skill"}
	for _, t := range project.Types().All() {
		types = append(types, t.Name)
	}
	c := check{Name: "hooks", Level: "ok", Message: text.Count(len(all), "hook")}
	judge := func(hook configs.Hook, kind string, names, known []string) {
		for _, name := range names {
			same := func(k string) bool { return strings.EqualFold(k, name) }
			if strings.ContainsAny(name, `*?[{\`) || toolname.IsMCP(strings.ToLower(name)) || slices.ContainsFunc(known, same) {
				continue
			}
			c.Level = "warning"
			c.Details = append(c.Details, fmt.Sprintf("`%s` names the unknown %s %q; %s", text.OneLine(hook.Command), kind, name, text.Choices(name, known)))
		}
	}
	for _, hook := range all {
		judge(hook, "tool", hook.Tools, tools)
		judge(hook, "agent type", hook.Agents, types)
	}
	return []check{c}
}

// checkServers counts a server that fails as an error only if a type would go without it.
func checkServers(ctx context.Context, project *app.Project, start bool) (checks []check) {
	for _, s := range project.CheckServers(ctx, start) {
		c := check{Name: "mcp", Level: "ok", Message: s.Name + " was not started", Details: s.Warnings}
		if s.Started {
			c.Message = s.Name + " offers " + text.Count(len(s.Tools), "tool")
		}
		if len(s.Types) > 0 {
			c.Message += "; granted to " + text.List(s.Types)
		}
		if len(s.Warnings) > 0 {
			c.Level = "warning"
		}
		if len(s.Tools) > 0 {
			c.Details = append(c.Details, strings.Join(s.Tools, ", "))
		}
		if s.Problem != "" {
			lines := strings.Split(s.Problem, "\n")
			if c.Message, c.Details = lines[0], slices.Concat(lines[1:], s.Warnings); len(s.Types) > 0 {
				c.Level = "error"
			}
		}
		checks = append(checks, c)
	}
	return checks
}

func checkGit(ctx context.Context) check {
	if err := gitstore.Check(ctx); err != nil {
		return check{Name: "git", Level: "warning", Message: err.Error() + "; workers will edit in place, one at a time"}
	}
	return check{Name: "git", Level: "ok", Message: "new enough for parallel edits"}
}

func (a *program) checkState() check {
	dir := a.Env.StateDir()
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var probe string
		if probe, err = os.MkdirTemp(dir, "probe-"); err == nil {
			err = os.Remove(probe)
		}
	}
	if err != nil {
		return check{Name: "state", Level: "error", Message: fmt.Sprintf("%v; set XDG_STATE_HOME to a folder that you can write", err)}
	}
	return check{Name: "state", Level: "ok", Message: dir}
}
