package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/batch/items"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

const (
	defaultBatchAgent = "code"
	noItems           = "No item matches, so there is nothing to do."
)

// A BatchRunner carries out the batches of the batch command, and prints their results.
type BatchRunner interface {
	// Start runs a new batch.
	Start(cmd *cobra.Command, spec app.Batch) error
	// Owns reports whether run is of the kind that Start makes.
	Owns(run runs.Run) bool
	// Resume continues a batch that it owns.
	Resume(cmd *cobra.Command, run runs.Run) error
}

// localRunner runs batches on this machine.
type localRunner struct {
	*Launcher
}

func (r localRunner) Start(cmd *cobra.Command, spec app.Batch) error {
	return r.runSession(cmd, func(ctx context.Context, session *app.Session) orchestrator.Result {
		return session.Batch(ctx, spec)
	})
}

func (r localRunner) Owns(run runs.Run) bool {
	return !run.OnCluster()
}

func (r localRunner) Resume(cmd *cobra.Command, run runs.Run) error {
	return r.resume(cmd, run, "")
}

type batchCommand struct {
	*Launcher
	runner BatchRunner

	source     items.Source
	file       string
	schemaFile string
	exec       string
	check      string
	message    string
	scope      []string
	dryRun     bool
	resumeSame bool
	from       string
}

// NewBatchCommand returns the command that reads a batch and gives it to runner. The run's flags go to launcher.
func NewBatchCommand(launcher *Launcher, runner BatchRunner) *cobra.Command {
	c := &batchCommand{Launcher: launcher, runner: runner}
	cmd := &cobra.Command{
		Use:   "batch [PROMPT]",
		Short: "Apply one prompt to many files or items",
		Long: `Give each item to a clean worker. {item}, and the columns of a table, are filled into the prompt,
--exec, --check and --scope. One bad item never spoils the others, and muster resume does what is pending.`,
		Example: `  muster batch 'In {item}, replace io/ioutil with os and io' --grep io/ioutil --verify 'go test ./...' --branch drop-ioutil
  muster batch 'In {item}, use os.ReadFile' --grep ioutil.ReadFile --exec 'ast-grep scan -U -r rule.yml {item}'
  muster batch 'Rename {old} to {new}' --items renames.csv --dry-run
  muster batch 'Does {item} log secrets?' --files '*.go' --agent explore --schema finding.json --output json`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.file, "file", "", "read the prompt from a `file`")
	flags.StringArrayVar(&c.source.Files, "files", nil, "an item for each file that matches this `glob`; may be repeated, and !GLOB leaves out")
	flags.StringVar(&c.source.Grep, "grep", "", "only the files that hold a match of this `regex`")
	flags.StringVar(&c.source.List, "items", "", "items from a `file` of lines, JSON Lines, CSV or TSV; - is standard input")
	flags.StringVar(&c.source.Group, "group", "", "one item for each folder (dir), or for `N` files")
	flags.StringVar(&c.source.Shard, "shard", "", "do only part `I/N` of the items")
	flags.StringVar(&c.exec, "exec", "", "a `command` to run for each item first; a model gets only the items that it does not finish")
	flags.StringVar(&c.check, "check", "", "a `command` that must pass in the item's own slot")
	flags.StringArrayVar(&c.scope, "scope", nil, "reject changes outside this `glob`; may be repeated")
	flags.StringVar(&c.message, "message", "", "the subject of each item's commit, a `template` with the prompt's placeholders")
	flags.StringVar(&c.schemaFile, "schema", "", "a JSON Schema `file` that each answer must fit")
	flags.BoolVar(&c.dryRun, "dry-run", false, "list the items, the first prompt and an estimate, and call no model")
	flags.BoolVar(&c.resumeSame, "resume", false, "continue this same batch if there is one, keeping each item whose files are unchanged, and otherwise start it")
	flags.StringVar(&c.from, "from", "", "keep the work of this earlier `run`, whatever its prompt and target; none starts afresh")
	c.Flags.addCommon(c.Invocation, cmd)
	c.Flags.addAgent(c.Invocation, cmd, defaultBatchAgent, "the `type` of each item's worker")
	c.Flags.addBatchControl(cmd)
	c.Flags.AddReports(cmd)
	c.Flags.AddTarget(cmd)
	c.Flags.AddPublish(cmd)
	if _, local := runner.(localRunner); local {
		c.Flags.addRemote(cmd)
	}
	return cmd
}

