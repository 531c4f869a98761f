package tracing

import (
	"cmp"
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// interrupted is the error.type of a span that was still open when the one above it ended.
const interrupted = "interrupted"

// spans is the tree of open spans. It forgets what has ended, so that a batch's size does not matter.
type spans struct {
	tracer  trace.Tracer
	outer   context.Context // holds the caller's span, if any
	content bool

	run    trace.Span // nil outside a run
	runID  string
	agents map[string]*agent
	// admitted has, by agent, the task call that is about to start it. earlier has the tasks that a resume continues.
	admitted map[string]string
	earlier  map[string]orchestrator.TaskInfo
}

type agent struct {
	trace.Span
	calls map[string]trace.Span
	// unsent are the messages since its last reply, if content is wanted.
	unsent []workers.Message
}

func newSpans(outer context.Context, tracer trace.Tracer, content bool) *spans {
	return &spans{tracer: tracer, outer: outer, content: content,
		agents: map[string]*agent{}, admitted: map[string]string{}, earlier: map[string]orchestrator.TaskInfo{}}
}

func (s *spans) apply(e orchestrator.Event) {
	if e.Type == orchestrator.EventRunStarted || e.Type == orchestrator.EventRunResumed {
		s.startRun(e)
	}
	if s.run == nil {
		return
	}
	if e.Usage != nil {
		s.modelCall(e)
	}
	switch e.Type {
	case orchestrator.EventAgentStarted:
		s.endAgent(e.Agent, e.Time, interrupted, "")
		s.startAgent(e.Agent, *e.Task, e.Time)
	case orchestrator.EventTodos:
		for _, admission := range e.Admitted {
			s.admitted[admission.Agent] = admission.Call
		}
	case orchestrator.EventCall:
		s.startCall(e)
	case orchestrator.EventMessage:
		s.message(e)
	case orchestrator.EventSubmitted:
		s.agent(e.Agent, e.Time).AddEvent("muster.submitted", trace.WithTimestamp(e.Time))
	case orchestrator.EventLanding:
		s.agent(e.Agent, e.Time).AddEvent("muster.landing", trace.WithTimestamp(e.Time), trace.WithAttributes(landingAttributes(e.Landing)...))
	case orchestrator.EventEscalated:
		rung := attribute.Int("muster.rung", e.Escalation.Rung)
		s.agent(e.Agent, e.Time).AddEvent("muster.escalated", trace.WithTimestamp(e.Time), trace.WithAttributes(rung))
	case orchestrator.EventSettled:
		s.run.AddEvent("muster.settled", trace.WithTimestamp(e.Time), trace.WithAttributes(landingAttributes(e.Landing)...))
	case orchestrator.EventBatch:
		s.run.SetAttributes(attribute.Int("muster.batch.items", e.Batch.Total))
	case orchestrator.EventAgentFinished, orchestrator.EventAgentPaused:
		s.finishAgent(e)
	case orchestrator.EventRunFinished:
		s.finishRun(e)
	}
}

// start opens a span that is named, by convention, after its operation and subject.
func (s *spans) start(parent trace.Span, operation, subject string, at time.Time, attrs ...attribute.KeyValue) trace.Span {
	ctx, kind := s.outer, trace.SpanKindInternal
	if parent != nil {
		ctx = trace.ContextWithSpan(ctx, parent)
	}
	if operation == operationChat {
		kind = trace.SpanKindClient
	}
	attrs = append(attrs, keyOperation.String(operation), keyConversation.String(s.runID))
	_, span := s.tracer.Start(ctx, strings.TrimSpace(operation+" "+subject), trace.WithTimestamp(at), trace.WithSpanKind(kind), trace.WithAttributes(attrs...))
	return span
}

// end marks span as failed if there is a fault, which is a fixed name. The reason may quote anything, so it counts as content.
func (s *spans) end(span trace.Span, at time.Time, fault, reason string) {
	if fault != "" {
		if !s.content {
			reason = ""
		}
		span.SetAttributes(keyErrorType.String(fault))
		span.SetStatus(codes.Error, cmp.Or(clip(reason, maxReason), fault))
	}
	span.End(trace.WithTimestamp(at))
}

func (s *spans) startRun(e orchestrator.Event) {
	s.endRun(e.Time, interrupted, "")
	resumed := e.Type == orchestrator.EventRunResumed
	s.runID = e.Run.ID
	s.run = s.start(nil, operationWorkflow, "muster", e.Time, keyWorkflow.String("muster"), attribute.Bool("muster.resumed", resumed))
	if s.content {
		s.run.SetAttributes(inputAttribute([]workers.Message{{Role: workers.RoleUser, Text: cmp.Or(e.Text, e.Run.Task)}}))
	}
}

func (s *spans) finishRun(e orchestrator.Event) {
	r := e.Result
	s.run.SetAttributes(keyStatus.String(string(r.Status)), keyVerify.String(string(r.Verify)), keyFiles.Int(len(r.Files)))
	if s.content {
		s.run.SetAttributes(outputAttribute(workers.Message{Role: workers.RoleAssistant, Text: r.Summary}))
	}
	if r.Error == nil {
		s.endRun(e.Time, "", "")
	} else {
		s.endRun(e.Time, string(r.Status), *r.Error)
	}
}

func (s *spans) endRun(at time.Time, fault, reason string) {
	if s.run == nil {
		return
	}
	for id := range s.agents {
		s.endAgent(id, at, interrupted, "")
	}
	s.end(s.run, at, fault, reason)
	s.run = nil
}

// agent returns an agent's open span, and opens one for an agent that a resume continues.
func (s *spans) agent(id string, at time.Time) *agent {
	if s.agents[id] == nil {
		s.startAgent(id, s.earlier[id], at)
	}
	return s.agents[id]
}

func (s *spans) startAgent(id string, task orchestrator.TaskInfo, at time.Time) {
	delete(s.earlier, id) // first, so that a circle of parents ends
	parent := s.run
	if task.Parent != "" && task.Parent != id {
		above := s.agent(task.Parent, at)
		parent = cmp.Or(above.calls[s.admitted[id]], above.Span)
	}
	delete(s.admitted, id)
	span := s.start(parent, operationAgent, task.Type, at, keyAgentID.String(id))
	if task.Type != "" {
		span.SetAttributes(keyAgentName.String(task.Type))
	}
	if s.content && task.Title != "" {
		span.SetAttributes(attribute.String("muster.title", clip(task.Title, maxReason)))
	}
	s.agents[id] = &agent{Span: span, calls: map[string]trace.Span{}}
}

func (s *spans) finishAgent(e orchestrator.Event) {
	r, fault := e.Report, ""
	if r.Status != workers.Done && r.Status != workers.Unchanged {
		fault = string(r.Status)
	}
	a := s.agent(e.Agent, e.Time)
	if a.SetAttributes(keyStatus.String(string(r.Status))); r.Outcome != "" {
		a.SetAttributes(landingAttributes(&r.Landing)...)
	}
	s.endAgent(e.Agent, e.Time, fault, r.Reason)
}

func (s *spans) endAgent(id string, at time.Time, fault, reason string) {
	a := s.agents[id]
	if a == nil {
		return
	}
	for _, call := range a.calls {
		s.end(call, at, interrupted, "")
	}
	s.end(a.Span, at, fault, reason)
	delete(s.agents, id)
}

// modelCall records a request that has ended, since only its end is an event.
func (s *spans) modelCall(e orchestrator.Event) {
	request := cmp.Or(e.Request, &orchestrator.RequestInfo{Began: e.Time})
	provider, model := splitModel(request.Model)
	a := s.agent(e.Agent, request.Began)
	span := s.start(a.Span, operationChat, model, request.Began, append(usageAttributes(e.Usage), keyAgentID.String(e.Agent))...)
	if model != "" {
		span.SetAttributes(keyProvider.String(provider), keyModel.String(model))
		a.SetAttributes(keyProvider.String(provider), keyModel.String(model))
	}
	fault := ""
	switch {
	case e.Compaction != nil:
		span.SetAttributes(attribute.String("muster.compaction", e.Compaction.Kind))
	case e.Message == nil:
		fault = "broken_off"
	default:
		span.SetAttributes(keyFinishReasons.StringSlice([]string{finishReason(*e.Message)}))
		if s.content {
			span.SetAttributes(inputAttribute(a.unsent), outputAttribute(*e.Message))
		}
		a.unsent = nil
	}
	s.end(span, e.Time, fault, "")
}

func (s *spans) startCall(e orchestrator.Event) {
	a, call := s.agent(e.Agent, e.Time), e.Call
	span := s.start(a.Span, operationTool, call.Name, e.Time,
		keyToolName.String(call.Name), keyToolType.String("function"), keyCallID.String(clip(call.ID, maxReason)), keyAgentID.String(e.Agent))
	if s.content {
		span.SetAttributes(keyArguments.String(clip(string(call.Args), maxContent)))
	}
	a.calls[call.ID] = span
}

func (s *spans) message(e orchestrator.Event) {
	a, m := s.agent(e.Agent, e.Time), *e.Message
	switch {
	case !s.content || m.Role == workers.RoleAssistant:
	case m.Role == workers.RoleSystem:
		a.SetAttributes(instructionsAttribute(m.Text))
	default:
		a.unsent = append(a.unsent, m)
	}
	if m.Role != workers.RoleTool {
		return
	}
	span := a.calls[m.CallID]
	if span == nil { // It never ran, and the tool's name may be any text of the model's.
		a.AddEvent("muster.call_not_run", trace.WithTimestamp(e.Time), trace.WithAttributes(keyErrorType.String(m.Fault)))
		return
	}
	if s.content {
		span.SetAttributes(keyResult.String(clip(m.Text, maxContent)))
	}
	s.end(span, e.Time, m.Fault, m.Text)
	delete(a.calls, m.CallID)
}
