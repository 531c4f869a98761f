// Package cli is the muster command: flags in, results and an exit code out.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// Process is the command's surroundings.
type Process struct {
	// Args do not include the program's name.
	Args           []string
	Env            configs.Env
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Version is the release, or "" to take it from the build.
	Version string
	// Cluster, if set, connects to a cluster's engine, and makes the command muster-cluster.
	Cluster func(context.Context, configs.Env, zerolog.Logger) (cluster.Engine, error)
}

// program is one invocation, with the flags that all commands share.
type program struct {
	Process
	dir, configFile  string
	output, logLevel choice
	trusted          bool
	trustedBefore    []string // by the run that is resumed
	exit             int
	asker            *asker
	reports          *reports // set for a batch
	choices          cluster.Choices
	resumed          *runs.Run
	screen           *tui.Screen // set for a live view
	planShown        bool        // the user has seen the plan that the run ends with
}

// failed marks an error that is not the user's slip.
type failed struct{ error }

// Main runs the command and returns its exit code. Cancelling ctx interrupts it.
func Main(ctx context.Context, p Process) int {
	stdout := &checked{Writer: p.Stdout}
	if !isTerminal(p.Stdout) {
		p.Stdout = stdout
	}
	a := &program{
		Process:  p,
		output:   choice{value: "text", accepted: []string{"text", "json", "jsonl"}},
		logLevel: choice{value: "warn", accepted: []string{"debug", "info", "warn", "error", "disabled"}},
	}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, p.Args...))
	root.SetIn(p.Stdin)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		a.findOutputFlag()
		if _, _, unknown := root.Find(p.Args); unknown != nil && a.Cluster == nil {
			err = fmt.Errorf("%s\nTo give a task, use muster run \"TASK\". muster --help lists all commands", strings.TrimSpace(err.Error()))
		}
		status := orchestrator.StatusInvalid
		if _, ok := errors.AsType[failed](err); ok {
			status = orchestrator.StatusFailed
		}
		if ctx.Err() != nil {
			status = orchestrator.StatusInterrupted
		}
		a.finish(ctx, new(orchestrator.State).Summarize(status, strings.TrimSpace(err.Error())))
	}
	if err := stdout.err.Load(); err != nil {
		a.note(fmt.Sprintf("the output is not whole: %v. Make room, or send it elsewhere", *err))
		if a.exit == exitDone || a.exit == exitInvalid {
			return exitFailed
		}
	}
	return a.exit
}

func (a *program) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "muster",
		Short: "A planner and parallel workers for large coding tasks",
		Long: `muster gives a coding task to a planner, which splits it among workers with clean
contexts and restricted tools. A change counts only when it is measured and verified.

Without a command, it opens a chat on the terminal.`,
		Example: `  muster
  muster run --model local "Where is the retry policy set?"
  muster run --verify 'go test ./...' "Add a --json flag to the list command"`,
		Version:       version(a.Version),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "dir", "C", ".", "the project's `folder`")
	flags.StringVar(&a.configFile, "config", "", "a configuration `file`, laid over the user's and the project's")
	flags.BoolVar(&a.trusted, "trust", false, "take all of the project's settings this once, as after muster trust")
	a.output.register(root, "output", "the form of the result")
	a.logLevel.register(root, "log-level", "what to log on standard error")
	_ = root.MarkPersistentFlagDirname("dir")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml")
	root.SetFlagErrorFunc(explainFlagError)
	if a.Cluster != nil {
		return a.asCluster(root)
	}
	a.addChat(root)
	root.AddCommand(a.runCommand(), a.batchCommand(), a.resumeCommand(), a.runsCommand(), a.showCommand(), a.diffCommand(), a.applyCommand(), a.undoCommand(), a.cleanCommand())
	root.AddCommand(a.agentsCommand(), a.skillsCommand(), a.configCommand(), a.initCommand(), a.trustCommand(), a.doctorCommand(), a.modelsCommand(), a.mcpCommand(), a.evalCommand())
	return root
}

// findOutputFlag honours --output even if parsing stopped before it.
func (a *program) findOutputFlag() {
	for i, arg := range a.Args {
		if arg == "--output" && i+1 < len(a.Args) {
			arg += "=" + a.Args[i+1]
		}
		if value, ok := strings.CutPrefix(arg, "--output="); ok {
			_ = a.output.Set(value) // a bad value leaves the default
		}
	}
}

func (a *program) sources() configs.Sources {
	return configs.Sources{Dir: a.dir, File: a.configFile, Env: a.Env, Trust: a.trusted, Trusted: a.trustedBefore}
}

func (a *program) loadConfig() (*configs.Config, error) { return configs.Load(a.sources()) }

func (a *program) logger(out io.Writer) zerolog.Logger {
	level, _ := zerolog.ParseLevel(a.logLevel.value) // one of the accepted ones
	console := zerolog.ConsoleWriter{Out: out, NoColor: true, PartsExclude: []string{zerolog.TimestampFieldName}}
	return zerolog.New(console).Level(level)
}

func version(release string) string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// choice is a flag with a fixed set of values.
type choice struct {
	value    string
	accepted []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "name" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.accepted, value) {
		return fmt.Errorf("%s", text.Choices(value, c.accepted))
	}
	c.value = value
	return nil
}

func (c *choice) register(cmd *cobra.Command, name, usage string) {
	cmd.PersistentFlags().Var(c, name, usage+": "+strings.Join(c.accepted, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.accepted, cobra.ShellCompDirectiveNoFileComp))
}