func (c *batchCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	if err := c.BeginBatch(); err != nil {
		return err
	}
	if err := c.checkPublishFlags(); err != nil {
		return err
	}
	c.Flags.modelOptional = c.exec != ""
	if c.exec != "" && len(args) == 0 && c.file == "" {
		if err := c.withoutPrompt(cmd); err != nil {
			return err
		}
		args = []string{promptForExec(c.exec)}
	}
	spec, err := unlessInterrupted(ctx, func() (app.Batch, error) { return c.readSpec(args) })
	if err != nil {
		return err
	}
	c.SetBatchPrompt(spec.Prompt)
	spec, err = unlessInterrupted(ctx, func() (app.Batch, error) { return c.readItems(ctx, spec) })
	if err != nil {
		return err
	}
	keys := c.keys(spec)
	spec.Key = keys[0]
	spec.Identity = c.identity(spec)
	var earlier *runs.Run
	var same bool
	if c.resumeSame || c.Flags.control.RetryFailed || c.from != "" {
		earlier, same, err = c.findEarlier(cmd, spec, keys)
		if err != nil {
			return err
		}
		spec.Items = c.groupedAs(earlier, spec)
	}

	if c.dryRun {
		c.SkipReports()
		if earlier != nil {
			c.Note(fmt.Sprintf("the batch would go on from run %s, whose work the estimate does not take off", earlier.ID))
		}
		return c.estimate(cmd, spec, earlier)
	}
	if err := c.claim(spec.Key); err != nil {
		return err
	}
	if same && !c.givesUpNoModel(*earlier) {
		c.Note("continuing run " + earlier.ID)
		if saved, _ := earlier.Batch(); saved != nil && saved.Message != spec.Message {
			c.Note("--message differs from the one that the batch began with, which its commits keep")
		}
		return c.runner.Resume(cmd, *earlier)
	}
	if len(spec.Items) == 0 {
		c.noteOpenPulls(cmd, spec.Spec)
		result := unstartedBatch(noItems)
		result.Notices = spec.Notices
		c.Finish(ctx, result, Advice{})
		c.PrintText("%s\n", noItems)
		return nil
	}
	return c.start(cmd, spec, earlier)
}

// givesUpNoModel reports whether the command retries a run without the --model none that it had.
// That takes a successor, since a run keeps its flags.
func (c *batchCommand) givesUpNoModel(run runs.Run) bool {
	return c.Flags.control.RetryFailed && c.Flags.model == "" && !run.OnCluster() && hadNoModel(run)
}

// hadNoModel reports whether run last worked under the model "none".
func hadNoModel(run runs.Run) bool {
	settings, _ := run.Settings() // the resume reports those that cannot be read
	return settings.Model == app.NoModel
}

// start begins a run, which takes over from predecessor if that is set. Only a run on this machine can.
func (c *batchCommand) start(cmd *cobra.Command, spec app.Batch, predecessor *runs.Run) error {
	_, local := c.runner.(localRunner)
	switch {
	case predecessor == nil:
	case local:
		c.Flags.predecessor = predecessor
		// As in any resume, a batch that was split or published stays so.
		if settings, err := predecessor.Settings(); err == nil && settings.Branch == c.Flags.target.Branch {
			c.resumed.settings.Publish = settings.Publish
		}
	case c.Flags.control.RetryFailed || c.from != "":
		return fmt.Errorf("a cluster cannot keep the work of run %[1]s under another prompt or commit; "+
			"muster-cluster resume %[1]s --retry-failed tries its items again as they were", predecessor.ID)
	default:
		c.Note(fmt.Sprintf("run %s had another commit or other checks, and a cluster cannot keep its work, so every item is done again", predecessor.ID))
	}
	return c.runner.Start(cmd, spec)
}

// promptForExec is the prompt of a batch that has only a codemod.
func promptForExec(exec string) string { return "Run " + strings.TrimSpace(exec) }

// withoutPrompt makes sure that no model is paid in a batch that has only a codemod.
func (c *batchCommand) withoutPrompt(cmd *cobra.Command) error {
	if c.Flags.model != "" && c.Flags.model != app.NoModel {
		return errors.New("there is no prompt, so the model would not know what to do; give one, or leave out --model")
	}
	return cmd.Flags().Set("model", app.NoModel)
}

// readSpec returns all of a batch but its items.
func (c *batchCommand) readSpec(args []string) (spec app.Batch, err error) {
	promptFromStdin := c.file == "-" || slices.Contains(args, "-")
	switch {
	case len(args) == 0 && c.file == "":
		return spec, errors.New(`there is no prompt; use muster batch 'In {item}, ...' --files GLOB`)
	case len(args) > 1:
		return spec, fmt.Errorf("a batch takes one prompt, and %q is a second argument; put the prompt and each glob in quotes", args[1])
	case promptFromStdin && c.source.List == "-":
		return spec, errors.New("the prompt and --items cannot both come from standard input")
	}
	spec = app.Batch{Check: c.check, Scope: c.scope}
	spec.Exec = c.exec
	spec.Message = c.message
	spec.Grep = c.source.Grep
	spec.Prompt, err = readTask(args, c.file, c.Stdin)
	if err != nil || c.schemaFile == "" {
		return spec, err
	}
	schema, err := textfile.ReadNamed(c.schemaFile)
	if err != nil {
		return spec, fmt.Errorf("--schema: %w", err)
	}
	spec.Schema, err = batchrun.ReadSchema(schema)
	if err != nil {
		return spec, fmt.Errorf("--schema: %s: %w", c.schemaFile, err)
	}
	return spec, nil
}

