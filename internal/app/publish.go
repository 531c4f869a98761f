package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/batch/carry"
	"github.com/muster/muster/internal/batch/publish"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

// This file takes a batch that has ended to its branches and pull requests. No model is called.

// A publisher has what the steps of a publication share. It must be closed.
type publisher struct {
	*publish.Destination
	run runs.Run
	// record is empty if there is no run yet, or if no writer began in it.
	record delivery.Record
	change *delivery.Change
}

// openPublisher connects to where opts.Publish leads. run needs only its Project if the batch has not begun.
func openPublisher(ctx context.Context, opts Options, run runs.Run, notify func(string)) (*publisher, error) {
	if err := gitstore.Check(ctx); err != nil {
		return nil, err
	}
	p := &publisher{run: run}
	open := delivery.OpenStore
	if run.Dir != "" && delivery.Recorded(run) {
		open = delivery.Open
	}
	var err error
	p.change, err = open(ctx, runs.State(opts.Env.StateDir()), run, opts.Env, opts.Config.Sandbox.Hide...)
	if err != nil {
		return nil, err
	}
	p.record = p.change.Record()
	config := publish.Config{Publication: opts.Publish, Branch: opts.Branch, Store: p.change.Store, Env: opts.Env.List(), Notify: notify}
	p.Destination, err = publish.Connect(ctx, config)
	if err != nil {
		return nil, errors.Join(err, p.change.Close())
	}
	return p, nil
}

// receipt is that of the run's latest delivery to its branch.
func (p *publisher) receipt() delivery.Receipt { return p.record.Receipts["branch "+p.Branch] }

// CheckPublication finds what would keep a batch from its branches and pull requests, before anything is paid for.
// run is the one that is being resumed, if any is.
func CheckPublication(ctx context.Context, opts Options, run runs.Run, notify func(string)) (err error) {
	run.Project, err = projectDir(opts.Dir)
	if err != nil {
		return err
	}
	p, err := openPublisher(ctx, opts, run, notify)
	if err != nil {
		return err
	}
	err = p.Preflight(ctx, func(commit string) bool { return p.isPlainBranch(opts, commit) })
	return errors.Join(err, p.change.Close())
}

// isPlainBranch reports whether some batch has left the branch at commit. It may be one whose work this batch is about to take over.
func (p *publisher) isPlainBranch(opts Options, commit string) bool {
	return commit != "" && slices.ContainsFunc(runs.State(opts.Env.StateDir()).List(), func(run runs.Run) bool {
		record, _ := delivery.Load(run) // one that cannot be read has left nothing
		return record.Receipts["branch "+p.Branch].Head == commit
	})
}

// Publish brings the branches and pull requests of a batch up to date, if it has any, and adds them to its result.
// opts are those that the batch ran with. Whatever goes wrong is in the result.
func Publish(ctx context.Context, opts Options, result orchestrator.Result, progress func(string)) orchestrator.Result {
	ended := result.Status == orchestrator.StatusDone || result.Status == orchestrator.StatusIncomplete
	if !ended || result.Run == "" || result.Items == nil {
		return result
	}
	outcome, err := publishRun(ctx, opts, &result, progress)
	result.Parts = outcome.Parts
	result.Notices = slices.Concat(result.Notices, outcome.Notices)
	if err == nil && outcome.Closed != nil {
		noteNothingOpen(&result, outcome.Closed)
	}
	troubled := slices.DeleteFunc(slices.Clone(outcome.Parts), func(p orchestrator.Part) bool { return p.Problem == "" })
	switch {
	case ctx.Err() != nil:
		result.AddProblem("the run was interrupted")
		result.Status = orchestrator.StatusInterrupted
		return result
	case err != nil:
		result.AddProblem("the branches are not up to date: " + err.Error())
	case len(troubled) == 1:
		result.AddProblem(troubled[0].Branch + " is not up to date: " + troubled[0].Problem)
	case len(troubled) > 1:
		result.AddProblem(fmt.Sprintf("%d branches are not up to date, such as %s: %s", len(troubled), troubled[0].Branch, troubled[0].Problem))
	}
	if outcome.Fault || publish.IsFault(err) {
		result.Status = orchestrator.StatusFailed
	}
	return result
}

