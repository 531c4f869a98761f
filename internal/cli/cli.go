// Package cli is the muster command: flags in, results and an exit code out.
//
// Each command is a type that holds its own flags, in a file of the same name. All of them share
// an [Invocation], and those that start or resume a run do so through a [Launcher].
// The exported names are what the muster-cluster command needs as well.
package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// programName is how messages refer to this command.
const programName = "muster"

// Main runs the muster command and returns its exit code. Cancelling ctx interrupts it.
func Main(ctx context.Context, p Process) int {
	inv := NewInvocation(p)
	root := newRootCommand(inv)
	err := inv.Execute(ctx, root)
	if err != nil && namesUnknownCommand(root, p.Args) {
		err = fmt.Errorf("%s\nTo give a task, use muster run \"TASK\". muster --help lists all commands", strings.TrimSpace(err.Error()))
	}
	return inv.Exit(ctx, err)
}

func namesUnknownCommand(root *cobra.Command, args []string) bool {
	_, _, err := root.Find(args)
	return err != nil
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
	root.AddCommand(
		newRunCommand(inv),
		newLocalBatchCommand(inv),
		newResumeCommand(inv),
		newRunsCommand(inv),
		newShowCommand(inv),
		newDiffCommand(inv),
		newApplyCommand(inv),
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
		newEvalCommand(inv),
	)
	return root
}
