package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/protocol/acpserver"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
)

func newACPCommand(inv *Invocation) *cobra.Command {
	var flags RunFlags
	cmd := &cobra.Command{
		Use:   "acp",
		Short: "Serve the chat to an editor, over the Agent Client Protocol",
		Long: `Be an agent of the Agent Client Protocol on standard input and output, for an editor such as Zed
or a JetBrains IDE, which starts this command.

Each of the editor's conversations is a chat in the folder that the editor names. The flags hold for all of them.`,
		Example: `  muster acp
  muster acp --plan --verify 'go test ./...' --max-cost 5`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags.addForTask(inv, cmd)
	flags.AddTarget(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Standard output carries the protocol, so neither a failure's result nor a stray print may go there.
		protocolOut := inv.checkedStdout.Writer
		inv.Stdout = io.Discard
		if protocolOut == io.Writer(os.Stdout) {
			os.Stdout = os.Stderr
		}
		if err := flags.check(cmd); err != nil {
			return err
		}
		if isTerminal(inv.Stdin) {
			inv.Note("waiting for an editor on standard input; the editor starts this command, and Ctrl-C ends it")
		}
		go sandbox.Probe() // it is ready by the time of the first session
		service := editorService{inv: inv, cmd: cmd, flags: flags}
		if err := acpserver.Serve(cmd.Context(), service, version(inv.Version), inv.Stdin, protocolOut); err != nil {
			return Failed(err)
		}
		if signal, ok := endingSignal(cmd.Context()); ok {
			inv.exitCode = signal.exitCode()
		}
		return nil
	}
	return cmd
}

// editorService implements [acpserver.Service]. A session's id is that of its run, which begins with the first message.
type editorService struct {
	inv   *Invocation
	cmd   *cobra.Command
	flags RunFlags
}

func (editorService) NewID() string { return runs.NewID() }

func (s editorService) Open(ctx context.Context, editor *acpserver.Session, setup acpserver.Setup) (acpserver.Chat, error) {
	// Each chat has its own folder, flags and approvals, and none reads the protocol's input.
	inv := *s.inv
	inv.Dir = setup.Dir
	inv.Stdin = strings.NewReader("")
	inv.asker = newAsker(inv.Stdin, inv.Stderr)
	c := newEditorChat(&Launcher{Invocation: &inv, Flags: s.flags}, s.cmd, editor)
	if err := c.start(ctx, setup); err != nil {
		return nil, err
	}
	return c, nil
}

func (s editorService) List(dir string) (chats []acpserver.Listed) {
	for _, run := range s.inv.State().List() {
		if run.Project == "" || dir != "" && !run.In(dir) {
			continue
		}
		settings, _ := run.Settings() // a run without them cannot be loaded
		info, err := os.Stat(filepath.Join(run.Dir, runs.JournalFile))
		if err != nil || !settings.Chat {
			continue
		}
		title := text.Clip(text.OneLine(text.Printable(run.Task)), maxListDescription)
		chats = append(chats, acpserver.Listed{ID: run.ID, Dir: run.Project, Title: title, Updated: info.ModTime()})
	}
	return chats
}
