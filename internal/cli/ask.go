package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// questioner puts a run's approvals and questions to the user. It is safe for concurrent use.
type questioner struct {
	*Launcher
	// progress is set if the run is shown in plain lines.
	progress *ui.Progress
	// turn is held by whoever uses the asker. Unlike a mutex, it passes to those who wait in their order.
	turn chan struct{}
	// approvalWaits takes a value only while an agent's question is open in plain lines.
	approvalWaits chan struct{}
}

func newQuestioner(l *Launcher, v view) *questioner {
	progress, _ := v.(*ui.Progress)
	return &questioner{Launcher: l, progress: progress, turn: make(chan struct{}, 1), approvalWaits: make(chan struct{})}
}

// approval runs ask when it is its turn.
func (q *questioner) approval(ask func() bool) bool {
	select {
	case q.turn <- struct{}{}:
	case q.approvalWaits <- struct{}{}:
		q.turn <- struct{}{}
	}
	release := q.holdTerminal()
	defer release()
	return ask()
}

// holdTerminal pauses any plain lines for the holder of the turn. release also ends the turn.
func (q *questioner) holdTerminal() (release func()) {
	resume := func() {}
	if q.progress != nil {
		resume = q.progress.Pause()
	}
	return func() {
		resume()
		<-q.turn
	}
}

// askForAgent is [app.Options.Ask]. It returns "" if the user leaves the question to the agent.
func (q *questioner) askForAgent(ctx context.Context, asked orchestrator.Question) string {
	question := tui.AgentQuestion(asked)
	if q.screen != nil { // it shows approvals first by itself
		return q.screen.Ask(ctx, question).Text
	}
	out, ok := q.Stderr.(*os.File)
	if !ok || !tui.Usable(out, "") { // a job in the background would be stopped for reading the terminal
		return ""
	}
	for {
		select {
		case q.turn <- struct{}{}:
		case <-ctx.Done():
			return ""
		}
		typed, putOff := q.askInLines(ctx, question)
		if !putOff {
			return question.Pick(typed)
		}
	}
}

// askInLines asks once, and ends the turn. An approval never takes over the line that is being typed,
// which could allow a command by accident. The user is told of it, and may put the question off.
func (q *questioner) askInLines(ctx context.Context, question tui.Question) (typed string, putOff bool) {
	release := q.holdTerminal()
	defer release()
	done := make(chan struct{})
	told := make(chan bool)
	heading := fmt.Sprintf("\n%s\n    %s\n%s\n", question.Heading, indent(question.Detail, "    "), question.Note)
	fmt.Fprint(q.Stderr, tui.Bell+text.Printable(heading))
	go func() {
		select {
		case <-q.approvalWaits:
			fmt.Fprint(q.Stderr, tui.Bell+"\nAn approval waits too. Answer, or press Enter alone to see it first: ")
			told <- true
		case <-done:
			told <- false
		}
	}()
	typed, _ = q.asker.read(ctx, "Your answer, or "+tui.Skip+": ")
	close(done)
	approvalWaits := <-told
	return typed, approvalWaits && typed == "" && ctx.Err() == nil
}
