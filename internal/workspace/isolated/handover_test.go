package isolated

import (
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/delivery"
)

func TestAPendingSubmissionGetsTheVerdictOfAnotherWorkspace(t *testing.T) {
	r := newRig(t, noBad)
	landerCfg := r.cfg
	landerCfg.Run.Dir = fixture.Dir(t, nil)
	r.cfg.LandsElsewhere = true
	r.crash()

	sub := changeset.Submission{Seq: 1}
	for agent, edits := range map[string]files{"good": {"a": "x\n"}, "w": {"bad": "x\n"}} {
		s := r.start(agent, edits)
		_, err := s.Submit(t.Context(), sub)
		r.equal(err, changeset.ErrPending)
		kept, err := s.Pause()
		r.equal([]any{kept, err}, []any{changeset.Landing{}, nil})
	}
	r.submit(r.start("idle", nil), sub, changeset.Empty) // this needs no queue
	pending, err := r.w.ExportTasks("good", "w")
	r.must(err)

	start := r.record().Start
	r.must(delivery.Create(landerCfg.Run, delivery.Record{Start: start, Tip: start}))
	lander, err := Open(t.Context(), landerCfg)
	r.must(err)
	defer func() { r.must(lander.Release()) }()
	r.must(lander.ImportTasks(map[string]delivery.Task{"good": pending["good"].Task, "w": pending["w"].Task}))
	verdicts, err := lander.SubmitTogether(t.Context(), []Pending{{Agent: "good", Submission: sub}, {Agent: "w", Submission: sub}})
	r.must(err)
	r.equal([]any{verdicts[0].Outcome, verdicts[1].Outcome}, []any{changeset.Landed, changeset.Returned})

	judged, err := lander.ExportTasks("w")
	r.must(err)
	r.must(r.w.ImportTasks(map[string]delivery.Task{"w": judged["w"].Task}))
	r.equal(r.submit(r.resume(nil), sub, changeset.Returned), verdicts[1])
}
