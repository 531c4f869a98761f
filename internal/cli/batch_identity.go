package cli

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/campaign"
	"github.com/muster/muster/internal/batch/carry"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/workspace/delivery"
)

// This file decides which earlier run, if any, is of the batch that the user has typed.

// maxQuotedPrompt is enough to know a prompt by.
const maxQuotedPrompt = 80

// keys returns hashes of all that makes two runs the same: the work, who does it, where it goes, and the commit.
// The first is for a new run, and the second is what the first release made of the same.
// Stored runs have them, so the form of what is hashed must not change.
func (c *batchCommand) keys(spec app.Batch) []string {
	head, _ := c.git("rev-parse", "HEAD").Output() // a folder without commits has none
	work := struct {
		Prompt string          `json:"prompt"`
		Items  []batch.Item    `json:"items"`
		Schema json.RawMessage `json:"schema,omitempty"`
		Exec   string          `json:"exec,omitempty"`
		Check  string
		Scope  []string
		Key    string
	}{Prompt: spec.Prompt, Items: []batch.Item{}, Schema: spec.Schema, Exec: spec.Exec, Check: spec.Check, Scope: spec.Scope}
	type firstTarget struct{ Branch, Patch string }
	type target struct {
		firstTarget
		Onto bool
	}
	first := firstTarget{Branch: c.Flags.target.Branch, Patch: c.Flags.target.Patch}
	withValues := func(yield func(batch.Item) bool) {
		for _, item := range spec.Items {
			if !yield(batch.Item{Name: item.Name, Paths: item.Paths, Values: item.Columns()}) {
				return
			}
		}
	}
	key := func(target any) string {
		hash := sha256.New()
		_ = text.WriteJSONList(hash, []any{work, c.Flags.agent, c.Flags.readOnly, target, head}, "items", withValues, json.Marshal) // it is plain data
		return fmt.Sprintf("%x", hash.Sum(nil))
	}
	return []string{key(target{firstTarget: first}), key(first)}
}

// identity returns what the batch is known by on any commit.
func (c *batchCommand) identity(spec app.Batch) runs.Identity {
	id := runs.Identity{
		Prompts:   []string{runs.Digest(spec.Prompt)},
		Target:    runs.TargetName(c.projectDir(), c.Flags.target.Branch, c.Flags.target.Patch),
		Selection: runs.Digest(c.source.Files, c.source.Grep, c.source.List, c.source.Group),
		Shard:     c.source.Shard,
		Origin:    c.origin(),
	}
	if spec.Exec == "" {
		return id
	}
	// Without a prompt, only the target can say that another codemod has the same aim.
	if spec.Prompt == promptForExec(spec.Exec) && id.Target != "" {
		id.Prompts = append(id.Prompts, runs.Digest(""))
	}
	id.Codemod = runs.Digest(spec.Exec, c.namedFiles(spec.Exec))
	return id
}

// unread matches the quotes of a command, and the files that it sends its output to.
var unread = text.Regexp(`['"]|>\s*\S+`)

// namedFiles returns a digest of each file that a command names, in the project or outside it.
func (c *batchCommand) namedFiles(command string) (digests []string) {
	variable := func(name string) string {
		if name == campaign.DirVariable && c.terms != nil {
			return c.terms.file.Dir()
		}
		return c.Env.Get(name)
	}
	command = strings.ReplaceAll(unread().ReplaceAllString(command, ""), "~/", "$HOME/")
	for _, word := range strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n=;<", r) }) {
		file := os.Expand(word, variable)
		if !filepath.IsAbs(file) {
			file = filepath.Join(c.projectDir(), file)
		}
		digests = append(digests, carry.FileDigest(file))
	}
	return digests
}

// origin returns the project's [runs.Identity.Origin], or "" if it was not cloned.
func (c *batchCommand) origin() string {
	out, err := c.git("config", "--get", "remote.origin.url").Output()
	if err != nil {
		return ""
	}
	address := strings.TrimSpace(string(out))
	if parsed, err := url.Parse(address); err == nil {
		parsed.User = nil // each job of a CI service has another token there
		address = parsed.String()
	}
	return runs.Digest(strings.TrimSuffix(address, ".git"), repositoryPrefix(c.projectDir()))
}

