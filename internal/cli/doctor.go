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
	"github.com/muster/muster/workers"
)

// detailIndent puts a detail two columns to the right of its message.
const detailIndent = 24

// maxDetails keeps the faults of a large collection from filling the report.
const maxDetails = 5

// diagnosis is one line of the doctor's report.
type diagnosis struct {
	Name string `json:"name"`
	// Level is "ok", "warning", or "error" for what would stop a run, or does not work as it was written.
	Level   string   `json:"level"`
	Message string   `json:"message"`
	Details []string `json:"details,omitempty"`
}

func newDoctorCommand(inv *Invocation) *cobra.Command {
	var flags RunFlags
	var offline bool
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check this machine, the project and its models, and say what the sandbox enforces",
		Example: "  muster doctor\n  muster doctor --verify",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && flags.verify == settingsVerify { // it is the flag's value
				flags.verify = args[0]
				return nil
			}
			return cobra.NoArgs(cmd, args)
		},
	}
	flags.addForTask(inv, cmd)
	verifyFlag := cmd.Flags().Lookup("verify")
	verifyFlag.NoOptDefVal = settingsVerify
	verifyFlag.Usage = "run setup and the check, or this `command`, in a slot, and call no model"
	cmd.Flags().BoolVar(&offline, "offline", false, "send no request to the models, and start no MCP server")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		config, err := flags.loadConfig(inv, cmd)
		if err != nil {
			return err
		}
		project, err := app.Open(app.Options{Dir: inv.Dir, Config: config, Env: inv.Env, ReadOnly: flags.readOnly, Yes: flags.yes})
		if err != nil {
			return err
		}
		files := cmp.Or(strings.Join(config.Files, ", "), "the defaults; muster init writes a muster.yaml")
		rules := config.Permissions
		ruleCounts := fmt.Sprintf("%d allow, %d ask and %d deny rules", len(rules.Allow), len(rules.Ask), len(rules.Deny))
		report := []diagnosis{
			{Name: "settings", Level: levelOK, Message: files},
			checkSandbox(config, project),
			{Name: "permissions", Level: levelOK, Message: ruleCounts},
			checkTrust(config),
			checkGit(ctx),
			checkState(inv.Env.StateDir()),
			summarize("agents", text.Count(len(project.Types().All()), "agent type"), agentFindings(project)),
			summarize("skills", text.Count(len(project.Skills().All()), "skill"), skillFindings(project)),
		}
		report = append(report, checkOutside(project)...)
		report = append(report, checkHooks(config.Hooks, project)...)
		if verifyFlag.Changed {
			offline = true
			report = append(report, checkVerify(ctx, project)...)
		}
		report = append(report, checkServers(ctx, project, !offline)...)
		if !offline {
			report = append(report, checkModels(ctx, project)...)
		}

		if slices.ContainsFunc(report, func(d diagnosis) bool { return d.Level == levelError }) {
			inv.exitCode = exitIncomplete
		}
		inv.PrintJSON(report)
		for _, d := range report {
			lines := append([]string{d.Message}, d.Details...)
			inv.PrintText("%-8s %-12s %s\n", d.Level, d.Name, strings.Join(lines, "\n"+strings.Repeat(" ", detailIndent)))
		}
		return nil
	}
	return cmd
}

func checkSandbox(config *configs.Config, project *app.Project) diagnosis {
	protection := project.Protection()
	d := diagnosis{Name: "sandbox", Level: levelOK, Message: protection.Summary}
	if len(config.Sandbox.Writable) > 0 {
		d.Details = append(d.Details, "also writable: "+strings.Join(config.Sandbox.Writable, ", "))
	}
	if len(config.Sandbox.Env) > 0 {
		d.Details = append(d.Details, "variables let through: "+strings.Join(config.Sandbox.Env, ", "))
	}
	for _, gap := range protection.Gaps {
		d.Details = append(d.Details, "not enforced: "+gap)
	}
	if protection.Complete {
		return d
	}
	d.Level = levelWarning
	if config.Sandbox.Mode == configs.SandboxRequired {
		d.Level = levelError
		d.Details = append(d.Details, "sandbox.mode is required, so no run will start")
	}
	return d
}

func checkTrust(config *configs.Config) diagnosis {
	ignored := config.Ignored()
	if len(ignored) == 0 {
		return diagnosis{Name: "trust", Level: levelOK, Message: "no setting of the project is ignored"}
	}
	message := "ignoring " + text.Count(len(ignored), "setting") + " of the project until you run muster trust"
	d := diagnosis{Name: "trust", Level: levelWarning, Message: message}
	for _, g := range ignored {
		d.Details = append(d.Details, quoteIfUnprintable(g.Key+": "+g.Value))
	}
	return d
}