func publishRun(ctx context.Context, opts Options, result *orchestrator.Result, progress func(string)) (outcome publish.Outcome, err error) {
	dir, err := projectDir(opts.Dir)
	if err != nil {
		return outcome, err
	}
	run, err := runs.State(opts.Env.StateDir()).Find(dir, result.Run)
	if err != nil {
		return outcome, err
	}
	saved, err := run.Settings()
	opts.Publish = opts.Publish.Or(saved.Publish)
	if err != nil || !opts.Publish.Wanted() || saved.Branch == "" {
		return outcome, err
	}
	opts.Dir = run.Project
	opts.Branch = saved.Branch
	opts.Yes = opts.Yes || saved.Yes
	opts.detected = saved.Verify.Detected
	opts.AtOnce = false
	saved.RestoreCheck(opts.Config)
	project, err := Open(opts)
	if err != nil {
		return outcome, err
	}
	release, err := run.Hold()
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, release()) }()
	saved.Publish = opts.Publish.Stored()
	if err := run.SaveSettings(saved); err != nil {
		return outcome, err
	}

	outcome, err = project.publishHeld(ctx, run, result, func(line string) { progress(project.commands.Redact(line)) })
	if err != nil {
		err = redactedError{err, project.commands.Redact(err.Error())}
	}
	return text.MapStrings(outcome, project.commands.Redact), err
}

// redactedError is an error with its secrets hidden.
type redactedError struct {
	cause error
	text  string
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

func (p *Project) publishHeld(ctx context.Context, run runs.Run, result *orchestrator.Result, progress func(string)) (outcome publish.Outcome, err error) {
	spec, err := run.Batch()
	if err != nil {
		return outcome, err
	}
	pub, err := openPublisher(ctx, p.opts, run, progress)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, pub.change.Close()) }()
	if result.Delivery != "" {
		result.Delivery = p.opts.Publish.Branches(p.opts.Branch)
	}
	b, err := pub.readBatch(ctx, spec.Spec, result.Items, pub.receipt().Commit)
	if err != nil {
		return outcome, err
	}
	verifier := p.newPartVerifier(pub, progress)
	defer func() { err = errors.Join(err, verifier.close()) }()
	if err := pub.markDelivered(false); err != nil {
		return outcome, err
	}
	outcome, err = pub.Publish(ctx, b, publish.Options{Verify: verifier.verify, Check: p.partCheck(), Clean: p.cleaner(), Progress: progress})
	if err != nil || slices.ContainsFunc(outcome.Parts, func(p orchestrator.Part) bool { return p.Problem != "" }) {
		return outcome, err
	}
	return outcome, pub.markDelivered(true)
}

// markDelivered records whether the branches have all the run's work. Until they do, no cleaning removes the run.
func (p *publisher) markDelivered(whole bool) error {
	receipt := p.receipt()
	if receipt.Commit == "" || receipt.Problem != "" {
		return nil
	}
	return p.change.Update(func(r *delivery.Record) {
		r.Delivered = ""
		if whole {
			r.Delivered = receipt.Commit
		}
	})
}

