// Package flow is a [cluster.Engine] on Temporal.
package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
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
	// listPage is larger, since a batch has a workflow for each of its submissions.
	listPage = 5 * maxListed
)

// Engine is a connection to a Temporal server. It is safe for concurrent use, and must be closed.
type Engine struct {
	client             client.Client
	address, namespace string
	// maxEvents, if set, stands in for the constant.
	maxEvents int
	watcher   watcher
}

// Dial connects to the server that Temporal's own variables and configuration file name.
func Dial(ctx context.Context, env configs.Env, log zerolog.Logger) (cluster.Engine, error) {
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{EnvLookup: lookup(env.List())})
	if err != nil {
		return nil, fmt.Errorf("read Temporal's settings: %w", err)
	}
	options.Logger = logger{log}
	e := &Engine{
		address:   cmp.Or(options.HostPort, client.DefaultHostPort),
		namespace: cmp.Or(options.Namespace, client.DefaultNamespace),
	}
	e.client, err = client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("%w. Start one with temporal server start-dev, or set TEMPORAL_ADDRESS", e.explain(err))
	}
	return e, nil
}

// Close implements [cluster.Engine].
func (e *Engine) Close() { e.client.Close() }

func (e *Engine) explain(err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*serviceerror.NamespaceNotFound](err); ok {
		return fmt.Errorf("the Temporal server at %s has no namespace %q; create it, or set TEMPORAL_NAMESPACE", e.address, e.namespace)
	}
	if _, ok := errors.AsType[*serviceerror.NotFound](err); ok {
		return cluster.ErrUnknown
	}
	return fmt.Errorf("the Temporal server at %s: %w", e.address, err)
}

// Start implements [cluster.Engine].
func (e *Engine) Start(ctx context.Context, o cluster.Order) error {
	options := client.StartWorkflowOptions{
		ID:        workflowID(o.Batch),
		TaskQueue: o.Queue,
		Memo:      map[string]any{memoOrder: o},

		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}
	_, err := e.client.ExecuteWorkflow(ctx, options, workflowBatch, state{Order: o, Places: minPlaces, MaxEvents: e.maxEvents})
	if _, started := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); !started {
		return e.explain(err)
	}
	s, err := e.Status(ctx, o.Batch)
	if err != nil {
		return err
	}
	if s.Job != o.Job {
		return errors.New("the batch is running already; muster-cluster attach follows it")
	}
	return nil
}

// Status implements [cluster.Engine]. It needs no worker.
func (e *Engine) Status(ctx context.Context, batch string) (cluster.Status, error) {
	described, err := e.client.DescribeWorkflow(ctx, workflowID(batch), "")
	if err != nil {
		return cluster.Status{}, e.explain(err)
	}
	info := described.RawResponse.WorkflowExecutionInfo
	var s cluster.Status
	err = converter.GetDefaultDataConverter().FromPayload(info.GetMemo().GetFields()[memoOrder], &s.Order)
	if err != nil || s.Batch == "" {
		return s, cluster.ErrUnknown
	}
	switch info.Status {
	case enums.WORKFLOW_EXECUTION_STATUS_RUNNING, enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
	case enums.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		run := e.client.GetWorkflow(ctx, info.Execution.WorkflowId, info.Execution.RunId)
		if err := run.Get(ctx, &s.End); err != nil {
			return s, e.explain(err)
		}
		s.Progress = s.End.Progress
	default:
		s.End = &cluster.End{
			Status:   orchestrator.StatusInterrupted,
			Reason:   "the batch's workflow ended as " + strings.ToLower(info.Status.String()),
			Progress: s.Progress,
		}
	}
	return s, nil
}

// Cancel implements [cluster.Engine].
func (e *Engine) Cancel(ctx context.Context, batch string) error {
	return e.explain(e.client.CancelWorkflow(ctx, workflowID(batch), ""))
}

// List implements [cluster.Engine].
func (e *Engine) List(ctx context.Context) ([]cluster.Status, error) {
	found, err := e.client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
		PageSize: listPage,
		Query:    fmt.Sprintf("WorkflowType = %q AND ExecutionStatus != 'ContinuedAsNew'", workflowBatch),
	})
	if err != nil {
		return nil, e.explain(err)
	}
	var ids []string
	for _, info := range found.GetExecutions() {
		ids = append(ids, strings.TrimPrefix(info.Execution.WorkflowId, workflowID("")))
	}
	slices.Sort(ids) // they begin with the time
	ids = slices.Compact(ids)
	latest := ids[max(0, len(ids)-maxListed):]

	var list []cluster.Status
	for _, id := range slices.Backward(latest) {
		s, err := e.Status(ctx, id)
		if errors.Is(err, cluster.ErrUnknown) {
			continue
		}
		if err != nil {
			return nil, err
		}
		list = append(list, s)
	}
	return list, nil
}

// Roles implements [cluster.Engine].
func (e *Engine) Roles(ctx context.Context, queue string) (cluster.Roles, error) {
	var roles cluster.Roles
	workers, err := e.workers(ctx, queue)
	for _, identity := range workers {
		roles.Attempts = roles.Attempts || strings.Contains(identity, roleAttempts)
		roles.Lands = roles.Lands || strings.Contains(identity, roleLands)
	}
	return roles, err
}

// lookup gives the SDK muster's environment.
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
