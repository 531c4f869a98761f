package cli

import (
	"io"
	"os"
	"syscall"
	"time"

	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// view shows a run's events, and the log among them.
type view interface {
	io.Writer
	Observe(orchestrator.Event)
}

// viewStarter starts a view. Call it before the run, and what it returns after the run.
type viewStarter func() (stop func())

// newView chooses how a run is shown: live on a terminal, or else as lines.
func (l *Launcher) newView() (view, viewStarter) {
	switch {
	case l.canDraw():
		l.screen = tui.New(l.screenOptions())
		if l.resumed != nil {
			_ = journal.Read(l.resumed.Dir, l.screen.Recall) // the resume reports any damage
		}
		return l.screen, l.startScreen
	case l.reports != nil:
		lines := ui.NewBatch(l.Stderr)
		return lines, func() func() { return lines.Close }
	default:
		return ui.NewProgress(l.Stderr), func() func() { return func() {} }
	}
}

// canDraw reports whether standard error takes a live view.
func (l *Launcher) canDraw() bool {
	out, ok := l.Stderr.(*os.File)
	return ok && !l.WantsJSON() && tui.Usable(out, l.Env.Get("TERM"))
}

// screenOptions may only be called if [Launcher.canDraw] is true.
func (l *Launcher) screenOptions() tui.Options {
	opts := tui.Options{
		Out:   l.Stderr.(*os.File),
		Env:   l.Env.List(),
		Abort: func() { l.abort(syscall.SIGINT) },
	}
	if isTerminal(l.Stdin) {
		opts.In = l.Stdin.(*os.File)
	}
	return opts
}

// startScreen takes over the terminal until stop is called. stop may be called more than once.
func (l *Launcher) startScreen() (stop func()) {
	l.screen.Start()
	stopWatchingSignals := onFatalSignal(time.Now, l.abort)
	return func() {
		l.screen.Close()
		stopWatchingSignals()
	}
}

// abort ends the process at once, as the signal would have, but with the terminal restored.
func (l *Launcher) abort(s syscall.Signal) {
	l.screen.Kill()
	die(s)
}
