package cli

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/items"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

// batchFlags are those that say what a batch is.
type batchFlags struct {
	source         items.Source
	file, schema   string
	check          string
	scope          []string
	dryRun, resume bool
}

func (a *program) batchCommand() *cobra.Command {
	var f runFlags
	var b batchFlags
	cmd := &cobra.Command{
		Use:   "batch PROMPT",
		Short: "Apply one prompt to many files or items",
		Long: `Give each item to a clean worker. {item}, and the columns of a table, are filled into the prompt,
--check and --scope. One bad item never spoils the others, and muster resume does what is pending.`,
		Example: `  muster batch 'In {item}, replace io/ioutil with os and io' --grep io/ioutil --verify 'go test ./...' --branch drop-ioutil
  muster batch 'Rename {old} to {new}' --items renames.csv --dry-run
  muster batch 'Does {item} log secrets?' --files '*.go' --agent explore --schema finding.json --output json`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			a.reports = &f.reports
			if err := f.checkBatchFlags(); err != nil {
				return err
			}
			spec, err := unlessInterrupted(cmd.Context(), func() (app.Batch, error) { return a.readBatch(args, b) })
			if err != nil {
				return err
			}
			if spec.Items, err = unlessInterrupted(cmd.Context(), func() ([]batch.Item, error) { return a.loadItems(cmd.Context(), spec, b.source) }); err != nil {
				return err
			}
			spec.Key = a.batchKey(f, spec)
			switch run, found := a.sameBatch(spec.Key, b.resume); {
			case b.dryRun:
				a.reports = nil
				return a.dryRun(cmd, f, spec)
			case found:
				a.note("continuing run " + run.ID)
				return a.resume(cmd, f, run, "")
			case len(spec.Items) == 0:
				result := unstartedBatch(noItems)
				if a.finish(cmd.Context(), result); !a.wantsJSON() {
					a.printf("%s\n", result.Summary)
				}
				return nil
			}
			if a.Cluster != nil {
				return a.submit(cmd, f, func(ctx context.Context, s *cluster.Submitter) orchestrator.Result { return s.Batch(ctx, spec) })
			}
			return a.run(cmd, f, app.New, func(m *app.Session) orchestrator.Result { return m.Batch(cmd.Context(), spec) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&b.file, "file", "", "read the prompt from a `file`")
	flags.StringArrayVar(&b.source.Files, "files", nil, "an item for each file that matches this `glob`; may be repeated, and !GLOB leaves out")
	flags.StringVar(&b.source.Grep, "grep", "", "only the files that hold a match of this `regex`")
	flags.StringVar(&b.source.List, "items", "", "items from a `file` of lines, JSON Lines, CSV or TSV; - is standard input")
	flags.StringVar(&b.source.Group, "group", "", "one item for each folder (dir), or for `N` files")
	flags.StringVar(&b.source.Shard, "shard", "", "do only part `I/N` of the items")
	flags.StringVar(&b.check, "check", "", "a `command` that must pass in the item's own slot")
	flags.StringArrayVar(&b.scope, "scope", nil, "reject changes outside this `glob`; may be repeated")
	flags.StringVar(&b.schema, "schema", "", "a JSON Schema `file` that each answer must fit")
	flags.BoolVar(&b.dryRun, "dry-run", false, "list the items, the first prompt and an estimate, and call no model")
	flags.BoolVar(&b.resume, "resume", false, "continue this same batch on this commit if there is one, and otherwise start it")
	a.addRunFlags(cmd, &f)
	f.addBatchFlags(cmd)
	addTargetFlags(cmd, &f.target)
	return cmd
}

// addBatchFlags adds those that may change when a batch is resumed.
func (f *runFlags) addBatchFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.control.Limit, "limit", 0, "do only `N` of a batch's items, and project the cost of all")
	flags.IntVar(&f.control.MaxFailures, "max-failures", 0, "start no more items once `N` have failed")
	flags.BoolVar(&f.control.RetryFailed, "retry-failed", false, "on a resume, try a batch's failed items again")
	f.addReportFlags(cmd)
}

func (f *runFlags) addReportFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.reports.junit, "junit", "", "write a batch's items to a JUnit `file`")
	flags.StringVar(&f.reports.summary, "summary", "", "write a batch's summary to a Markdown `file`")
}

func (f *runFlags) checkBatchFlags() error {
	if f.control.Limit < 0 || f.control.MaxFailures < 0 {
		return errors.New("--limit and --max-failures must be a number of items, or 0 for no limit")
	}
	return f.reports.check()
}

