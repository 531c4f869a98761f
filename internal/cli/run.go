package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/orchestrator"
)

func newRunCommand(inv *Invocation) *cobra.Command {
	l := &Launcher{Invocation: inv}
	var file string
	cmd := &cobra.Command{
		Use:   "run TASK",
		Short: "Carry out one task",
		Long: `Carry out one task. Progress goes to standard error, and the result to standard output.

Exit codes: 0 done or planned, 1 incomplete, 2 bad usage or configuration, 3 a limit was reached,
4 the model or the machine failed, 130 interrupted. muster resume continues after the last three.`,
		Example: `  muster run "Which packages read the environment?"
  muster run --verify 'make test' "Rename Store.Put to Store.Save"
  git diff | muster run "Review this"
  muster run --agent code --file task.md
  muster run --base-url http://localhost:11434/v1 --model qwen3:8b --output json - < task.md`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().StringVar(&file, "file", "", "read the task from a `file`; - is standard input")
	l.Flags.addForTask(inv, cmd)
	l.Flags.AddTarget(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		go sandbox.Probe() // it takes as long as loading the settings, so the two overlap
		var piped *pipedInput
		task, err := unlessInterrupted(cmd.Context(), func() (task string, err error) {
			task, piped, err = l.readTaskAndInput(args, file)
			return task, err
		})
		if err != nil {
			return err
		}
		return l.runSession(cmd, func(ctx context.Context, session *app.Session) orchestrator.Result {
			stop := piped.forward(ctx, session.Send, l.Logger(l.view))
			defer stop()
			return session.Run(ctx, task)
		})
	}
	return cmd
}

// readTask returns the text that the arguments or --file give. Either may be "-", for stdin.
func readTask(args []string, file string, stdin io.Reader) (task string, err error) {
	fromStdin := file == "-" || (len(args) == 1 && args[0] == "-")
	switch {
	case file != "" && len(args) > 0:
		return "", errors.New("give the task as an argument or with --file, not both")
	case fromStdin:
		task, err = textfile.ReadFrom("standard input", stdin)
	case file != "":
		task, err = textfile.ReadNamed(file)
	default:
		task = strings.Join(args, " ")
	}
	if err != nil {
		return "", fmt.Errorf("read the task: %w", err)
	}
	task = strings.TrimSpace(task)
	if task == "" {
		return "", errors.New(`there is no task; use muster run "TASK", --file FILE, or - for standard input`)
	}
	return task, nil
}
