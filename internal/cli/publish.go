package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/publish"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// AddPublish adds --split, --pr and the flags that go with them, apart from --remote, which a cluster has for its own use too.
func (f *RunFlags) AddPublish(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.publish.Split, "split", "", "make branches NAME/PART that each pass alone: by owners, by dir, or of `N` items")
	flags.BoolVar(&f.publish.PR, "pr", false, "push a batch's branches, and open or update a pull request for each")
	flags.StringVar(&f.publish.Base, "base", "", "the `branch` that the pull requests are for (default: the remote's default branch)")
	flags.StringVar(&f.publish.Forge, "forge", "", "the `kind` of server, if its address does not tell: github, gitlab or gitea")
	flags.StringVar(&f.publish.ForgeURL, "forge-url", "", "the server's web `address`, if the remote does not tell")
	flags.StringVar(&f.publish.Title, "title", "", "the `title` of each pull request; {part} is its part's name")
}

func (f *RunFlags) addRemote(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.publish.Remote, "remote", "", "the git remote that --pr pushes to: a `name` or URL (default origin)")
}

// addPreview adds --dry-run to a command that resumes a batch.
func (f *RunFlags) addPreview(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.preview, "dry-run", false, "show which of a batch's branches and pull requests would change, and change nothing")
}

// publication lays the flags over what a run was told before. It also returns the run's branch.
func (l *Launcher) publication(cmd *cobra.Command, earlier resumedRun) (p runs.Publication, branch string) {
	p = l.Flags.publish
	if l.Flags.target.Patch != "" {
		return p, ""
	}
	if given, _ := cmd.Flags().GetString("remote"); p.PR || earlier.settings.Publish.PR { // it is "" without such a flag
		p.Remote = given
	}
	p = p.Or(earlier.settings.Publish)
	if p.PR && earlier.ID != "" && earlier.OnCluster() {
		submitted, _ := earlier.Cluster() // it has just been read
		p.Remote = cmp.Or(p.Remote, submitted.Remote)
	}
	return p, cmp.Or(l.Flags.target.Branch, earlier.settings.Branch)
}

// preparePublication puts the publication into opts, and checks it before anything is paid for.
func (l *Launcher) preparePublication(cmd *cobra.Command, opts *app.Options) error {
	var branch string
	opts.Publish, branch = l.publication(cmd, l.resumed)
	l.prepared = *opts
	l.prepared.Branch = branch
	// A batch that was submitted on another machine tells its branch only once it is here.
	adopts := cmd.Name() == "attach" && l.resumed.ID == "" && l.Flags.target.Branch+l.Flags.target.Patch == ""
	l.mayPublish = opts.Publish.Wanted() || adopts
	switch {
	case l.reports == nil && opts.Publish != runs.Publication{}:
		return errors.New("--split and --pr are for a batch, and this run is not one")
	case adopts:
		return publish.Validate(runs.Publication{Split: opts.Publish.Split}, "unknown")
	}
	if err := publish.Validate(opts.Publish, branch); err != nil || !opts.Publish.Wanted() {
		return err
	}
	return publishError(app.CheckPublication(cmd.Context(), l.prepared, l.resumed.Run, l.Note))
}

// publishError gives err the exit code of a fault, if it is one.
func publishError(err error) error {
	if publish.IsFault(err) {
		return Failed(err)
	}
	return err
}

// holdsBack reports whether e is the last event of a batch. That is printed once the batch has been published, so that it has the parts.
func (l *Launcher) holdsBack(e orchestrator.Event) bool {
	if !l.mayPublish || e.Type != orchestrator.EventRunFinished {
		return false
	}
	l.lastEvent = &e
	return true
}

// publish brings the branches and the pull requests of a batch up to date, if it has any.
func (l *Launcher) publish(ctx context.Context, result orchestrator.Result) orchestrator.Result {
	if !l.mayPublish {
		return result
	}
	result = app.Publish(ctx, l.prepared, result, func(line string) { fmt.Fprintln(l.view, report.Line(line, maxProgress)) })
	if l.lastEvent != nil {
		l.lastEvent.Result = &result
		l.PrintJSON(*l.lastEvent)
	}
	return result
}

// maxProgress holds a few sentences.
const maxProgress = 1000

// checkPublishFlags refuses what is wrong whatever the batch was told before. --split and --pr imply --resume.
func (c *batchCommand) checkPublishFlags() error {
	p := c.Flags.publish
	c.resumeSame = c.resumeSame || p.Wanted()
	return publish.Validate(runs.Publication{Split: p.Split, PR: p.PR}, c.Flags.target.Branch)
}

// previewParts adds to the result of a dry run what --split and --pr would do. earlier, if set, is the run that the batch would go on from.
func (c *batchCommand) previewParts(cmd *cobra.Command, spec batch.Spec, earlier *runs.Run, result *orchestrator.Result) error {
	if earlier == nil {
		return c.preview(cmd, spec, resumedRun{}, result)
	}
	settings, err := earlier.Settings()
	if err != nil {
		return err
	}
	from := resumedRun{settings: settings}
	if earlier.In(c.projectDir()) { // otherwise its changes are out of reach until it has moved here
		from.Run = *earlier
	}
	return c.preview(cmd, spec, from, result)
}

func (l *Launcher) preview(cmd *cobra.Command, spec batch.Spec, earlier resumedRun, result *orchestrator.Result) error {
	p, branch := l.publication(cmd, earlier)
	if !p.Wanted() {
		return nil
	}
	config, err := l.Flags.loadConfig(l.Invocation, cmd)
	if err != nil {
		return err
	}
	project, err := app.Open(app.Options{Dir: l.Dir, Config: config, Env: l.Env, Branch: branch, Publish: p})
	if err != nil {
		return err
	}
	shard, _ := cmd.Flags().GetString("shard") // it is "" without such a flag
	outcome, err := project.PreviewParts(cmd.Context(), spec, earlier.Run, shard, l.Note)
	result.Parts = outcome.Parts
	result.Notices = append(result.Notices, outcome.Notices...)
	for _, notice := range outcome.Notices {
		l.Note(notice)
	}
	return publishError(err)
}

// noteOpenPulls names the pull requests that are still open although no item matches any more.
func (c *batchCommand) noteOpenPulls(cmd *cobra.Command, spec batch.Spec) {
	if !c.Flags.publish.PR {
		return
	}
	var seen orchestrator.Result
	if err := c.previewParts(cmd, spec, nil, &seen); err != nil {
		c.Note("muster cannot tell whether a pull request is still open: " + err.Error())
	}
	for _, part := range seen.Parts {
		c.Note(fmt.Sprintf("no item matches, but the pull request of %s is still open; merge or close %s", part.Branch, part.URL))
	}
}

// previewResume is the dry run of muster resume.
func (l *Launcher) previewResume(cmd *cobra.Command) error {
	l.SkipReports()
	saved, err := l.resumed.Batch()
	if err != nil {
		return err
	}
	if p, _ := l.publication(cmd, l.resumed); saved == nil || !p.Wanted() {
		return errors.New("--dry-run shows the branches and pull requests of a batch, so it needs a batch with --split or --pr")
	}
	result := unstartedBatch("A dry run. Nothing was changed.")
	if err := l.preview(cmd, saved.Spec, l.resumed, &result); err != nil {
		return err
	}
	l.PrintJSON(result)
	l.PrintText("%s%s\n", report.Parts(result.Parts), result.Summary)
	return nil
}
