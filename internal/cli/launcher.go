package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// A Launcher starts or resumes a run as its flags say, shows the progress, and prints the result.
// Each command that does so has its own, and only needs to set Invocation.
type Launcher struct {
	*Invocation
	Flags RunFlags

	// resumed is set by [Launcher.PrepareResume].
	resumed *resumedRun
	// screen is set if the run has a live view.
	screen *tui.Screen
	// planShown says that the user has seen the plan that the run ends with.
	planShown bool
}

// Work carries out a run. Cancelling ctx interrupts it.
type Work func(ctx context.Context) orchestrator.Result

// opener is [app.New], or reopens a run.
type opener func(app.Options) (*app.Session, error)

func reopener(runID string) opener {
	return func(opts app.Options) (*app.Session, error) { return app.Reopen(opts, runID) }
}

// Watch gives prepare the options that the flags and settings make, shows the progress of the
// work that it returns, and passes the result to finish. An error means that no work was started.
func (l *Launcher) Watch(cmd *cobra.Command, prepare func(app.Options) (Work, error), finish func(context.Context, orchestrator.Result)) error {
	config, err := l.configure(cmd)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("max-failures") && l.Flags.control.MaxFailures == 0 {
		l.Flags.control.MaxFailures = -1 // 0 would keep the limit that the batch began with
	}
	v, start := l.newView()
	work, err := prepare(l.options(config, v))
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	if l.screen != nil {
		var done func()
		ctx, done = l.screen.Work(ctx, "Starting")
		defer done()
	}
	result := showWhile(ctx, start, work)
	finish(ctx, result)
	return nil
}

// showWhile keeps a view open for as long as work runs. A panic closes it too, which restores the terminal.
func showWhile(ctx context.Context, start viewStarter, work Work) orchestrator.Result {
	stop := start()
	defer stop()
	return work(ctx)
}

// runSession opens a session on this machine, has work use it, and prints the result.
func (l *Launcher) runSession(cmd *cobra.Command, open opener, work func(context.Context, *app.Session) orchestrator.Result) error {
	prepare := func(opts app.Options) (Work, error) {
		session, err := open(opts)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context) orchestrator.Result {
			result := work(ctx, session)
			result = l.reviewPlan(ctx, session, result)
			err := session.Close()
			if err != nil && result.Status != orchestrator.StatusInterrupted {
				opts.Log.Warn().Msg(err.Error())
			}
			return result
		}, nil
	}
	finish := func(ctx context.Context, result orchestrator.Result) {
		l.Finish(ctx, result, Advise(programName, result))
	}
	return l.Watch(cmd, prepare, finish)
}

// configure returns the settings with the flags laid over them. It may ask the user to trust the project.
func (l *Launcher) configure(cmd *cobra.Command) (*configs.Config, error) {
	sources := l.sources()
	if l.resumed != nil {
		sources.Trusted = l.resumed.settings.Trusted
	}
	config, err := loadAskingForTrust(cmd.Context(), l.Invocation, sources)
	if err != nil {
		return nil, err
	}
	return config, l.Flags.apply(cmd, config)
}

// options returns those of a run that v shows.
func (l *Launcher) options(config *configs.Config, v view) app.Options {
	log := l.Logger(v)
	progress := l.Stderr
	if l.screen != nil {
		progress = v
	}
	observe := func(e orchestrator.Event) {
		v.Observe(e)
		if e.Seq == 0 { // it is not in the journal
			return
		}
		log.Debug().Int("seq", e.Seq).Str("agent", e.Agent).Msg(string(e.Type))
		if l.output.value == outputJSONL {
			l.PrintJSON(e)
		}
	}
	return app.Options{
		Dir:      l.Dir,
		Config:   config,
		Env:      l.Env,
		Agent:    l.Flags.agent,
		Skills:   l.Flags.preloads(),
		Branch:   l.Flags.target.Branch,
		Patch:    l.Flags.target.Patch,
		ReadOnly: l.Flags.readOnly,
		Plan:     l.Flags.plan,
		Yes:      l.Flags.yes,
		Batch:    l.Flags.control,
		Approve:  l.approver(v),
		Progress: progress,
		Log:      log,
		Observe:  observe,
	}
}

// approver returns the function that decides on commands, or nil if there is nobody to ask.
func (l *Launcher) approver(v view) func(context.Context, app.Approval) bool {
	if !l.interactive() {
		return nil
	}
	l.asker.screen = l.screen
	return func(ctx context.Context, request app.Approval) bool {
		if progress, ok := v.(*ui.Progress); ok {
			resume := progress.Pause()
			defer resume()
		}
		return l.asker.approve(ctx, request)
	}
}

// reviewPlan has the user approve or revise a plan for as long as the run ends with one.
func (l *Launcher) reviewPlan(ctx context.Context, session *app.Session, result orchestrator.Result) orchestrator.Result {
	for result.Status == orchestrator.StatusPlanned && l.interactive() && !l.WantsJSON() {
		var answer tui.Answer
		if l.screen != nil {
			l.screen.Result(result)
			answer = l.screen.Ask(ctx, planQuestion())
		} else {
			ui.PrintResult(l.Stderr, result)
			answer = l.asker.askPlan(ctx)
		}
		declined := answer.Choice != "yes" && answer.Text == ""
		if declined {
			l.planShown = true
			break
		}
		result = session.Resume(ctx, answer.Text)
	}
	return result
}