// An earlierRun is the last run of some batch in this project, or in a copy of it that is gone.
type earlierRun struct {
	runs.Run
	batch    *runs.Batch
	series   *runs.Series
	settings runs.Settings
}

// earlierRuns returns those that the runner owns, latest first. One that cannot be read is left out.
func (c *batchCommand) earlierRuns(id runs.Identity) (found []earlierRun) {
	all := c.State().List()
	successors := runs.Successors(all)
	for _, run := range all {
		if _, replaced := successors[run.ID]; replaced || !run.IsBatch() || !c.runner.Owns(run) {
			continue
		}
		inProject := run.In(c.projectDir())
		if !inProject && !c.State().Stranded(run) {
			continue
		}
		e := earlierRun{Run: run}
		e.series, _ = run.Series()
		e.batch, _ = run.Batch()
		e.settings, _ = run.Settings()
		if e.series == nil || e.batch == nil {
			continue
		}
		if inProject || id.Origin != "" && id.Origin == e.series.Origin || c.canMove(run) {
			found = append(found, e)
		}
	}
	return found
}

// findEarlier returns the run that the batch goes on from, or nil.
// same says that it has this very work on this commit, so that it can itself go on. Otherwise it needs a successor.
func (c *batchCommand) findEarlier(cmd *cobra.Command, spec app.Batch, keys []string) (run *runs.Run, same bool, err error) {
	if c.from == fromNone {
		return nil, false, nil
	}
	run, same, err = c.findSameBatch(cmd, spec, keys)
	if err == nil && c.from == "" && c.Flags.publish.Wanted() {
		err = c.checkTakeover(spec, run)
	}
	return run, same, err
}

// findSameBatch is [batchCommand.findEarlier] without regard to whose the branches are.
func (c *batchCommand) findSameBatch(cmd *cobra.Command, spec app.Batch, keys []string) (_ *runs.Run, same bool, err error) {
	earlier := c.earlierRuns(spec.Identity)
	if c.from != "" {
		earlier, err = c.named(earlier)
		if err != nil {
			return nil, false, err
		}
	}
	for _, e := range earlier {
		verify := e.settings.Verify.Command // one with a secret was not stored as it was typed
		otherVerify := cmd.Flags().Changed("verify") && c.Flags.verify != verify && !strings.Contains(verify, secret.Mark)
		otherCodemod := e.series.Codemod != "" && e.series.Codemod != spec.Identity.Codemod
		if slices.Contains(keys, e.batch.Key) {
			return &e.Run, !c.isLocal() || !otherVerify && !otherCodemod, nil
		}
	}
	if c.from != "" {
		return &earlier[0].Run, false, nil
	}
	earlier = slices.DeleteFunc(earlier, func(e earlierRun) bool { return !c.hasSameAim(e, spec) })
	for _, e := range earlier {
		if slices.ContainsFunc(spec.Identity.Prompts, func(prompt string) bool { return slices.Contains(e.series.Prompts, prompt) }) {
			return &e.Run, false, nil
		}
	}
	run, err := c.findUnderOtherPrompt(earlier, spec)
	return run, false, err
}

// named returns the last run of the batch that --from names.
func (c *batchCommand) named(earlier []earlierRun) ([]earlierRun, error) {
	run, err := c.FindRun(c.from)
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	run = c.lastOfSeries(run)
	earlier = slices.DeleteFunc(earlier, func(e earlierRun) bool { return e.ID != run.ID || !c.hasSameWorkers(e) })
	if len(earlier) == 0 {
		return nil, fmt.Errorf("--from: run %s is not a batch of this project with the same --agent and --read-only", run.ID)
	}
	return earlier, nil
}

func (c *batchCommand) hasSameWorkers(e earlierRun) bool {
	return e.settings.Agent == c.Flags.agent && e.settings.ReadOnly == c.Flags.readOnly
}

