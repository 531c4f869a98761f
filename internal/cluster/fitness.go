package cluster

import (
	"context"
	"sync"
	"time"
)

// This file has a worker leave a batch that it cannot serve, whatever the cause, while it stays for other batches.
// It need not tell its own faults from the batch's: the batch stops once all its workers have left.

const (
	// secondLook is when a worker that has left tries again, in case the fault was a passing one.
	secondLook = 5 * time.Second
	// laterLooks is the time between further tries, each of which may cost a failed request.
	laterLooks = 5 * time.Minute
)

// Refusal is the answer of a worker that has left a batch.
type Refusal struct {
	Worker string `json:"worker"`
	// Problem names the worker too.
	Problem string `json:"problem"`
	// Lasting says that a second look has failed. Away is how long ago the worker left.
	Lasting bool          `json:"lasting,omitempty"`
	Away    time.Duration `json:"away,omitempty"`
	// Peers are the queue's workers that have the same role. The [Engine] adds them to a lasting refusal.
	Peers []string `json:"peers,omitempty"`
}

func (r *Refusal) Error() string { return r.Problem }

// duty is one of the two things that a worker does for a submission. One with a wrong key can still land.
type duty struct {
	ref   Ref
	lands bool
}

// standing is how a worker has fared at a duty.
type standing struct {
	// proven says that it has done all that the duty takes since its last fault, so the next one may well be an item's.
	proven bool
	// refusal is set from the time that it left until it succeeds again.
	refusal        *Refusal
	left, nextLook time.Time
}

// fitness is safe for concurrent use.
type fitness struct {
	mu     sync.Mutex
	duties map[duty]standing
}

// update returns the refusal that holds after edit, if any.
func (f *fitness) update(d duty, edit func(*standing)) *Refusal {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.duties == nil {
		f.duties = map[duty]standing{}
	}
	s := f.duties[d]
	edit(&s)
	f.duties[d] = s
	if s.refusal == nil {
		return nil
	}
	refusal := *s.refusal
	refusal.Away = time.Since(s.left)
	return &refusal
}

// refusal returns nil if the worker is to try the duty.
func (f *fitness) refusal(d duty) *Refusal {
	var due bool
	refusal := f.update(d, func(s *standing) { due = !time.Now().Before(s.nextLook) })
	if due {
		return nil
	}
	return refusal
}

// prove notes that the worker can do a duty, and says so if it had left.
func (n *Node) prove(d duty) {
	_ = n.fitness.update(d, func(s *standing) {
		if s.refusal != nil {
			n.Log.Info().Str("batch", d.ref.Batch).Msg("back in the batch")
		}
		*s = standing{proven: true}
	})
}

// takeProof reports whether the worker had been proven, which it is no longer.
func (f *fitness) takeProof(d duty) (proven bool) {
	_ = f.update(d, func(s *standing) {
		proven = s.proven
		s.proven = false
	})
	return proven
}

// leave gives up a duty because of err, and says so. began is when the work that failed began. Work that was
// under way when the worker left is no second look, however late it fails.
func (n *Node) leave(d duty, began time.Time, err error) *Refusal {
	return n.fitness.update(d, func(s *standing) {
		now := time.Now()
		if s.refusal == nil {
			*s = standing{left: now, nextLook: now.Add(secondLook)}
			n.Log.Warn().Str("batch", d.ref.Batch).Msgf("leaving the batch to other workers: %v", err)
		}
		lookedAgain := !began.Before(s.nextLook)
		if lookedAgain {
			s.nextLook = now.Add(laterLooks)
			n.Log.Warn().Str("batch", d.ref.Batch).Msgf("staying out of the batch, with the next try in %s: %v", laterLooks, err)
		}
		wasLasting := s.refusal != nil && s.refusal.Lasting
		s.refusal = &Refusal{Worker: n.Name, Problem: err.Error(), Lasting: lookedAgain || wasLasting}
	})
}

// serveAsLander is [Node.serve] for a page or a round. Its error is a [Refusal], unless ctx has ended.
func (n *Node) serveAsLander(ctx context.Context, ref Ref, work func(*replica) error) error {
	d := duty{ref: ref, lands: true}
	if refusal := n.fitness.refusal(d); refusal != nil {
		return refusal
	}
	began := time.Now()
	err := n.serve(ctx, ref, work)
	if err != nil && ctx.Err() == nil {
		return n.leave(d, began, err)
	}
	if err == nil {
		n.prove(d)
	}
	return err
}
