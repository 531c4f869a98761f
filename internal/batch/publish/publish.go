// Package publish divides the change of a batch into branches that each pass by themselves, and keeps a pull request for each.
//
// It keeps no state. What muster has done before is read from the trailers of the branches' commits and from the bodies of
// the pull requests, so a run that is killed, or that has lost its cache, is made good by the next one.
package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/batch/owners"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

// Batch is what is to be published.
type Batch struct {
	Prompt string
	// Items are all of the batch's, whatever has become of them.
	Items []Item
	// Head is the user's commit that the batch began on.
	Head string
	// Plain is the commit at which muster has left the undivided branch, if it made one.
	Plain string
	// MayBeShard says that other jobs may have further items.
	MayBeShard bool
}

// Item is one item of a [Batch].
type Item struct {
	orchestrator.ItemResult
	// Picks are its change. Without any, whatever an earlier run has published for it stays.
	Picks []gitstore.Pick
	// Dropped says that the user wants it out of its branch.
	Dropped bool
}

// Verdict is what the project's check says of one part.
type Verdict struct {
	Verify   changeset.Verdict  `json:"verify"`
	Evidence changeset.Evidence `json:"evidence"`
	// Failure is the first line of one.
	Failure string `json:"failure,omitempty"`
}

func (v Verdict) failed() bool { return v.Verify == changeset.VerifyFailed }

// Options say how to publish.
type Options struct {
	// Verify runs the project's check on a tree that stands on the commit base. It is nil for a dry run, which writes nothing.
	Verify func(ctx context.Context, base, tree string) (Verdict, error)
	// Check names that check.
	Check string
	// Clean takes the secrets and this machine's paths out of a text.
	Clean func(string) string
	// Progress is told of each step that takes time.
	Progress func(string)
}

// Outcome is what has come of a publication.
type Outcome struct {
	Parts   []orchestrator.Part
	Notices []string
	// Closed has, by item, the address of its pull request if a person has closed that. It is nil without pull requests.
	Closed map[string]string
	// Fault says that some part's problem is a server's or the machine's.
	Fault bool
}

// maxPasses bounds how often muster starts over because someone else, such as another shard, has moved a branch meanwhile.
// One of the shards that race for a branch wins each time, so the last needs as many passes as there are shards.
const maxPasses = 64

// Publish brings the branches and pull requests up to date. One part's problem stops no other.
func (d *Destination) Publish(ctx context.Context, b Batch, o Options) (Outcome, error) {
	done := map[string]orchestrator.PartAction{}
	for attempt := 1; ; attempt++ {
		p := d.newPass(b, o)
		err := p.run(ctx)
		outcome := p.outcome(done)
		again := errors.Is(err, errOvertaken) || err == nil && p.overtaken
		if !again || attempt == maxPasses {
			return outcome, err
		}
	}
}

// A pass is one look at the branches, and what follows from it.
type pass struct {
	*Destination
	Options
	batch Batch
	items map[string]*Item

	// base is the commit that the parts stand on, and baseTree its tree.
	base, baseTree string
	// tips has every branch of the destination, and localTips every one of the user's.
	tips, localTips map[string]string
	codeowners      *owners.File
	// parts go by their branches.
	parts map[string]*part

	notices []string
	fault   bool
	// overtaken says that a branch or a pull request has changed since it was read.
	overtaken bool
}

// A part is one branch, with its pull request.
type part struct {
	branch string
	found
	// work is what this batch has for it.
	work []*work
	plan
	verdict Verdict
	action  orchestrator.PartAction
	// sent says that all that was planned is done.
	sent bool
	// problems say what could not be brought up to date, and stuck that nothing of it can.
	problems []string
	stuck    bool
}

// work is one item's change.
type work struct {
	item  string
	picks []gitstore.Pick
	// digest stands for the change as the batch made it.
	digest string
	// amended says that a person has changed one of its commits.
	amended bool
}

func (w *work) paths() []string {
	var paths []string
	for _, pick := range w.picks {
		paths = append(paths, pick.Paths...)
	}
	return paths
}

func (p *pass) dryRun() bool { return p.Verify == nil }

func (p *pass) run(ctx context.Context) error {
	if err := p.survey(ctx); err != nil {
		return err
	}
	p.assign(ctx)
	p.each(ctx, p.build)
	if !p.dryRun() {
		p.each(ctx, p.verifyAndRefresh)
		if err := p.joinFailing(ctx); err != nil {
			return err
		}
	}
	p.each(ctx, p.finish)
	return ctx.Err()
}

// verifyAndRefresh sends a branch that exists as soon as it has passed, so that a job which is cut short has
// something to show. A new one waits for the others' verdicts, since it may yet be joined with them.
func (p *pass) verifyAndRefresh(ctx context.Context, t *part) error {
	err := p.verify(ctx, t)
	if err != nil || t.verdict.failed() || len(t.held) == 0 || len(t.holds) == 0 {
		return err
	}
	return p.finish(ctx, t)
}