// readBatch gives each item of spec its result, and its share of the run's change as far as tip, which may be "".
func (p *publisher) readBatch(ctx context.Context, spec batch.Spec, results []orchestrator.ItemResult, tip string) (b publish.Batch, err error) {
	b = publish.Batch{Prompt: spec.Prompt, Head: cmp.Or(p.record.Head, p.Store.Head(ctx)), Plain: p.receipt().Head}
	var picks []gitstore.Pick
	if tip != "" && tip != p.record.Start {
		picks, err = p.Store.Picks(ctx, p.record.Snapshot(), tip)
		if err != nil {
			return b, err
		}
	}
	kept := new(carry.Work)
	if p.run.Dir != "" {
		kept, err = carry.Load(p.run)
		if err != nil {
			return b, err
		}
		series, err := p.run.Series()
		if err != nil {
			return b, err
		}
		b.MayBeShard = series == nil || series.Selection == "" || series.Shard != "" // a cluster's run does not record its flags
	}
	// The attempts at an item share the start of their workers' ids.
	firstAttempt := func(agent string) string { return strings.SplitN(agent, "-try", 2)[0] }
	byAgent := map[string]orchestrator.ItemResult{}
	for _, result := range results {
		byAgent[firstAttempt(result.Agent)] = result
	}
	place := map[string]int{}
	add := func(result orchestrator.ItemResult) *publish.Item {
		if _, ok := place[result.Item]; !ok {
			place[result.Item] = len(b.Items)
			b.Items = append(b.Items, publish.Item{ItemResult: result, Dropped: isRejected(result, kept.Items[result.Item])})
		}
		return &b.Items[place[result.Item]]
	}
	// Items that share a file must stay in the order in which they landed.
	for _, pick := range picks {
		result, ok := byAgent[firstAttempt(pick.Agent)]
		if !ok || pick.Agent == "" {
			result = orchestrator.ItemResult{Item: cmp.Or(pick.Agent, "what the verify command wrote")}
		}
		item := add(result)
		item.Picks = append(item.Picks, pick)
	}
	for _, result := range results {
		add(result)
	}
	for _, item := range spec.Items {
		add(orchestrator.ItemResult{Item: item.Name, Paths: item.Paths, Status: orchestrator.ItemPending})
	}
	return b, nil
}

// isRejected reports whether the user has dropped an item, or has rejected its last change and got no other. earlier may be nil.
func isRejected(result orchestrator.ItemResult, earlier *carry.Item) bool {
	noChange := result.Status == orchestrator.ItemUnchanged || result.Status == orchestrator.ItemFailed
	return result.Status == orchestrator.ItemDropped || noChange && earlier != nil && earlier.Rejected
}

// cleaner returns what takes the secrets and this machine's paths out of a text.
func (p *Project) cleaner() func(string) string {
	env := p.opts.Env
	places := [][2]string{{env.StateDir(), "[state]"}, {env.CacheDir(), "[cache]"}, {p.opts.Dir, "."}, {env.Home(), "~"}}
	for _, place := range places {
		places = append(places, [2]string{ondisk.Resolve(place[0]), place[1]})
	}
	slices.SortStableFunc(places, func(a, b [2]string) int { return len(b[0]) - len(a[0]) })
	var pairs []string
	for _, place := range places {
		// A folder at the top, such as /app, tells nothing, and may well be part of a path in the project.
		if strings.Count(place[0], string(os.PathSeparator)) > 1 {
			pairs = append(pairs, place[0], place[1])
		}
	}
	paths := strings.NewReplacer(pairs...)
	return func(s string) string { return paths.Replace(p.commands.Redact(s)) }
}

// PreviewParts returns what a publication would do, and writes nothing. It goes by the changes that run has made, if
// that is not the zero run, and by their paths for the items of spec that have none yet. shard is the value of --shard.
func (p *Project) PreviewParts(ctx context.Context, spec batch.Spec, run runs.Run, shard string, notify func(string)) (outcome publish.Outcome, err error) {
	var state orchestrator.State
	if run.Dir != "" {
		if err := journal.Read(run.Dir, state.Apply); err != nil {
			return outcome, err
		}
	}
	run.Project = p.opts.Dir
	pub, err := openPublisher(ctx, p.opts, run, notify)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, pub.change.Close()) }()
	var results []orchestrator.ItemResult
	tip := ""
	if state.Result != nil {
		results = state.Result.Items
		tip = pub.record.Good
	}
	b, err := pub.readBatch(ctx, spec, results, tip)
	if err != nil {
		return outcome, err
	}
	for i, item := range b.Items {
		if item.Status != orchestrator.ItemPending || len(item.Picks) > 0 {
			continue
		}
		b.Items[i].Picks = pub.Guess(item.Paths)
	}
	b.MayBeShard = b.MayBeShard || shard != ""
	b.Prompt = p.commands.Redact(b.Prompt)
	outcome, err = pub.Publish(ctx, b, publish.Options{Clean: p.cleaner(), Progress: notify})
	return text.MapStrings(outcome, p.commands.Redact), err
}
