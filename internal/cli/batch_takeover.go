package cli

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/runs"
)

// fromNone is the value of --from that keeps no earlier work.
const fromNone = "none"

// checkTakeover refuses a batch whose branches and pull requests were last another batch's. from is the run that it goes on from, or nil.
func (c *batchCommand) checkTakeover(spec app.Batch, from *runs.Run) error {
	id := spec.Identity
	all := c.State().List()
	successors := runs.Successors(all)
	for _, run := range all {
		if from != nil && run.ID == from.ID {
			return nil
		}
		_, replaced := successors[run.ID]
		if replaced || !run.IsBatch() {
			continue
		}
		// One that cannot be read counts as lost.
		series, _ := run.Series()
		settings, _ := run.Settings()
		if series == nil || series.Target != id.Target || !settings.Publish.PR {
			continue
		}
		saved, _ := run.Batch()
		inProject := run.In(c.projectDir())
		// A campaign with a new name has new clones, and is meant to start again.
		inOtherClone := id.Origin != "" && id.Origin == series.Origin && c.terms == nil
		if saved == nil || !inProject && !inOtherClone {
			continue
		}
		samePrompt := slices.ContainsFunc(id.Prompts, func(prompt string) bool { return slices.Contains(series.Prompts, prompt) })
		otherShard := id.Shard != "" && series.Shard != "" && id.Shard != series.Shard
		overlaps := inProject && c.runner.Owns(run) && countShared(saved.Items, spec.Items) > 0
		if overlaps || !samePrompt && !otherShard {
			return c.takeoverError(run)
		}
	}
	return nil
}

func (c *batchCommand) isLocal() bool {
	_, local := c.runner.(localRunner)
	return local
}

func (c *batchCommand) takeoverError(owner runs.Run) error {
	ways := fmt.Sprintf("pass --retry-failed to keep its work under a new prompt (or --from %s, if other flags differ too), "+
		"give another --branch, or pass --from none to pay for every item again, without its drops and notes", owner.ID)
	switch {
	case c.terms != nil:
		ways = "pass --retry-failed to keep its work under a new prompt, give the campaign another branch, " +
			"or give it another name to pay for every item again, without its drops and notes"
	case !c.isLocal() || !owner.In(c.projectDir()) && !c.State().Stranded(owner):
		ways = fmt.Sprintf("go on with that batch in %s, give another --branch, or pass --from none to pay for every item again", owner.Project)
	}
	return fmt.Errorf("the branch %s and its pull requests belong to run %s, which is of another batch; %s", c.Flags.target.Branch, owner.ID, ways)
}
