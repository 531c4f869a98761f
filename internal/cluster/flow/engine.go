// Package flow is a [cluster.Engine] on Temporal.
package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/converter"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/orchestrator"
)

const (
	// maxListed is how many batches List returns.
	maxListed = 20
	// pollGap is twice the length of a poll. The server lists a worker for minutes after it has gone.
	pollGap = 2 * time.Minute
)

// Engine is a connection to a Temporal server. It is safe for concurrent use, and must be closed.
type Engine struct {
	client             client.Client
	maxEvents          int
	address, namespace string
}

// Dial connects to the server that Temporal's own variables and configuration file name.
func Dial(ctx context.Context, env configs.Env, log zerolog.Logger) (cluster.Engine, error) {
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{EnvLookup: lookup(env.List())})
	if err != nil {
		return nil, fmt.Errorf("read Temporal's settings: %w", err)
	}
	options.Logger = logger{log}
	e := &Engine{address: cmp.Or(options.HostPort, client.DefaultHostPort), namespace: cmp.Or(options.Namespace, client.DefaultNamespace)}
	if e.client, err = client.DialContext(ctx, options); err != nil {
		return nil, fmt.Errorf("%w. Start one with temporal server start-dev, or set TEMPORAL_ADDRESS", e.explain(err))
	}
	return e, nil
}

// Close implements [cluster.Engine].
func (e *Engine) Close() { e.client.Close() }

func (e *Engine) explain(err error) error {
	if _, ok := errors.AsType[*serviceerror.NamespaceNotFound](err); ok {
		return fmt.Errorf("the Temporal server at %s has no namespace %q; create it, or set TEMPORAL_NAMESPACE", e.address, e.namespace)
	} else if _, ok := errors.AsType[*serviceerror.NotFound](err); ok {
		return cluster.ErrUnknown
	} else if err != nil {
		return fmt.Errorf("the Temporal server at %s: %w", e.address, err)
	}
	return nil
}

// Start implements [cluster.Engine].
func (e *Engine) Start(ctx context.Context, o cluster.Order) error {
	_, err := e.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: workflowID(o.Batch), TaskQueue: o.Queue, Memo: map[string]any{memoOrder: o}, WorkflowExecutionErrorWhenAlreadyStarted: true,
	}, workflowBatch, state{Order: o, MaxEvents: e.maxEvents})
	if _, ok := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); ok {
		if s, err := e.Status(ctx, o.Batch); err != nil || s.Job == o.Job {
			return err
		}
		return errors.New("the batch is running already; muster-cluster attach follows it")
	}
	return e.explain(err)
}

// Status implements [cluster.Engine]. It needs no worker.
func (e *Engine) Status(ctx context.Context, batch string) (cluster.Status, error) {
	described, err := e.client.DescribeWorkflow(ctx, workflowID(batch), "")
	if err != nil {
		return cluster.Status{}, e.explain(err)
	}
	return e.status(ctx, described.RawResponse.WorkflowExecutionInfo)
}

func (e *Engine) status(ctx context.Context, info *workflowpb.WorkflowExecutionInfo) (s cluster.Status, err error) {
	if err := converter.GetDefaultDataConverter().FromPayload(info.GetMemo().GetFields()[memoOrder], &s.Order); err != nil || s.Batch == "" {
		return s, cluster.ErrUnknown
	}
	switch info.Status {
	case enums.WORKFLOW_EXECUTION_STATUS_RUNNING, enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
	case enums.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		if err = e.explain(e.client.GetWorkflow(ctx, info.Execution.WorkflowId, info.Execution.RunId).Get(ctx, &s.End)); err == nil {
			s.Progress = s.End.Progress
		}
	default:
		s.End = &cluster.End{Status: orchestrator.StatusInterrupted, Reason: "the batch's workflow ended as " + strings.ToLower(info.Status.String()), Progress: s.Progress}
	}
	return s, err
}

// Cancel implements [cluster.Engine].
func (e *Engine) Cancel(ctx context.Context, batch string) error {
	return e.explain(e.client.CancelWorkflow(ctx, workflowID(batch), ""))
}

// List implements [cluster.Engine].
func (e *Engine) List(ctx context.Context) (list []cluster.Status, err error) {
	found, err := e.client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
		PageSize: 5 * maxListed, Query: fmt.Sprintf("WorkflowType = %q AND ExecutionStatus != 'ContinuedAsNew'", workflowBatch),
	})
	var ids []string
	for _, info := range found.GetExecutions() {
		ids = append(ids, strings.TrimPrefix(info.Execution.WorkflowId, workflowID("")))
	}
	slices.Sort(ids) // they begin with the time
	ids = slices.Compact(ids)
	for _, id := range slices.Backward(ids[max(0, len(ids)-maxListed):]) {
		if s, err := e.Status(ctx, id); err == nil {
			list = append(list, s)
		} else if !errors.Is(err, cluster.ErrUnknown) {
			return nil, err
		}
	}
	return list, e.explain(err)
}

// Staff implements [cluster.Engine]. It goes by those who ask for workflow tasks, since a busy worker asks for no activities.
func (e *Engine) Staff(ctx context.Context, queue string) (staff cluster.Staff, err error) {
	described, err := e.client.DescribeTaskQueue(ctx, queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	for _, poller := range described.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < pollGap {
			staff.Attempts = staff.Attempts || strings.Contains(poller.Identity, roleAttempts)
			staff.Lands = staff.Lands || strings.Contains(poller.Identity, roleLands)
		}
	}
	return staff, e.explain(err)
}

type lookup []string

func (l lookup) Environ() []string { return l }

func (l lookup) LookupEnv(name string) (string, bool) {
	value := configs.Env(l).Get(name)
	return value, value != ""
}

// logger gives the SDK's log to muster's, a level lower: it retries what it warns of.
type logger struct{ zerolog.Logger }

func (l logger) Debug(string, ...any)            {}
func (l logger) Info(msg string, fields ...any)  { l.Logger.Debug().Fields(fields).Msg(msg) }
func (l logger) Warn(msg string, fields ...any)  { l.Logger.Debug().Fields(fields).Msg(msg) }
func (l logger) Error(msg string, fields ...any) { l.Logger.Warn().Fields(fields).Msg(msg) }
