package mcpserver

import (
	"context"
	"fmt"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

const (
	// progressTick is the least time between notifications, so that a fast batch does not flood a client.
	progressTick = 250 * time.Millisecond
	// progressBeat is the most, for clients that take silence for a hang.
	progressBeat = 10 * time.Second
	// progressNudge is added when there is no step to count, since the protocol wants each number above the last.
	progressNudge = 1.0 / (1 << 16)
	// maxProgressText fits a status line.
	maxProgressText = 160
)

// runProgress is how far a run has come.
type runProgress struct {
	id string
	// steps are a batch's ended items out of total, or else the model requests so far.
	steps, total int
	latest       string
}

func (p *runProgress) apply(e orchestrator.Event) {
	if e.Usage != nil && p.total == 0 {
		p.steps++
	}
	switch e.Type {
	case orchestrator.EventRunStarted, orchestrator.EventRunResumed:
		*p = runProgress{id: e.Run.ID, latest: "started"}
	case orchestrator.EventBatch:
		p.steps, p.total = e.Batch.Done+e.Batch.Unchanged+e.Batch.Failed, e.Batch.Total
	case orchestrator.EventItem:
		p.steps, p.latest = min(p.steps+1, p.total), e.Item.Item+": "+string(e.Item.Status)
	case orchestrator.EventAgentStarted:
		p.latest = e.Agent + ": " + e.Task.Title
	case orchestrator.EventCall:
		p.latest = e.Agent + ": " + e.Call.Name
	case orchestrator.EventSubmitted:
		p.latest = e.Agent + ": landing its change"
	case orchestrator.EventAgentFinished:
		p.latest = e.Agent + ": " + string(e.Report.Status)
	case orchestrator.EventNotice:
		p.latest = e.Text
	}
}

func (p runProgress) String() string {
	latest := text.Printable(text.OneLine(text.Clip(p.latest, maxProgressText)))
	switch {
	case p.id == "":
		return "starting"
	case p.total > 0:
		return fmt.Sprintf("run %s: %d of %d items; %s", p.id, p.steps, p.total, latest)
	}
	return fmt.Sprintf("run %s: %s", p.id, latest)
}

// servedRun is a run that this server works on.
type servedRun struct {
	interrupt context.CancelFunc
	// begun is closed once it has an id, which a run that is refused never gets. ended is closed once it has its result.
	begun, ended chan struct{}
	result       orchestrator.Result

	mu       sync.Mutex
	progress runProgress
}

// observe only takes note, so that a client which reads slowly cannot hold up the run.
func (r *servedRun) observe(e orchestrator.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	unnamed := r.progress.id == ""
	if r.progress.apply(e); unnamed && r.progress.id != "" {
		close(r.begun)
	}
}

func (r *servedRun) now() runProgress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress
}

// follow reports progress until the run ends, ctx is done, or wait has passed and the run has an id to give.
func (r *servedRun) follow(ctx context.Context, req *sdk.CallToolRequest, wait time.Duration) {
	notify := progressNotifier(ctx, req)
	ticker := time.NewTicker(progressTick)
	defer ticker.Stop()
	timeUp := time.After(wait)
	for begun := r.begun; begun != nil || timeUp != nil; {
		select {
		case <-begun:
			begun = nil
		case <-timeUp:
			timeUp = nil
		case <-ticker.C:
		case <-r.ended:
			return
		case <-ctx.Done():
			return
		}
		notify(r.now())
	}
}

// progressNotifier returns a function that tells the client what is new, if its call asked for progress.
func progressNotifier(ctx context.Context, req *sdk.CallToolRequest) func(runProgress) {
	token := req.Params.GetProgressToken()
	var last runProgress
	lastTime, number := time.Now(), 0.0
	return func(p runProgress) {
		if token == nil || p == last && time.Since(lastTime) < progressBeat {
			return
		}
		last, lastTime, number = p, time.Now(), max(float64(p.steps), number+progressNudge)
		params := &sdk.ProgressNotificationParams{ProgressToken: token, Progress: number, Message: p.String()}
		if p.total > 0 {
			params.Total = max(float64(p.total), number)
		}
		_ = req.Session.NotifyProgress(ctx, params) // a broken connection ends the server
	}
}