// hasSameAim reports whether e has the batch's workers, target and shard, and has chosen its items in the same way or shares one.
func (c *batchCommand) hasSameAim(e earlierRun, spec app.Batch) bool {
	id := spec.Identity
	if !c.hasSameWorkers(e) || e.series.Target != id.Target || e.series.Selection != "" && e.series.Shard != id.Shard {
		return false
	}
	return e.series.Selection == id.Selection || countShared(e.batch.Items, spec.Items) > 0
}

func countShared(some, others []batch.Item) (count int) {
	names := map[string]bool{}
	for _, item := range some {
		names[item.Name] = true
	}
	for _, item := range others {
		if names[item.Name] {
			count++
		}
	}
	return count
}

// findUnderOtherPrompt returns the one run of earlier whose prompt the user has reworded, or nil. Nothing in two
// prompts tells a rewording from another task, so it takes --retry-failed, the same choice of items, and either
// the same branch or patch, or failed items to retry.
func (c *batchCommand) findUnderOtherPrompt(earlier []earlierRun, spec app.Batch) (*runs.Run, error) {
	var found []earlierRun
	for _, e := range earlier {
		sameItems := e.series.Selection == spec.Identity.Selection || e.series.Selection == "" && countShared(e.batch.Items, spec.Items) == len(spec.Items)
		repeated := slices.ContainsFunc(found, func(later earlierRun) bool { return later.batch.Prompt == e.batch.Prompt })
		if sameItems && !repeated && (spec.Identity.Target != "" || carry.HasFailures(e.Run)) {
			found = append(found, e)
		}
	}
	var ids []string
	for _, e := range found {
		ids = append(ids, e.ID)
	}
	switch {
	case len(found) == 0 && c.Flags.control.RetryFailed:
		c.Note("no earlier run of this batch has failed items to retry, so this is a new batch; --from RUN names a run to go on from")
		return nil, nil
	case len(found) == 0:
		return nil, nil
	case !c.Flags.control.RetryFailed && c.Flags.publish.Wanted() && found[0].settings.Publish.PR: // it is about to be refused
		return nil, nil
	case !c.Flags.control.RetryFailed:
		c.Note(fmt.Sprintf("run %s had these items under another prompt, so this is a new batch; --retry-failed would keep that run's work", ids[0]))
		return nil, nil
	case len(found) > 1 && spec.Identity.Target == "":
		return nil, fmt.Errorf("the runs %s had these items under other prompts; name the one to go on from with --from RUN", text.List(ids))
	}
	c.Note(fmt.Sprintf("--retry-failed takes the prompt for a rewording of %q, so what run %s has done stays as it is; leave it out to start another batch",
		text.Clip(text.OneLine(found[0].batch.Prompt), maxQuotedPrompt), ids[0]))
	return &found[0].Run, nil
}

// groupedAs returns the batch's items. With --group N, they keep the groups of earlier, if that chose them in the same way.
func (c *batchCommand) groupedAs(earlier *runs.Run, spec app.Batch) []batch.Item {
	size, _ := strconv.Atoi(c.source.Group) // it is 0 for any other grouping
	if earlier == nil || size == 0 {
		return spec.Items
	}
	series, _ := earlier.Series() // both have just been read
	saved, _ := earlier.Batch()
	if series == nil || saved == nil || series.Selection != spec.Identity.Selection {
		return spec.Items
	}
	return carry.Regroup(spec.Items, saved.Items, size)
}

// lastOfSeries returns the run that has taken over from run, and says so, or else run itself.
func (l *Launcher) lastOfSeries(run runs.Run) runs.Run {
	if !run.IsBatch() {
		return run
	}
	last, ok := runs.Successors(l.State().List())[run.ID]
	if !ok {
		return run
	}
	l.Note(fmt.Sprintf("run %s has taken over from run %s", last.ID, run.ID))
	return last
}

// hasCommitOf reports whether the project has the commit that run began on, if it began on one.
func (inv *Invocation) hasCommitOf(run runs.Run) bool {
	record, _ := delivery.Load(run) // without a record it has no commit
	return record.Head == "" || inv.git("cat-file", "-e", "--end-of-options", record.Head).Run() == nil
}
