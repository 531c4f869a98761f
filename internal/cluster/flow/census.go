package flow

import (
	"context"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// This file finds a queue's workers. The server knows only who has lately polled a queue, and lists those for minutes after they have gone.

const (
	// pollGap is twice the length of a poll.
	pollGap = 2 * time.Minute
	// signOffTime is enough for a poll to reach the server.
	signOffTime = 300 * time.Millisecond
)

// stoppedQueue never has a task. Its pollers are the workers of queue that have stopped.
func stoppedQueue(queue string) string { return queue + "-stopped" }

// signOff spares others the wait for a worker that has stopped. If it fails, they wait for pollGap.
func (e *Engine) signOff(queue, identity string) {
	ctx, cancel := context.WithTimeout(context.Background(), askTime) // the server refuses a poll with a short deadline
	defer cancel()
	time.AfterFunc(signOffTime, cancel)
	_, _ = e.client.WorkflowService().PollWorkflowTaskQueue(ctx, &workflowservice.PollWorkflowTaskQueueRequest{
		Namespace: e.namespace,
		TaskQueue: &taskqueue.TaskQueue{Name: stoppedQueue(queue), Kind: enums.TASK_QUEUE_KIND_NORMAL},
		Identity:  identity,
	})
}

// workers returns the identities of a queue's workers, in no order.
func (e *Engine) workers(ctx context.Context, queue string) ([]string, error) {
	polled, err := e.lastPolls(ctx, queue)
	if err != nil {
		return nil, err
	}
	stopped, err := e.lastPolls(ctx, stoppedQueue(queue))
	if err != nil {
		return nil, err
	}
	var identities []string
	for identity, last := range polled {
		// The end of a poll counts too, and the server may notice it just after the sign-off.
		if time.Since(last) < pollGap && last.After(stopped[identity].Add(signOffTime)) {
			identities = append(identities, identity)
		}
	}
	return identities, nil
}

// lastPolls returns when each identity last asked for a workflow task. A busy worker asks for no activities.
func (e *Engine) lastPolls(ctx context.Context, queue string) (map[string]time.Time, error) {
	polls := map[string]time.Time{}
	note := func(identity string, at time.Time) {
		if at.After(polls[identity]) {
			polls[identity] = at
		}
	}
	described, err := e.client.DescribeTaskQueue(ctx, queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	if err != nil {
		return nil, e.explain(err)
	}
	for _, poller := range described.GetPollers() {
		note(poller.Identity, poller.GetLastAccessTime().AsTime())
	}

	// That was only the first of the queue's partitions. This covers all, but may be seconds old, and some servers lack it.
	whole, _ := e.client.DescribeTaskQueueEnhanced(ctx, client.DescribeTaskQueueEnhancedOptions{
		TaskQueue:      queue,
		TaskQueueTypes: []client.TaskQueueType{client.TaskQueueTypeWorkflow},
		ReportPollers:  true,
	})
	for _, poller := range whole.VersionsInfo[""].TypesInfo[client.TaskQueueTypeWorkflow].Pollers {
		note(poller.Identity, poller.LastAccessTime)
	}
	return polls, nil
}
