package mcpserver

import (
	"context"
	"fmt"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

const (
	// progressTick is the least time between notifications, so that a fast batch does not flood a client.
	progressTick = 250 * time.Millisecond
	// heartbeat is the most time between notifications, since some clients take silence for a hang.
	heartbeat = 10 * time.Second
	// minProgressStep is added when there is no step to count, since the protocol wants each number above the last.
	minProgressStep = 1.0 / (1 << 16)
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
		p.steps = e.Batch.Done + e.Batch.Unchanged + e.Batch.Failed
		p.total = e.Batch.Total
	case orchestrator.EventItem:
		p.steps = min(p.steps+1, p.total)
		p.latest = e.Item.Item + ": " + string(e.Item.Status)
	case orchestrator.EventAgentStarted:
		p.latest = e.Agent + ": " + e.Task.Title
	case orchestrator.EventCall:
		p.latest = e.Agent + ": " + e.Call.Name
	case orchestrator.EventSubmitted:
		p.latest = e.Agent + ": landing its change"
	case orchestrator.EventAgentFinished:
		p.latest = e.Agent + ": " + string(e.Report.Status)
	case orchestrator.EventSent, orchestrator.EventQuestion, orchestrator.EventStopping:
		if what := ui.Supervision(e); what != "" {
			p.latest = ui.Subject(e) + ": " + what
		}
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

// observe only updates the progress and sends nothing, so that a client which reads slowly cannot hold up the run.
func (r *servedRun) observe(e orchestrator.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	hadID := r.progress.id != ""
	r.progress.apply(e)
	if !hadID && r.progress.id != "" {
		close(r.begun)
	}
}

func (r *servedRun) currentProgress() runProgress {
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
	begun := r.begun
	// Each of the two channels is set to nil once it has fired.
	for begun != nil || timeUp != nil {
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
		notify(r.currentProgress())
	}
}

// progressNotifier returns a function that tells the client what is new, if its call asked for progress.
func progressNotifier(ctx context.Context, req *sdk.CallToolRequest) func(runProgress) {
	token := req.Params.GetProgressToken()
	var last runProgress
	var number float64
	lastTime := time.Now()
	return func(p runProgress) {
		due := p != last || time.Since(lastTime) >= heartbeat
		if token == nil || !due {
			return
		}
		last = p
		lastTime = time.Now()
		number = max(float64(p.steps), number+minProgressStep)
		params := &sdk.ProgressNotificationParams{ProgressToken: token, Progress: number, Message: p.String()}
		if p.total > 0 {
			params.Total = max(float64(p.total), number)
		}
		_ = req.Session.NotifyProgress(ctx, params) // a broken connection ends the server
	}
}
