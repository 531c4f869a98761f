package journal_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/orchestrator"
)

const sample = `{"version":2,"seq":1,"type":"run_started","run":{"id":"r","dir":"/p","task":"GO"}}
{"seq":2,"type":"agent_started","agent":"main","task":{"type":"code"}}
{"seq":3,"type":"message","agent":"main","why":"task","message":{"role":"user","text":"GO"}}
{"seq":4,"type":"message","agent":"main","message":{"role":"assistant","calls":[{"id":"1","name":"read","args":{}}]},"usage":{"requests":1}}
{"seq":5,"type":"of_a_later_release"}
{"seq":6,"type":"compacted","agent":"main","compaction":{"messages":[]}}
{"seq":7,"type":"agent_finished","agent":"main","report":{"status":"done"}}
`

func TestAJournalCutAnywhereGoesOn(t *testing.T) {
	dir := t.TempDir()
	for size := strings.Index(sample, "\n") + 1; size <= len(sample); size += 7 {
		fixture.Write(t, dir, fixture.Files{runs.JournalFile: sample[:size] + strings.Repeat("\x00", size%3)})
		var state orchestrator.State
		w, err := journal.Open(dir, state.Apply)
		if whole := strings.Count(sample[:size], "\n"); err != nil || state.Seq != whole {
			t.Fatalf("cut at %d: read %d of %d records: %v", size, state.Seq, whole, err)
		}
		if err := w.Append(orchestrator.Event{Seq: state.Seq + 1, Type: orchestrator.EventNotice, Text: "on"}); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		var again orchestrator.State
		if err := journal.Read(dir, again.Apply); err != nil || len(again.Notices) != 1 {
			t.Fatalf("cut at %d: notices %q, %v", size, again.Notices, err)
		}
	}
}

// FuzzRead holds that whatever the reader lets through, the reducer can take.
func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, content string) {
		var history orchestrator.History
		if err := journal.Read(fixture.Dir(t, fixture.Files{runs.JournalFile: content}), history.Apply); err == nil && history.Seq > strings.Count(content, "\n") {
			t.Errorf("%d records in %q", history.Seq, content)
		}
	})
}