// finish sends a part, and records that it is up to date.
func (p *pass) finish(ctx context.Context, t *part) error {
	err := p.send(ctx, t)
	t.sent = err == nil
	if t.sent {
		p.noteTakenOut(t)
	}
	return err
}

// each takes a step for each of this batch's parts that can go on. An error ends only its part.
func (p *pass) each(ctx context.Context, step func(context.Context, *part) error) {
	for _, part := range p.ours() {
		if part.stuck || part.sent || part.ended() || ctx.Err() != nil {
			continue
		}
		err := step(ctx, part)
		if err == nil || ctx.Err() != nil {
			continue
		}
		part.stop("%v", err)
		p.overtaken = p.overtaken || errors.Is(err, errOvertaken)
		p.fault = p.fault || IsFault(err)
	}
}

var errOvertaken = errors.New("someone else has changed it meanwhile; run the command again")

// fault is an error of a server or of the machine, which the user cannot mend with a flag.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

// IsFault reports whether err is a server's or the machine's, and not the user's to mend.
func IsFault(err error) bool {
	_, ok := errors.AsType[fault](err)
	return ok
}

// asFault accepts nil.
func asFault(err error) error {
	if err == nil {
		return nil
	}
	return fault{err}
}

// forgeError marks an error of the forge as a fault, unless the forge has refused the request.
func forgeError(err error) error {
	if !forge.IsFault(err) {
		return err
	}
	return fault{err}
}

func (t *part) stop(format string, args ...any) {
	t.problems = append(t.problems, fmt.Sprintf(format, args...))
	t.stuck = true
}

// maxLeftOut is how many of a part's items are named with the reason why it lacks them.
const maxLeftOut = 20

// problem says all that is not up to date about the part, or is "".
func (t *part) problem() string {
	problems := slices.Clone(t.problems)
	if !t.sent && !t.stuck && !t.ended() {
		problems = append(problems, "muster stopped before it was done with it")
	}
	for _, o := range t.leftOut[:min(len(t.leftOut), maxLeftOut)] {
		problems = append(problems, o.item+" is left out, since "+o.why)
	}
	if rest := len(t.leftOut) - maxLeftOut; rest > 0 {
		problems = append(problems, "muster has also left out "+text.Count(rest, "more item"))
	}
	return text.OneLine(strings.Join(problems, "; "))
}

func (p *pass) notify(format string, args ...any) {
	notice := fmt.Sprintf(format, args...)
	if !slices.Contains(p.notices, notice) {
		p.notices = append(p.notices, notice)
	}
}

// hasOwnItem reports whether a part has an item of this batch.
func (p *pass) hasOwnItem(t *part) bool {
	return len(t.work) > 0 || slices.ContainsFunc(t.held, func(w *work) bool { return p.items[w.item] != nil })
}

// ours returns, in order, the parts that have an item of this batch, and the open pull requests whose items have all left it.
// A shard cannot tell the latter from another shard's.
func (p *pass) ours() []*part {
	var parts []*part
	for _, part := range p.parts {
		isOpen := len(part.held) > 0 && part.pull.Number != 0 && part.pull.Base == p.Base
		if p.hasOwnItem(part) || isOpen && !p.batch.MayBeShard {
			parts = append(parts, part)
		}
	}
	slices.SortFunc(parts, func(a, b *part) int { return compareNames(a.branch, b.branch) })
	return parts
}

// outcome describes the parts. done has what earlier passes did to each branch.
func (p *pass) outcome(done map[string]orchestrator.PartAction) Outcome {
	o := Outcome{Notices: p.notices, Closed: p.closed(), Fault: p.fault}
	for _, part := range p.ours() {
		if part.action == "" {
			part.action = done[part.branch]
		}
		done[part.branch] = part.action
		described := orchestrator.Part{
			Branch:  part.branch,
			Items:   []string{},
			Number:  part.pull.Number,
			URL:     part.pull.URL,
			State:   part.pull.State,
			Action:  part.action,
			Planned: p.dryRun(),
			Problem: part.problem(),
		}
		listed := part.holds
		if len(listed) == 0 {
			listed = part.work
		}
		for _, w := range listed {
			described.Items = append(described.Items, w.item)
		}
		slices.Sort(described.Items)
		described.Owners = p.owners(listed)
		nothingToShow := part.tip == "" && len(part.holds) == 0 && part.action == "" && described.Problem == "" && !part.ended()
		if !nothingToShow {
			o.Parts = append(o.Parts, described)
		}
	}
	return o
}

// owners returns those of all the files of some items.
func (p *pass) owners(items []*work) []string {
	var all []string
	for _, w := range items {
		for _, path := range w.paths() {
			all = append(all, p.codeowners.Of(path)...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
