package cluster

import (
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/orchestrator"
)

// stageV1 is a stage of version 1. A worker that submitted a change went on as if that
// had landed, and stored the events which followed as Tail, and the result as Item.
type stageV1 struct {
	stage
	Tail    []orchestrator.Event `json:"tail"`
	Notices []string             `json:"notices"`
}

// verdictV1 is what a round of version 1 says of a change that landed. It is zero for any other.
type verdictV1 struct {
	landing *changeset.Landing
	time    time.Time
}

// upgradeStage turns a stage of version 1 into today's. With a verdict, the tail joins
// the events, corrected by what really happened. Without one, the change still waits for it.
func upgradeStage(old stageV1, verdict verdictV1) *stage {
	s := &old.stage
	for _, text := range old.Notices {
		s.addNotice(notice{Text: text, Lasting: journal.Format1NoticeLasts(text)})
	}
	if s.Submission == nil || s.Item == nil {
		return s
	}
	if verdict.landing == nil {
		s.Seconds = s.Item.Seconds
		s.Item = nil
		return s
	}
	for _, e := range old.Tail {
		e.Time = verdict.time
		if e.Landing != nil {
			e.Landing = verdict.landing
		}
		if e.Report != nil {
			e.Report.Verify = verdict.landing.Verify
		}
		s.Events = append(s.Events, e)
	}
	return s
}
