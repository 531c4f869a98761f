//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// fussy is updater for the workers' key and the model m only.
func fussy(request *s.Request) s.Reply {
	switch {
	case !strings.HasSuffix(request.Header.Get("Authorization"), workerKey):
		return s.Reply{Status: 401}
	case request.Model != "m":
		return s.Reply{Status: 404}
	}
	return updater(request)
}

func TestMisconfiguredWorkersLeaveAndAnotherFinishesTheBatch(t *testing.T) {
	t.Parallel()
	const items = 12
	r := newRig(t, numbered(items), fussy)
	reasons := map[*process]string{}
	for reason, env := range map[string][]string{
		"ANTHROPIC_API_KEY":   {"MUSTER_MODEL=anthropic/claude-sonnet-4-5", "ANTHROPIC_BASE_URL=" + r.model.URL()},
		"refused the API key": {"OPENAI_API_KEY=sk-a-key-that-is-wrong"},
		"HTTP 404":            {"MUSTER_MODEL=misspelt"},
	} {
		home := t.TempDir()
		reasons[r.start("muster-cluster", home, append(r.withModel(home), env...), "worker", "--queue", r.queue, "--parallel", "1")] = reason
	}
	// This one is fit. Its model answers only once all the others have left.
	busy := make(chan struct{})
	other := fixture.LaxServer(t, func(request *s.Request) s.Reply {
		select {
		case <-busy:
		case <-request.Context().Done():
		}
		return updater(request)
	})
	home := t.TempDir()
	fit := r.start("muster-cluster", home, append(r.withModel(home), "OPENAI_BASE_URL="+other.URL()), "worker", "--queue", r.queue, "--parallel", "1")
	r.until("the fit worker had started", func() bool { return strings.Contains(fit.stderr.String(), "serves the queue") })

	submitter := r.do("batch", prompt, "--files", "**/*.txt", "--verify", verifier)
	for worker, reason := range reasons {
		r.until("a worker left", func() bool { return strings.Contains(worker.stderr.String(), "leaving the batch") })
		fixture.Contains(t, worker.stderr.String(), reason)
	}
	close(busy)
	result := submitter.exits(0).result()
	for worker, reason := range reasons {
		fixture.Contains(t, strings.Join(result.Notices, "\n"), fmt.Sprint(worker.Process.Pid, "@"), reason)
	}
	if len(result.Files) != items || len(other.Requests()) != 2*items {
		t.Errorf("%d files changed, with %d requests", len(result.Files), len(other.Requests()))
	}
}

func TestABatchThatNoWorkerCanDoStopsAndTheWorkersServeTheNext(t *testing.T) {
	t.Parallel()
	r := newRig(t, numbered(2), updater)
	worker := r.worker(t.TempDir(), "--yes")
	for _, flag := range []string{"--exec", "--verify"} {
		result := r.do("batch", prompt, "--files", "**/*.txt", flag, "no-such-program now").exits(4).result()
		fixture.Contains(t, *result.Error, "have left the batch", fmt.Sprint(worker.Process.Pid, "@"), `no program "no-such-program"`)
		fixture.Contains(t, r.do("status", result.Run).exits(0).stdout.String(), `"left":[`)
	}
	r.do("batch", prompt, "--files", "**/*.txt").exits(0)
}
