// Package cli is the muster command: flags in, results and an exit code out.
//
// Each command keeps its own flags, in a file of the same name. All of them share
// an [Invocation], and those that start or resume a run do so through a [Launcher].
// The exported names are what the muster-cluster command needs as well.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/internal/text"
)

// programName is how messages refer to this command.
const programName = "muster"

// RunProcess calls command with this process's arguments, streams and signals, and exits with the code that it returns.
func RunProcess(version string, command func(context.Context, Process) int) {
	ctx, stop := withSignals(context.Background())
	code := command(ctx, Process{Args: os.Args[1:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Version: version})
	stop()
	os.Exit(code)
}

// Main runs the muster command and returns its exit code. Cancelling ctx interrupts it.
func Main(ctx context.Context, p Process) int {
	inv := NewInvocation(p)
	root := newRootCommand(inv)
	err := inv.Execute(ctx, root)
	if _, _, unknownCommand := root.Find(p.Args); err != nil && unknownCommand != nil {
		err = fmt.Errorf("%s\nTo give a task, use muster run \"TASK\". muster --help lists all commands", strings.TrimSpace(err.Error()))
	}
	return inv.Exit(ctx, err)
}

func newRootCommand(inv *Invocation) *cobra.Command {
	root := &cobra.Command{
		Use:   programName,
		Short: "A planner and parallel workers for large coding tasks",
		Long: `muster gives a coding task to a planner, which splits it among workers with clean
contexts and restricted tools. A change counts only when it is measured and verified.

Without a command, it opens a chat on the terminal.`,
		Example: `  muster
  muster run --model local "Where is the retry policy set?"
  muster run --verify 'go test ./...' "Add a --json flag to the list command"`,
	}
	addChat(inv, root)
	batchLauncher := &Launcher{Invocation: inv}
	root.AddCommand(
		newRunCommand(inv),
		NewBatchCommand(batchLauncher, localRunner{batchLauncher}),
		newCampaignCommand(inv),
		newResumeCommand(inv),
		newRunsCommand(inv),
		newShowCommand(inv),
		newSendCommand(inv),
		newStopCommand(inv),
		newDiffCommand(inv),
		newApplyCommand(inv),
		newCommitCommand(inv),
		newVerifyCommand(inv),
		newUndoCommand(inv),
		newCleanCommand(inv),
		newAgentsCommand(inv),
		newSkillsCommand(inv),
		newConfigCommand(inv),
		newInitCommand(inv),
		newTrustCommand(inv),
		newDoctorCommand(inv),
		newModelsCommand(inv),
		newMCPCommand(inv),
		newACPCommand(inv),
		newEvalCommand(inv),
	)
	return root
}

// newGroup returns a command that only holds others, and refuses a word that names none of them.
func newGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:   use,
		Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			var names []string
			for _, c := range commands {
				names = append(names, c.Name())
			}
			return fmt.Errorf("unknown command %q for %s; %s", args[0], cmd.CommandPath(), text.Choices(args[0], names))
		},
	}
	group.AddCommand(commands...)
	return group
}

// oneName accepts exactly one argument.
func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one name: %s", cmd.UseLine())
	}
	return nil
}

// optionalArg returns the argument of a command that takes one at most, or "".
func optionalArg(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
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
		return errors.New(text.Choices(value, c.accepted))
	}
	c.value = value
	return nil
}

func (c *choice) register(cmd *cobra.Command, name, usage string) {
	cmd.PersistentFlags().Var(c, name, usage+": "+strings.Join(c.accepted, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.accepted, cobra.ShellCompDirectiveNoFileComp))
}

// explainFlagError adds the accepted values to the flag library's errors.
func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		return fmt.Errorf("%w; %s", err, text.Choices("--"+unknown.GetSpecifiedName(), names))
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		acceptedByType := map[string]string{
			"float64":  "a number, such as 2.50",
			"int":      "a whole number",
			"duration": "a duration with a unit, such as 90s, 30m or 1h30m",
		}
		flag := invalid.GetFlag()
		if accepted, ok := acceptedByType[flag.Value.Type()]; ok {
			return fmt.Errorf("--%s must be %s, not %q", flag.Name, accepted, invalid.GetValue())
		}
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}
