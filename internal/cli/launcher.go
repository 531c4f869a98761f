package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// A Launcher starts or resumes a run as its flags say, shows the progress, and prints the result.
// Each command that does so has its own, and only needs to set Invocation.
type Launcher struct {
	*Invocation
	Flags RunFlags

	// resumed is set by [Launcher.PrepareResume]. It has no ID for a new run.
	resumed resumedRun
	// terms are set for a run in a clone of a campaign.
	terms *campaignTerms
	// view is set by [Launcher.Prepare].
	view view
	// mayPublish says that the run may be a batch with parts, which then needs the prepared options.
	// lastEvent is set by [Launcher.holdsBack].
	mayPublish bool
	prepared   app.Options
	lastEvent  *orchestrator.Event
	// screen is set if the run has a live view.
	screen *tui.Screen
	// planShown says that the user has seen the plan that the run ends with.
	planShown bool
	// planInterrupted says that the question about that plan was interrupted.
	planInterrupted bool
}

// openSession returns a session for the run with that id, or for "" one for a new run.
func openSession(opts app.Options, runID string) (*app.Session, error) {
	if runID == "" {
		return app.New(opts)
	}
	return app.Reopen(opts, runID)
}

// Prepare chooses how the run is shown, and returns the options that the flags and settings make.
func (l *Launcher) Prepare(cmd *cobra.Command) (app.Options, error) {
	config, err := l.configure(cmd)
	if err != nil {
		return app.Options{}, err
	}
	if err := l.joinCampaign(config); err != nil {
		return app.Options{}, err
	}
	if cmd.Flags().Changed("max-failures") && l.Flags.control.MaxFailures == 0 {
		l.Flags.control.MaxFailures = -1 // 0 would keep the limit that the batch began with
	}
	switch {
	case l.canDraw():
		l.screen = tui.New(l.screenOptions())
		if l.resumed.ID != "" {
			_ = journal.Read(l.resumed.Dir, l.screen.Recall) // the resume reports any damage
		}
		l.view = l.screen
	case l.reports != nil:
		l.view = ui.NewBatch(l.Stderr)
	default:
		l.view = ui.NewProgress(l.Stderr)
	}
	opts := l.options(config, l.view)
	err = l.preparePublication(cmd, &opts)
	return opts, err
}

// Watch follows [Launcher.Prepare]. It keeps the view open while work runs, and while a batch is then published.
// A panic closes it too, which restores the terminal.
func (l *Launcher) Watch(ctx context.Context, work func(context.Context) orchestrator.Result) orchestrator.Result {
	switch v := l.view.(type) {
	case *tui.Screen:
		var done func()
		ctx, done = v.Work(ctx, "Starting")
		defer done()
		stop := l.startScreen()
		defer stop()
	case *ui.Batch:
		defer v.Close()
	}
	result := l.publish(ctx, work(ctx))
	if l.screen == nil && isTerminal(l.Stderr) && ctx.Err() == nil { // a screen gives its own signal
		fmt.Fprint(l.Stderr, tui.Bell)
	}
	return result
}

// runSession opens a session on this machine, has work use it, and prints the result.
func (l *Launcher) runSession(cmd *cobra.Command, work func(context.Context, *app.Session) orchestrator.Result) error {
	opts, err := l.Prepare(cmd)
	if err != nil {
		return err
	}
	opts.AtOnce = true
	session, err := openSession(opts, l.resumed.ID)
	if err != nil {
		return err
	}
	if l.screen != nil {
		l.screen.Connect(func() tui.Run { return session })
	}
	result := l.Watch(cmd.Context(), func(ctx context.Context) orchestrator.Result {
		result := l.reviewPlan(ctx, session, work(ctx, session))
		if err := session.Close(); err != nil && result.Status != orchestrator.StatusInterrupted {
			opts.Log.Warn().Msg(err.Error())
		}
		return result
	})
	l.Finish(cmd.Context(), result, Advise(programName, result))
	return nil
}

// configure returns the settings with the flags laid over them. It may ask the user to trust the project.
func (l *Launcher) configure(cmd *cobra.Command) (*configs.Config, error) {
	sources := l.sources()
	sources.Trusted = l.resumed.settings.Trusted
	config, err := loadAskingForTrust(cmd.Context(), l.Invocation, sources)
	if err != nil {
		return nil, err
	}
	return config, l.Flags.apply(cmd, config)
}

// options returns those of a run that v shows.
func (l *Launcher) options(config *configs.Config, v view) app.Options {
	log := l.Logger(v)
	opts := l.Flags.options(l.Invocation, config)
	opts.Budget = l.terms.sharedBudget()
	opts.Log = log
	opts.Progress = l.Stderr
	if l.screen != nil {
		opts.Progress = v
	}
	opts.Observe = func(e orchestrator.Event) {
		v.Observe(e)
		if e.Seq == 0 { // it is not in the journal
			return
		}
		log.Debug().Int("seq", e.Seq).Str("agent", e.Agent).Msg(string(e.Type))
		if l.output.value == outputJSONL && !l.holdsBack(e) {
			l.PrintJSON(e)
		}
	}
	if l.interactive() {
		l.addQuestions(&opts, v)
	}
	return opts
}

// addQuestions lets a run ask the user, who is there.
func (l *Launcher) addQuestions(opts *app.Options, v view) {
	if l.screen != nil {
		l.asker.ask = l.screen.Ask
	}
	q := newQuestioner(l, v)
	opts.Approve = func(ctx context.Context, request app.Approval) bool {
		return q.approval(func() bool { return l.asker.approve(ctx, request) })
	}
	inChat := l.screen != nil && l.screen.IsChat()
	if inChat || !l.Flags.yes {
		opts.Ask = q.askForAgent
	}
	if l.Flags.yes { // the user does not want to be asked
		return
	}
	opts.AllowWeakening = func(ctx context.Context, what, diff string) bool {
		return q.approval(func() bool { return l.asker.allowWeakening(ctx, what, diff) })
	}
}

// reviewPlan has the user approve or revise a plan for as long as the run ends with one.
func (l *Launcher) reviewPlan(ctx context.Context, session *app.Session, result orchestrator.Result) orchestrator.Result {
	for result.Status == orchestrator.StatusPlanned && l.interactive() && !l.WantsJSON() {
		if l.screen != nil {
			l.screen.Result(result)
		} else {
			ui.PrintResult(l.Stderr, result)
		}
		answer := l.asker.choose(ctx, planQuestion(), "Carry out this plan? [y]es, [N]o, or say what to change: ")
		declined := answer.Choice != "yes" && answer.Text == ""
		if declined {
			l.planShown = true
			l.planInterrupted = ctx.Err() != nil
			break
		}
		result = session.Resume(ctx, answer.Text)
	}
	return result
}

// view shows a run's events, and the log among them.
type view interface {
	io.Writer
	Observe(orchestrator.Event)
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
