package cli

import (
	"context"
	"io"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/state/runs"
)

// Process is what the command gets from the operating system.
type Process struct {
	// Args do not include the program's name.
	Args           []string
	Env            configs.Env
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Version is the release, or "" to take it from the build.
	Version string
}

// The values of --output.
const (
	outputText  = "text"
	outputJSON  = "json"
	outputJSONL = "jsonl"
)

// An Invocation is what all commands share: the streams, the environment, the global flags and the exit code.
// A command gives its result to both [Invocation.PrintJSON] and [Invocation.PrintText], and --output decides which prints.
type Invocation struct {
	Process

	// These are the global flags.
	Dir        string
	ConfigFile string
	Trust      bool
	output     choice
	logLevel   choice

	exitCode int
	// checkedStdout knows whether any output was lost.
	checkedStdout *checkedWriter
	// asker is the one reader of the user's answers.
	asker *asker
	// reports is set while the command works on a batch, which writes them however it ends.
	reports *reports
	// claims end what the command has claimed. Exit calls them.
	claims []func()
}

// NewInvocation returns the state for one call of a program. Build the commands on it,
// then call [Invocation.Execute] and [Invocation.Exit].
func NewInvocation(p Process) *Invocation {
	inv := &Invocation{
		Process:       p,
		output:        choice{value: outputText, accepted: []string{outputText, outputJSON, outputJSONL}},
		logLevel:      choice{value: "warn", accepted: []string{"debug", "info", "warn", "error", "disabled"}},
		checkedStdout: &checkedWriter{Writer: p.Stdout},
		asker:         newAsker(p.Stdin, p.Stderr),
	}
	if !isTerminal(p.Stdout) {
		inv.Stdout = inv.checkedStdout
	}
	inv.Stdout = report.Guard(inv.Stdout, p.Env.Get)
	inv.Stderr = report.Guard(inv.Stderr, p.Env.Get)
	return inv
}

// Execute adds the global flags to root, and runs the command that the arguments name. It does not print the error.
func (inv *Invocation) Execute(ctx context.Context, root *cobra.Command) error {
	flags := root.PersistentFlags()
	flags.StringVarP(&inv.Dir, "dir", "C", ".", "the project's `folder`")
	flags.StringVar(&inv.ConfigFile, "config", "", "a configuration `file`, laid over the user's and the project's")
	flags.BoolVar(&inv.Trust, "trust", false, "take all of the project's settings this once, as after muster trust")
	inv.output.register(root, "output", "the form of the result")
	inv.logLevel.register(root, "log-level", "what to log on standard error")
	_ = root.MarkPersistentFlagDirname("dir")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml")

	root.Version = version(inv.Version)
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetFlagErrorFunc(explainFlagError)
	root.SetArgs(append([]string{}, inv.Args...)) // cobra takes nil to mean os.Args
	root.SetIn(inv.Stdin)
	root.SetOut(inv.Stdout)
	root.SetErr(inv.Stderr)

	err := root.ExecuteContext(ctx)
	if err != nil {
		inv.findOutputFlag()
	}
	return err
}

// findOutputFlag honours --output even if parsing stopped before it.
func (inv *Invocation) findOutputFlag() {
	for i, arg := range inv.Args {
		if arg == "--output" && i+1 < len(inv.Args) {
			arg += "=" + inv.Args[i+1]
		}
		if value, ok := strings.CutPrefix(arg, "--output="); ok {
			_ = inv.output.Set(value) // a bad value leaves the default
		}
	}
}

// Logger returns a logger that writes to out at the level of --log-level.
func (inv *Invocation) Logger(out io.Writer) zerolog.Logger {
	level, _ := zerolog.ParseLevel(inv.logLevel.value) // the flag accepts only valid levels
	console := zerolog.ConsoleWriter{Out: out, NoColor: true, PartsExclude: []string{zerolog.TimestampFieldName}}
	return zerolog.New(console).Level(level)
}

// State returns the folder that holds the runs of all projects.
func (inv *Invocation) State() runs.State {
	return runs.State(inv.Env.StateDir())
}

// projectDir returns the absolute path of --dir. If the current folder is gone, it returns --dir as it is.
func (inv *Invocation) projectDir() string {
	dir, err := filepath.Abs(inv.Dir)
	if err != nil {
		return inv.Dir
	}
	return dir
}

// Runs returns this project's runs, newest first.
func (inv *Invocation) Runs() []runs.Run {
	dir := inv.projectDir()
	return slices.DeleteFunc(inv.State().List(), func(run runs.Run) bool { return !run.In(dir) })
}

// FindRun returns the run with that id, or for "" this project's latest.
func (inv *Invocation) FindRun(id string) (runs.Run, error) {
	return inv.State().Find(inv.projectDir(), id)
}

func (inv *Invocation) sources() configs.Sources {
	return configs.Sources{Dir: inv.Dir, File: inv.ConfigFile, Env: inv.Env, Trust: inv.Trust}
}

func (inv *Invocation) loadConfig() (*configs.Config, error) {
	return configs.Load(inv.sources())
}

func (inv *Invocation) openProject() (*app.Project, error) {
	config, err := inv.loadConfig()
	if err != nil {
		return nil, err
	}
	return app.Open(app.Options{Dir: inv.Dir, Config: config, Env: inv.Env, Progress: inv.Stderr})
}

// withProject returns the RunE of a command that describes the project.
func (inv *Invocation) withProject(run func(context.Context, *app.Project, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		project, err := inv.openProject()
		if err != nil {
			return err
		}
		return run(cmd.Context(), project, args)
	}
}

// interactive reports whether there is somebody to ask. A batch never asks.
func (inv *Invocation) interactive() bool {
	return inv.reports == nil && isTerminal(inv.Stdin) && isTerminal(inv.Stderr)
}

func version(release string) string {
	if release != "" {
		return release
	}
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "devel"
	}
	return info.Main.Version
}
