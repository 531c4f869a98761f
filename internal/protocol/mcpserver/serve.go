// Package mcpserver lets other agents delegate to muster through the Model Context Protocol.
package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// maxServedRuns keeps a client in a loop from starting runs without end, each with a budget of its own.
const maxServedRuns = 8

const serverInstructions = `muster carries out large coding tasks in one project with parallel workers, and verifies their changes.
Use run for one task, and batch for one prompt over many files or items. A result whose status is "running" is not the end: call status until it is another.`

// Runner does the work behind the tools of [Serve]. Its methods are called concurrently.
//
// Run, Batch and Resume return when the run has ended, with whatever went wrong in the result.
// They pass each event to observe, and cancelling ctx interrupts them.
type Runner interface {
	Run(ctx context.Context, args RunArgs, observe func(orchestrator.Event)) orchestrator.Result
	Batch(ctx context.Context, args BatchArgs, observe func(orchestrator.Event)) orchestrator.Result
	Resume(ctx context.Context, args ResumeArgs, observe func(orchestrator.Event)) orchestrator.Result
}

// RunFinder reads the project's runs, whichever process they belong to. Its methods are called concurrently.
type RunFinder interface {
	// Find returns a run, given part of its id or "" for the latest.
	Find(id string) (runs.Run, error)
	// Read returns the run's result so far, and passes each of its events to see.
	Read(id string, see func(orchestrator.Event)) (orchestrator.Result, error)
}

// Service is what [Serve] offers.
type Service struct {
	Version string
	Runner  Runner
	Finder  RunFinder
}

// runServer is one client's connection, with the runs that it has started.
type runServer struct {
	Service
	// lifetime ends when the server stops, and all runs with it.
	lifetime context.Context
	working  sync.WaitGroup

	mu sync.Mutex
	// live are the runs that have yet to end, oldest first.
	live []*servedRun
}

// Serve speaks MCP with one client until in ends or ctx is done. It then interrupts the
// runs under way, and returns when they have stopped. A read of in or a write to out may still be pending.
func Serve(ctx context.Context, service Service, in io.Reader, out io.Writer) error {
	lifetime, stop := context.WithCancel(ctx)
	defer stop()
	s := &runServer{Service: service, lifetime: lifetime}
	server := sdk.NewServer(&sdk.Implementation{Name: "muster", Version: service.Version}, &sdk.ServerOptions{
		Instructions: serverInstructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	s.addTools(server)
	err := server.Run(ctx, &sdk.IOTransport{
		Reader: clientInput{in: in, ended: stop},
		Writer: clientOutput{out: out, lifetime: lifetime},
	})
	s.mu.Lock()
	stop() // under the lock, so that no run starts once the wait has begun
	s.mu.Unlock()
	s.working.Wait()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, errStopping):
		return fmt.Errorf("the connection to the MCP client broke: %w", err)
	}
	return nil
}

// launch starts a run, which outlives the call that asked for it.
func (s *runServer) launch(work func(context.Context, *servedRun) orchestrator.Result) (*servedRun, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.lifetime.Err() != nil:
		return nil, errStopping
	case len(s.live) >= maxServedRuns:
		return nil, fmt.Errorf("%d runs are under way already; wait for one with status, or cancel one", len(s.live))
	}
	ctx, interrupt := context.WithCancel(s.lifetime)
	r := &servedRun{interrupt: interrupt, begun: make(chan struct{}), ended: make(chan struct{})}
	s.live = append(s.live, r)
	s.working.Go(func() {
		defer interrupt()
		r.result = work(ctx, r)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.live = slices.DeleteFunc(s.live, func(other *servedRun) bool { return other == r })
		close(r.ended)
	})
	return r, nil
}

// waiter is the arguments of a tool, if they embed [WaitArg].
type waiter interface{ duration() time.Duration }

// runnerMethod is Run, Batch or Resume of a [Runner].
type runnerMethod[Args any] = func(context.Context, Args, func(orchestrator.Event)) orchestrator.Result

