package cluster

import (
	"encoding/json"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/journal"
)

// UnmarshalJSON also reads the bare text that version 1 had for a notice.
func (n *notice) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &n.Text) == nil {
		n.Lasting = journal.Format1NoticeLasts(n.Text)
		return nil
	}
	type fields notice // without this method
	return json.Unmarshal(data, (*fields)(n))
}

// upgrade turns a stage of version 1 into today's. Its worker went on as if a submitted change had landed,
// and stored the events which followed as TailV1, and the result as Item. With a verdict, the tail joins
// the events, corrected by what really happened. Without one, the change still waits for it.
func (s *stage) upgrade(verdict *changeset.Landing, judged time.Time) {
	if s.Submission == nil || s.Item == nil { // today's stages never have both
		return
	}
	tail := s.TailV1
	s.TailV1 = nil
	if verdict == nil {
		s.Seconds = s.Item.Seconds
		s.Item = nil
		return
	}
	for _, e := range tail {
		e.Time = judged
		if e.Landing != nil {
			e.Landing = verdict
		}
		if e.Report != nil {
			e.Report.Verify = verdict.Verify
		}
		s.Events = append(s.Events, e)
	}
}