// readBatch returns all of a batch but its items.
func (a *program) readBatch(args []string, b batchFlags) (spec app.Batch, err error) {
	switch {
	case len(args) == 0 && b.file == "":
		return spec, errors.New(`there is no prompt; use muster batch 'In {item}, ...' --files GLOB`)
	case len(args) > 1:
		return spec, fmt.Errorf("a batch takes one prompt, and %q is a second argument; put the prompt and each glob in quotes", args[1])
	case b.source.List == "-" && (b.file == "-" || slices.Contains(args, "-")):
		return spec, errors.New("the prompt and --items cannot both come from standard input")
	}
	spec = app.Batch{Check: b.check, Scope: b.scope}
	if spec.Prompt, err = a.readTask(args, b.file); err != nil || b.schema == "" {
		a.reports.prompt = spec.Prompt
		return spec, err
	}
	schema, err := textfile.ReadNamed(b.schema)
	if err != nil {
		return spec, fmt.Errorf("--schema: %w", err)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(schema)); err != nil {
		return spec, fmt.Errorf("--schema: %s is not JSON: %w", b.schema, err)
	}
	spec.Schema, a.reports.prompt = compact.Bytes(), spec.Prompt
	return spec, nil
}

func (a *program) loadItems(ctx context.Context, spec app.Batch, source items.Source) ([]batch.Item, error) {
	source.Dir, source.Stdin, source.Templates = a.dir, a.Stdin, append([]string{spec.Prompt, spec.Check}, spec.Scope...)
	found, notices, err := items.Load(ctx, source)
	for _, notice := range notices {
		a.note(notice)
	}
	// A CI cache keeps muster's state inside the project.
	if dir, _ := filepath.Abs(a.dir); err == nil {
		if state, relErr := filepath.Rel(dir, a.Env.StateDir()); relErr == nil && filepath.IsLocal(state) {
			found = slices.DeleteFunc(found, func(it batch.Item) bool {
				return len(it.Paths) > 0 && strings.HasPrefix(it.Paths[0], filepath.ToSlash(state)+"/")
			})
		}
	}
	return found, err
}

// batchKey stands for all that makes two batches the same: the work, who does it, where it goes, and the commit.
func (a *program) batchKey(f runFlags, spec app.Batch) string {
	head, _ := a.git(a.dir, "rev-parse", "HEAD").Output() // a folder without commits has none
	key := sha256.New()
	_ = json.NewEncoder(key).Encode([]any{spec, f.agent, f.readOnly, f.target, head}) // it is plain data
	return fmt.Sprintf("%x", key.Sum(nil))
}

// sameBatch finds the latest run with that key, here or brought here.
func (a *program) sameBatch(key string, wanted bool) (runs.Run, bool) {
	dir, err := filepath.Abs(a.dir)
	if err != nil || !wanted {
		return runs.Run{}, false
	}
	for _, run := range a.state().List() {
		if away, _ := run.Cluster(); (away != nil) == (a.Cluster != nil) && (run.In(dir) || a.state().Stranded(run) && a.fits(run, dir)) {
			if saved, _ := run.Batch(); saved != nil && saved.Key == key { // one that cannot be read is not this one
				return run, true
			}
		}
	}
	return runs.Run{}, false
}

func (a *program) dryRun(cmd *cobra.Command, f runFlags, spec app.Batch) error {
	config, err := a.loadConfig()
	if err == nil {
		err = f.apply(cmd, config)
	}
	if err != nil {
		return err
	}
	project, err := app.Open(app.Options{Dir: a.dir, Config: config, Env: a.Env, ReadOnly: f.readOnly})
	if err != nil {
		return err
	}
	if limit := f.control.Limit; limit > 0 {
		spec.Items = spec.Items[:min(limit, len(spec.Items))]
	}
	estimate, err := project.Estimate(cmd.Context(), f.agent, spec)
	if err != nil {
		return err
	}
	result := unstartedBatch("A dry run of " + text.Count(len(spec.Items), "item") + ". No model was called.")
	for _, item := range spec.Items {
		result.Items = append(result.Items, orchestrator.ItemResult{Item: item.Name, Status: orchestrator.ItemPending, Files: []string{}, Paths: item.Paths})
		if !a.wantsJSON() {
			a.printf("- %s\n", report.Inert(text.OneLine(item.Name)))
		}
	}
	switch u := estimate.Usage; {
	case a.wantsJSON():
		a.printJSON(struct {
			orchestrator.Result
			Estimate app.Estimate `json:"estimate"`
		}{result, estimate})
	case len(spec.Items) == 0:
		a.printf("No item matches.\n")
	default:
		a.printf("\nThe first prompt:\n| %s\n\n%s\nEstimate, at three requests an item and no caching: %s tokens, %s. --limit N measures it.\n",
			strings.ReplaceAll(report.Inert(estimate.Prompt), "\n", "\n| "), result.Summary, ui.Tokens(u), strings.Replace(ui.Cost(u), "-", "price unknown", 1))
	}
	return nil
}

const noItems = "No item matches, so there is nothing to do."

// unstartedBatch is the result of a batch that needed no run.
func unstartedBatch(summary string) orchestrator.Result {
	result := new(orchestrator.State).Summarize(orchestrator.StatusDone, "")
	result.Summary, result.Items = summary, []orchestrator.ItemResult{}
	return result
}