// summarize turns the findings of muster NAME check into one diagnosis, which names the first few errors.
func summarize(name, checked string, findings []finding) diagnosis {
	d := diagnosis{Name: name, Level: levelOK, Message: checked}
	var errs []string
	for _, f := range findings {
		if f.Level == levelError {
			errs = append(errs, f.Path+": "+f.Message)
		}
		if f.Level == levelWarning {
			d.Level = levelWarning
		}
	}
	if len(errs) > 0 {
		d.Level = levelError
		d.Details = errs[:min(len(errs), maxDetails)]
	}
	if d.Level != levelOK {
		d.Message += fmt.Sprintf("; muster %s check lists %s", name, text.Count(len(findings), "problem"))
	}
	return d
}

func checkGit(ctx context.Context) diagnosis {
	if err := gitstore.Check(ctx); err != nil {
		return diagnosis{Name: "git", Level: levelWarning, Message: err.Error() + "; workers will edit in place, one at a time"}
	}
	return diagnosis{Name: "git", Level: levelOK, Message: "new enough for parallel edits"}
}

func checkState(dir string) diagnosis {
	if err := tryWriting(dir); err != nil {
		return diagnosis{Name: "state", Level: levelError, Message: fmt.Sprintf("%v; set XDG_STATE_HOME to a folder that you can write", err)}
	}
	return diagnosis{Name: "state", Level: levelOK, Message: dir}
}

func tryWriting(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, "probe-")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}

// checkHooks warns of a tool or type that a hook names and no agent has, since a misspelt guard lets everything through.
func checkHooks(hooks configs.Hooks, project *app.Project) []diagnosis {
	all := slices.Concat(hooks.BeforeTool, hooks.AfterTool, hooks.AfterAgent, hooks.AfterRun)
	if len(all) == 0 {
		return nil
	}
	tools := []string{"read", "write", "edit", "glob", "grep", "bash", "apply_patch", "web_fetch", "todo", "task", "ask", "skill"}
	types := agentTypeNames(project)
	d := diagnosis{Name: "hooks", Level: levelOK, Message: text.Count(len(all), "hook")}
	for _, hook := range all {
		d.Details = append(d.Details, unknownNames(hook, "tool", hook.Tools, tools)...)
		d.Details = append(d.Details, unknownNames(hook, "agent type", hook.Agents, types)...)
	}
	if len(d.Details) > 0 {
		d.Level = levelWarning
	}
	return []diagnosis{d}
}

// unknownNames returns a line for each of a hook's names that is not known. It skips globs and MCP tools.
func unknownNames(hook configs.Hook, kind string, names, known []string) []string {
	var lines []string
	for _, name := range names {
		isGlob := strings.ContainsAny(name, `*?[{\`)
		isKnown := slices.ContainsFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
		if isGlob || isKnown || toolname.IsMCP(strings.ToLower(name)) {
			continue
		}
		lines = append(lines, fmt.Sprintf("`%s` names the unknown %s %q; %s", text.OneLine(hook.Command), kind, name, text.Choices(name, known)))
	}
	return lines
}

// checkServers counts a server that fails as an error only if a type would go without it.
func checkServers(ctx context.Context, project *app.Project, start bool) []diagnosis {
	var report []diagnosis
	for _, s := range project.CheckServers(ctx, start) {
		d := diagnosis{Name: "mcp", Level: levelOK, Message: s.Name + " was not started", Details: s.Warnings}
		if s.Started {
			d.Message = s.Name + " offers " + text.Count(len(s.Tools), "tool")
		}
		if len(s.Types) > 0 {
			d.Message += "; granted to " + text.List(s.Types)
		}
		if len(s.Warnings) > 0 {
			d.Level = levelWarning
		}
		if len(s.Tools) > 0 {
			d.Details = append(d.Details, strings.Join(s.Tools, ", "))
		}
		if s.Problem != "" {
			lines := strings.Split(s.Problem, "\n")
			d.Message = lines[0]
			d.Details = slices.Concat(lines[1:], s.Warnings)
			if len(s.Types) > 0 {
				d.Level = levelError
			}
		}
		report = append(report, d)
	}
	return report
}

func checkModels(ctx context.Context, project *app.Project) []diagnosis {
	var report []diagnosis
	for _, m := range project.CheckModels(ctx) {
		if m.Problem == "" {
			report = append(report, diagnosis{Name: "model", Level: levelOK, Message: m.Name + " calls tools; " + describeModel(m.Facts)})
			continue
		}
		problem := m.Problem
		if m.Name != "" {
			problem = m.Name + ": " + problem
		}
		lines := strings.Split(problem, "\n")
		d := diagnosis{Name: "model", Level: levelError, Message: lines[0], Details: lines[1:]}
		if m.Untried {
			d.Level = levelWarning
		}
		report = append(report, d)
	}
	return report
}

func describeModel(m workers.Facts) string {
	window := "window unknown"
	if m.Window > 0 {
		window = fmt.Sprintf("a window of %d tokens", m.Window)
	}
	price := "price unknown"
	if m.Price != nil {
		price = fmt.Sprintf("$%g in and $%g out a million", m.Price.Input, m.Price.Output)
	}
	return window + ", " + price
}
