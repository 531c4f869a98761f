package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster/muster/internal/batch/campaign"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/slots"
	"github.com/muster/muster/orchestrator"
)

// runBatch brings a repository's clone up to date, and runs the batch command there.
func (c *campaignRun) runBatch(ctx context.Context, r campaign.Repository) repositoryResult {
	result := repositoryResult{Visit: r.Visit()}
	clone, err := r.Fetch(ctx, c.folder, c.Env, c.Note)
	if errors.Is(err, gitstore.ErrEmpty) {
		result.Status = orchestrator.StatusDone
		result.Summary = "The repository is empty."
		return result
	}
	if err != nil {
		return c.giveUp(result, orchestrator.StatusFailed, err)
	}
	result.Clone = clone.Dir
	if err := r.CheckCommands(c.file.Dir(), clone.Dir); err != nil {
		return c.giveUp(result, orchestrator.StatusInvalid, err)
	}
	if !c.dryRun {
		if err := r.Republish(c.State(), clone); err != nil {
			return c.giveUp(result, orchestrator.StatusFailed, err)
		}
	}

	terms := &campaignTerms{folder: c.folder, file: c.file, setup: r.Setup, budget: c.file.Budget(c.spent)}
	output, exitCode := c.callBatch(ctx, c.batchArgs(r, clone), terms)
	c.freeSlots(clone.Dir)
	if c.showsDryRun() {
		c.PrintText("\n%s\n%s", r.Name, output)
		if exitCode != exitDone {
			return c.giveUp(result, orchestrator.StatusInvalid, errors.New("the batch could not start, for the reason above"))
		}
		result.Status = orchestrator.StatusDone
		result.Summary = "A dry run."
		return result
	}

	var batch orchestrator.Result
	if err := json.Unmarshal(output, &batch); err != nil {
		return c.giveUp(result, orchestrator.StatusFailed, fmt.Errorf("read the batch's result: %w", err))
	}
	result.take(batch, output)
	if batch.Run != "" {
		c.PrintText("\n%s\n", r.Name)
		printPlainResult(c.textOut(), batch)
	}
	switch {
	case terms.budget.Reached():
		result.stop(orchestrator.StatusBudget, "the campaign's budget has too little left to go on; raise max_cost or max_tokens")
	case batch.ModelFailed && !terms.ownModel:
		result.stopsAll = true
	case batch.Target.Branch == "" && len(batch.Parts) == 0:
	case !r.PR:
		c.Note("the branches are in " + clone.Dir)
	case !clone.OnForge:
		if err := clone.Push(ctx, branchesOf(batch)); err != nil {
			return c.giveUp(result, orchestrator.StatusIncomplete, err)
		}
		c.Note("pushed the branches to " + clone.Address + ", which is a folder and so has no pull requests")
	}
	return result
}

func (c *campaignRun) giveUp(result repositoryResult, status orchestrator.Status, err error) repositoryResult {
	c.Note(err.Error())
	result.Status = status
	result.Error = err.Error()
	return result
}

func (r *repositoryResult) take(batch orchestrator.Result, printed []byte) {
	r.Result = printed
	r.Status = batch.Status
	r.Run = batch.Run
	r.Parts = batch.Parts
	r.Summary = batch.Summary
	if batch.Run != "" {
		r.Summary = report.Count(batch.Items).String()
	}
	if batch.Error != nil {
		r.Error = *batch.Error
	}
}

// branchesOf returns those that a batch has delivered.
func branchesOf(batch orchestrator.Result) (branches []string) {
	if len(batch.Parts) == 0 {
		return []string{batch.Target.Branch}
	}
	for _, part := range batch.Parts {
		if part.Problem == "" && part.Action != orchestrator.PartRemoved {
			branches = append(branches, part.Branch)
		}
	}
	return branches
}

// showsDryRun reports whether the batches print a dry run as text, which is passed on as it is.
func (c *campaignRun) showsDryRun() bool { return c.dryRun && !c.WantsJSON() }

// batchArgs returns the arguments of muster batch for one repository.
func (c *campaignRun) batchArgs(r campaign.Repository, clone campaign.Clone) []string {
	args := append(campaign.Args(r.Flags),
		"--resume",
		"--dir="+clone.Dir,
		"--config="+c.ConfigFile,
		"--log-level="+c.logLevel.value,
		fmt.Sprint("--trust=", c.Trust),
		fmt.Sprint("--yes=", c.yes),
		fmt.Sprint("--limit=", c.limit),
		fmt.Sprint("--retry-failed=", c.retryFailed),
		fmt.Sprint("--dry-run=", c.dryRun),
	)
	if !c.showsDryRun() {
		args = append(args, "--output="+outputJSON)
	}
	if r.PR && clone.OnForge {
		r.Base = clone.Base
		args = slices.Concat(args, []string{"--pr"}, campaign.Args(r.PullFlags))
	}
	if r.Prompt != "" {
		args = append(args, "--", r.Prompt)
	}
	return args
}

// callBatch runs the batch command in this process, so that nothing is left if that is killed.
func (c *campaignRun) callBatch(ctx context.Context, args []string, terms *campaignTerms) (stdout []byte, exitCode int) {
	var out bytes.Buffer
	inv := NewInvocation(Process{
		Args: args,
		// The annotations of a job on GitHub would point at the files of the job's own repository.
		Env:    slices.DeleteFunc(slices.Clone(c.Env.List()), func(entry string) bool { return entry == "GITHUB_ACTIONS=true" }),
		Stdin:  strings.NewReader(""),
		Stdout: &out,
		// It must not pass for a terminal, or each batch would ring the bell.
		Stderr:  struct{ io.Writer }{c.Stderr},
		Version: c.Version,
	})
	launcher := &Launcher{Invocation: inv, terms: terms}
	err := inv.Execute(ctx, NewBatchCommand(launcher, localRunner{launcher}))
	exitCode = inv.Exit(ctx, err)
	return out.Bytes(), exitCode
}

// freeSlots removes the checkouts and build caches of a clone, so that only one repository at a time has them.
// A slot with a stopped worker's edits stays.
func (c *campaignRun) freeSlots(clone string) {
	project := c.State().Project(clone)
	err := ondisk.RemoveAll(project.BuildCache(c.Env.CacheDir()))
	for _, root := range []string{project.Slots(), project.Verifiers()} {
		_, _, removeErr := slots.Remove(root, 0, 0)
		err = errors.Join(err, removeErr)
	}
	if err != nil {
		c.Note(fmt.Sprintf("could not free the repository's slots: %v; muster clean tries again", err))
	}
}