// delegating returns the handler of a tool that starts a run and waits for it.
// A client that cancels the call interrupts the run.
func delegating[Args waiter](s *runServer, work runnerMethod[Args]) sdk.ToolHandlerFor[Args, any] {
	return func(ctx context.Context, req *sdk.CallToolRequest, args Args) (*sdk.CallToolResult, any, error) {
		r, err := s.launch(func(ctx context.Context, r *servedRun) orchestrator.Result {
			return work(ctx, args, r.observe)
		})
		if err != nil {
			return nil, nil, err
		}
		r.follow(ctx, req, args.duration())
		if ctx.Err() != nil {
			r.interrupt()
			return nil, nil, ctx.Err()
		}
		report, err := s.reportOn(r, 0)
		if err != nil {
			return nil, nil, err
		}
		return &sdk.CallToolResult{IsError: report.Error != nil}, report, nil
	}
}

// liveRun returns the run with that id if this server works on it, and otherwise nil. It takes the newest of that id,
// since a run can be resumed while its previous call still waits for a hook or a trace collector.
func (s *runServer) liveRun(id string) *servedRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range slices.Backward(s.live) {
		if r.currentProgress().id == id {
			return r
		}
	}
	return nil
}

func (s *runServer) status(ctx context.Context, req *sdk.CallToolRequest, args statusArgs) (*sdk.CallToolResult, any, error) {
	run, err := s.Finder.Find(args.Run)
	if err != nil {
		return nil, nil, err
	}
	if r := s.liveRun(run.ID); r != nil {
		r.follow(ctx, req, args.duration())
		report, err := s.reportOn(r, args.Offset)
		return nil, report, err
	}
	s.awaitOtherProcess(ctx, req, run, args.duration())
	report, err := s.readReport(run.ID, args.Offset)
	return nil, report, err
}

// awaitOtherProcess waits while another process works on a run. It polls, since only the run's lock shows that.
func (s *runServer) awaitOtherProcess(ctx context.Context, req *sdk.CallToolRequest, run runs.Run, wait time.Duration) {
	notify := progressNotifier(ctx, req)
	deadline := time.Now().Add(wait)
	for run.Alive() && time.Now().Before(deadline) && ctx.Err() == nil && s.lifetime.Err() == nil {
		notify(runProgress{id: run.ID, latest: "another process works on it"})
		time.Sleep(progressTick)
	}
}

func (s *runServer) cancel(ctx context.Context, _ *sdk.CallToolRequest, args cancelArgs) (*sdk.CallToolResult, any, error) {
	if args.Run == "" { // which Find would take for the latest
		return nil, nil, errors.New("say which run to cancel, by the id that run, batch or status gave")
	}
	run, err := s.Finder.Find(args.Run)
	if err != nil {
		return nil, nil, err
	}
	alive := run.Alive()
	r := s.liveRun(run.ID)
	if r == nil {
		report, err := s.readReport(run.ID, 0)
		if err == nil && alive && report.Status == servedRunning {
			err = fmt.Errorf("run %s belongs to another process; interrupt it there", run.ID)
		}
		return nil, report, err
	}
	r.interrupt()
	select {
	case <-r.ended:
		return nil, newRunReport(r.result, 0), nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

var errStopping = errors.New("the server is stopping")

// clientInput calls ended at the end of what the client sends. Close leaves it open.
type clientInput struct {
	in    io.Reader
	ended func()
}

func (c clientInput) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	if err != nil {
		c.ended()
	}
	return n, err
}

func (clientInput) Close() error { return nil }

// clientOutput gives up a write once lifetime has ended. The SDK waits for its writes, so a client
// that has stopped reading would otherwise keep the server from ending. Close leaves it open.
type clientOutput struct {
	out      io.Writer
	lifetime context.Context
}

func (c clientOutput) Write(p []byte) (int, error) {
	if c.lifetime.Err() != nil {
		return 0, errStopping
	}
	data := bytes.Clone(p) // the write may outlast this call
	done := make(chan error, 1)
	go func() {
		_, err := c.out.Write(data)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return 0, err
		}
		return len(p), nil
	case <-c.lifetime.Done():
		return 0, errStopping
	}
}

func (clientOutput) Close() error { return nil }