// readItems returns spec with its items and their notices.
func (c *batchCommand) readItems(ctx context.Context, spec app.Batch) (app.Batch, error) {
	source := c.source
	source.Stdin = c.Stdin
	source.ToBranch = c.Flags.target.Branch != ""
	settle := c.collectOften()
	found, notices, err := loadItems(ctx, c.Invocation, spec, source)
	settle(len(found))
	for _, notice := range notices {
		c.Note(notice)
	}
	spec.Items = found
	spec.Notices = notices
	return spec, err
}

// loadItems returns the items that source selects in the project, and notices for the user.
func loadItems(ctx context.Context, inv *Invocation, spec app.Batch, source items.Source) ([]batch.Item, []string, error) {
	config, err := inv.loadConfig()
	if err != nil {
		return nil, nil, err
	}
	source.Hide = config.Sandbox.Hide
	source.Env = inv.Env
	source.Dir = inv.Dir
	source.Templates = append([]string{spec.Prompt, spec.Exec, spec.Check, spec.Message}, spec.Scope...)
	found, notices, err := items.Load(ctx, source)
	if err != nil {
		return nil, notices, err
	}
	// A CI cache keeps muster's state inside the project, and those files are not items.
	state, err := filepath.Rel(inv.projectDir(), inv.Env.StateDir())
	if err == nil && filepath.IsLocal(state) {
		found = slices.DeleteFunc(found, func(item batch.Item) bool {
			return len(item.Paths) > 0 && strings.HasPrefix(item.Paths[0], filepath.ToSlash(state)+"/")
		})
	}
	return found, notices, nil
}

// claim keeps the same batch from starting in this project until the exit, so that it is not paid for twice.
func (c *batchCommand) claim(key string) error {
	release, err := c.State().Claim("batch " + key + " " + ondisk.Resolve(c.projectDir()))
	if errors.Is(err, runs.ErrClaimed) {
		return errors.New("the same batch is still running in another muster; wait for it, or stop it")
	}
	if err != nil {
		return Failed(err)
	}
	c.claims = append(c.claims, release)
	return nil
}

// estimate is the dry run.
func (c *batchCommand) estimate(cmd *cobra.Command, spec app.Batch, earlier *runs.Run) error {
	config, err := c.Flags.loadConfig(c.Invocation, cmd)
	if err != nil {
		return err
	}
	project, err := app.Open(app.Options{Dir: c.Dir, Config: config, Env: c.Env, ReadOnly: c.Flags.readOnly})
	if err != nil {
		return err
	}
	if limit := c.Flags.control.Limit; limit > 0 {
		spec.Items = spec.Items[:min(limit, len(spec.Items))]
	}
	estimate, err := project.Estimate(cmd.Context(), c.Flags.agent, spec)
	if err != nil {
		return err
	}
	result := unstartedBatch("A dry run of " + text.Count(len(spec.Items), "item") + ". No model was called.")
	result.Notices = slices.Clip(spec.Notices)
	if err := c.previewParts(cmd, spec.Spec, earlier, &result); err != nil {
		return err
	}
	if c.WantsJSON() {
		return c.printDryRun(result, spec, estimate)
	}
	if len(spec.Items) == 0 {
		c.PrintText("No item matches.\n")
		return nil
	}
	for _, item := range spec.Items {
		c.PrintText("- %s\n", report.Inert(text.OneLine(item.Name)))
	}
	c.PrintText("%s", report.Parts(result.Parts))
	if config.Model == app.NoModel {
		c.PrintText("\n%s\n", result.Summary)
		return nil
	}
	prompt := indent(report.Inert(estimate.Prompt), "| ")
	cost := strings.Replace(ui.Cost(estimate.Usage), "-", "price unknown", 1)
	c.PrintText("\nThe first prompt:\n| %s\n\n%s\n", prompt, result.Summary)
	if estimate.Usage.Unreported {
		c.PrintText("An outside agent's cost is unknown. --limit N shows what it reports.\n")
		return nil
	}
	c.PrintText("Estimate, at three requests an item and no caching: %s tokens, %s. --limit N measures it.\n", ui.Tokens(estimate.Usage), cost)
	if spec.Exec != "" {
		c.PrintText("That supposes that --exec finishes no item. --model none shows what it leaves, at no cost.\n")
	}
	return nil
}

// unstartedBatch is the result of a batch that needed no run.
func unstartedBatch(summary string) orchestrator.Result {
	result := resultWithoutRun(orchestrator.StatusDone, "")
	result.Summary = summary
	result.Items = []orchestrator.ItemResult{}
	return result
}
