package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// isShellCommand reports whether typed is !COMMAND. A Markdown image is not.
func isShellCommand(typed string) bool {
	return strings.HasPrefix(typed, "!") && !strings.HasPrefix(typed, "![")
}

// shell runs !COMMAND, whose output the agents get with the next message, or !!COMMAND, whose output they do not.
func (c *chat) shell(parent context.Context, typed string, duringTurn bool) error {
	line, private := strings.CutPrefix(typed[1:], "!")
	line = strings.TrimSpace(line)
	switch {
	case line == "":
		return errors.New("put a command after the !, such as !git status")
	case duringTurn:
		return errors.New("!COMMAND cannot run during a turn; wait for its end, or press Esc")
	}
	ctx, done := c.display.Work(parent, "Running")
	defer done()
	result, err := c.session.Load().Shell(ctx, line, c.display)
	fmt.Fprintln(c.display) // the screen holds back a last line that has no end
	switch {
	case ctx.Err() != nil:
		c.display.Note("Interrupted.")
	case err != nil:
		return err
	case private:
		c.display.Note("Exit code %d.", result.ExitCode)
	case result.Note == "":
		c.display.Note("Exit code %d. The command names a private file, so the agents do not get its output.", result.ExitCode)
	default:
		c.shellNotes = append(c.shellNotes, result.Note)
		c.display.Note("Exit code %d. The agents get this output with your next message.", result.ExitCode)
	}
	return nil
}

// withShellNotes returns message with the output of the commands that the user has run since the last one.
func (c *chat) withShellNotes(message string) string {
	if message == "" { // it continues or approves, which any text would change
		return ""
	}
	return strings.Join(append([]string{message}, c.shellNotes...), "\n\n")
}
