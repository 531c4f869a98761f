package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster/muster/internal/app"
)

// This file takes the turns of one attempt through a slot, one after another, and pushes them together.

const (
	// groupTime is how long a group should take. Its push and its scheduling then cost little.
	groupTime = 4 * time.Second
	// maxGroupTime is when a group pushes what it has and hands back what it has not begun, so that a slow item holds up no others.
	maxGroupTime = 6 * time.Second
	// paidWait is how long an item's model requests may take before it ends its group. Few real models answer
	// sooner, so work that was paid for is pushed at once, and only work that is cheap to redo waits.
	paidWait = 500 * time.Millisecond
)

// group is an attempt under way.
type group struct {
	Attempt
	// members are the turns that have been begun.
	members []*member
	fits    int
	// ahead takes the report of a group whose time is up while it works on an item.
	ahead func(Report)
}

// Attempt takes its turns as far as it can, and pushes their stages. If ctx ends, it pushes what it has.
// It may call ahead, once, with the outcomes that are known before it returns.
func (n *Node) Attempt(ctx context.Context, a Attempt, ahead func(Report)) Report {
	g := &group{Attempt: a, ahead: ahead}
	d := duty{ref: a.Ref}
	if refusal := n.fitness.refusal(d); refusal != nil {
		return Report{Outcome: Outcome{Step: StepSkipped}, Refusal: refusal}
	}
	began := time.Now()
	needsModel := true
	err := n.serve(ctx, a.Ref, func(r *replica) error {
		needsModel = r.job.Run.Model != app.NoModel
		if err := r.prepare(ctx); err != nil {
			return err
		}
		if err := r.checkItemPrograms(ctx); err != nil {
			return err
		}
		return g.run(ctx, r)
	})

	var refusal *Refusal
	switch {
	case ctx.Err() != nil:
	case err == nil:
		// An item that a codemod has done says nothing of the worker's key. It goes on until its next fault.
		if !needsModel || g.spent().Tokens > 0 {
			n.prove(d)
		}
	case len(g.members) > 0 && n.fitness.takeProof(d):
		g.blame(err)
	default:
		refusal = n.leave(d, began, err)
	}
	for _, m := range g.members {
		n.Log.Info().Str("batch", a.Batch).Str("agent", m.attempt.Agent).Str("next", string(m.out.Step)).Int("tokens", m.out.Used.Tokens).Msg("attempt")
	}
	report := reportOf(g.members)
	report.Fits = g.fits
	report.Refusal = refusal
	return report
}

func reportOf(members []*member) Report {
	if len(members) == 0 {
		return Report{Outcome: Outcome{Step: StepSkipped}}
	}
	report := Report{Outcome: members[0].out}
	for _, m := range members[1:] {
		report.More = append(report.More, m.out)
	}
	return report
}

// blame makes err the fault of the last turn that did not reach the lander.
func (g *group) blame(err error) {
	for i := range slices.Backward(g.members) {
		if out := &g.members[i].out; out.Step != StepLand {
			out.Step = StepFault
			out.Problem = err.Error()
			return
		}
	}
}

// spent returns what the turns have cost in this attempt.
func (g *group) spent() Amount {
	var sum Amount
	for _, m := range g.members {
		sum = sum.Plus(m.out.Used).Plus(m.out.Wasted).Minus(m.attempt.Used)
	}
	return sum
}

func (g *group) run(ctx context.Context, r *replica) error {
	defer func() {
		for _, m := range g.members {
			m.unlock()
		}
	}()
	began := time.Now()
	timeUp := time.After(maxGroupTime)
	var err error
	next := g.Attempt
	for more := true; more; next, more = g.next() {
		m := &member{attempt: next, out: Outcome{Step: StepPaused, Used: next.Used}, unlock: func() {}}
		g.members = append(g.members, m)
		err = g.advanceLast(ctx, r, timeUp)
		if err != nil || ctx.Err() != nil {
			break
		}
		if m.stage != nil && m.stage.forLander() {
			g.measure(time.Since(began))
		}
	}
	return cmp.Or(r.pushMembers(ctx, g.members), err)
}

// advanceLast works on the latest member. If the time is up meanwhile, it lets go of all the other turns.
func (g *group) advanceLast(ctx context.Context, r *replica, timeUp <-chan time.Time) error {
	last := len(g.members) - 1
	if len(g.More) == 0 {
		return r.advance(ctx, g.members[last])
	}
	done := make(chan error, 1)
	go func() { done <- r.advance(ctx, g.members[last]) }()
	select {
	case err := <-done:
		return err
	case <-timeUp:
	}
	g.More = nil
	earlier := g.members[:last:last]
	if err := r.pushMembers(ctx, earlier); err == nil { // otherwise the last push tries again
		g.ahead(reportOf(append(earlier, &member{out: Outcome{Step: StepWorking}})))
	}
	return <-done
}

// measure works out from the members so far how many items a group should have.
func (g *group) measure(took time.Duration) {
	n := len(g.members)
	g.fits = max(1, int(time.Duration(n)*groupTime/max(took, time.Millisecond)))
	if g.members[n-1].waited >= paidWait {
		g.fits = min(g.fits, n)
	}
}

// next returns the attempt at the next turn, unless the group is to end.
func (g *group) next() (Attempt, bool) {
	last := g.members[len(g.members)-1]
	if len(g.members) > len(g.More) || last.stage == nil || last.waited >= paidWait {
		return Attempt{}, false
	}
	var out Outcome
	if err := out.setStep(last.stage, last.result); err != nil || out.Step != StepLand || (out.Failed && g.UntilFailure) {
		return Attempt{}, false
	}
	spent := g.spent()
	next := Attempt{Ref: g.Ref, Turn: Turn{Turn: g.More[len(g.members)-1]}, Tip: g.Tip}
	// With less than half of the grant, it might well starve. A part that is 0 is no limit.
	if g.Grant.Tokens > 0 {
		next.Grant.Tokens = g.Grant.Tokens - spent.Tokens
	}
	if g.Grant.Cost > 0 {
		next.Grant.Cost = g.Grant.Cost - spent.Cost
	}
	return next, 2*next.Grant.Tokens >= g.Grant.Tokens && 2*next.Grant.Cost >= g.Grant.Cost
}
