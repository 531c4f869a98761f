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
	began  time.Time // of the run's span
	agents map[string]*agent
	// admitted has, by agent, the task call that is about to start it.
	admitted map[string]string
	// earlier has, by agent, the tasks that a resume continues.
	earlier map[string]orchestrator.TaskInfo
}

// agent is an agent's open span, with those of its running tool calls.
type agent struct {
	trace.Span
	calls map[string]trace.Span
	// unsent are the messages since its last reply, if content is wanted.
	unsent []workers.Message
}

func newSpans(outer context.Context, tracer trace.Tracer, content bool) *spans {
	return &spans{
		tracer:   tracer,
		outer:    outer,
		content:  content,
		agents:   map[string]*agent{},
		admitted: map[string]string{},
		earlier:  map[string]orchestrator.TaskInfo{},
	}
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
		addEvent(s.agent(e.Agent, e.Time), "muster.submitted", e.Time)
	case orchestrator.EventLanding:
		addEvent(s.agent(e.Agent, e.Time), "muster.landing", e.Time, landingAttributes(e.Landing)...)
	case orchestrator.EventEscalated:
		rung := attribute.Int("muster.rung", e.Escalation.Rung)
		addEvent(s.agent(e.Agent, e.Time), "muster.escalated", e.Time, rung)
	case orchestrator.EventSent, orchestrator.EventQuestion, orchestrator.EventStopping:
		s.supervision(e)
	case orchestrator.EventSettled:
		addEvent(s.run, "muster.settled", e.Time, landingAttributes(e.Landing)...)
	case orchestrator.EventBatch:
		s.run.SetAttributes(attribute.Int("muster.batch.items", e.Batch.Total))
	case orchestrator.EventAgentFinished, orchestrator.EventAgentPaused:
		s.finishAgent(e)
	case orchestrator.EventRunFinished:
		s.finishRun(e)
	}
}

func addEvent(span trace.Span, name string, at time.Time, attrs ...attribute.KeyValue) {
	span.AddEvent(name, trace.WithTimestamp(at), trace.WithAttributes(attrs...))
}

// supervision records a message, a question or a stop. It goes on the run's span if its agent has none open.
func (s *spans) supervision(e orchestrator.Event) {
	span := s.run
	if a := s.agents[e.Agent]; a != nil {
		span = a.Span
	}
	var attrs []attribute.KeyValue
	if e.Agent != "" {
		attrs = append(attrs, keyAgentID.String(e.Agent))
	}
	words := e.Text
	switch {
	case e.Question != nil:
		words = e.Question.Text
		attrs = append(attrs, attribute.Bool("muster.nobody", e.Question.Nobody))
	case e.Kind != "":
		attrs = append(attrs, attribute.String("muster.kind", string(e.Kind)))
	default:
		attrs = append(attrs, attribute.String("muster.from", cmp.Or(e.From, "user")))
	}
	if s.content {
		attrs = append(attrs, attribute.String("muster.text", clip(words, maxContent)))
	}
	addEvent(span, "muster."+string(e.Type), e.Time, attrs...)
}

// start opens a span that is named, by convention, after its operation and subject.
func (s *spans) start(parent trace.Span, operation, subject string, at time.Time, attrs ...attribute.KeyValue) trace.Span {
	ctx := s.outer
	if parent != nil {
		ctx = trace.ContextWithSpan(ctx, parent)
	}
	kind := trace.SpanKindInternal
	if operation == operationChat {
		kind = trace.SpanKindClient
	}
	attrs = append(attrs, keyOperation.String(operation), keyConversation.String(s.runID))
	name := strings.TrimSpace(operation + " " + subject)
	_, span := s.tracer.Start(ctx, name, trace.WithTimestamp(at), trace.WithSpanKind(kind), trace.WithAttributes(attrs...))
	return span
}

// end ends span, as failed if there is a fault. A fault is a fixed name.
// The reason may quote anything, so it counts as content.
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
	s.began = e.Time
	s.run = s.start(nil, operationWorkflow, "muster", e.Time, keyWorkflow.String("muster"), attribute.Bool("muster.resumed", resumed))
	if s.content {
		request := workers.Message{Role: workers.RoleUser, Text: cmp.Or(e.Text, e.Run.Task)}
		s.run.SetAttributes(inputAttribute([]workers.Message{request}))
	}
}

func (s *spans) finishRun(e orchestrator.Event) {
	r := e.Result
	s.run.SetAttributes(keyStatus.String(string(r.Status)), keyVerify.String(string(r.Verify)), keyFiles.Int(len(r.Files)))
	if len(r.Assumptions) > 0 {
		s.run.SetAttributes(attribute.Int("muster.assumptions", len(r.Assumptions)))
	}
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
		if id == orchestrator.TopAgent { // its workers' requests may have begun before its own first event
			at = s.began
		}
		s.startAgent(id, s.earlier[id], at)
	}
	return s.agents[id]
}

func (s *spans) startAgent(id string, task orchestrator.TaskInfo, at time.Time) {
	delete(s.earlier, id) // before the recursion, so that a cycle of parents ends
	parent := s.run
	if task.Parent != "" && task.Parent != id {
		parentAgent := s.agent(task.Parent, at)
		taskCall := parentAgent.calls[s.admitted[id]]
		parent = cmp.Or(taskCall, parentAgent.Span)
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
	r := e.Report
	fault := ""
	if r.Status != workers.Done && r.Status != workers.Unchanged {
		fault = string(r.Status)
	}
	a := s.agent(e.Agent, e.Time)
	a.SetAttributes(keyStatus.String(string(r.Status)))
	if r.Outcome != "" {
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
	attrs := append(usageAttributes(e.Usage), keyAgentID.String(e.Agent))
	span := s.start(a.Span, operationChat, model, request.Began, attrs...)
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
	a := s.agent(e.Agent, e.Time)
	call := e.Call
	span := s.start(a.Span, operationTool, call.Name, e.Time,
		keyToolName.String(call.Name),
		keyToolType.String("function"),
		keyCallID.String(clip(call.ID, maxReason)),
		keyAgentID.String(e.Agent),
	)
	if s.content {
		span.SetAttributes(keyArguments.String(clip(string(call.Args), maxContent)))
	}
	a.calls[call.ID] = span
}

func (s *spans) message(e orchestrator.Event) {
	a := s.agent(e.Agent, e.Time)
	m := *e.Message
	switch {
	case !s.content || m.Role == workers.RoleAssistant:
	case m.Role == workers.RoleSystem:
		a.SetAttributes(instructionsAttribute(m.Text))
	default:
		a.unsent = append(a.unsent, m)
	}
	if m.Role == workers.RoleTool {
		s.endCall(a, m, e.Time)
	}
}

// endCall ends the span of the call whose result is m.
func (s *spans) endCall(a *agent, m workers.Message, at time.Time) {
	span := a.calls[m.CallID]
	if span == nil { // It never ran, and the tool's name may be any text of the model's.
		addEvent(a, "muster.call_not_run", at, keyErrorType.String(m.Fault))
		return
	}
	if s.content {
		span.SetAttributes(keyResult.String(clip(m.Text, maxContent)))
	}
	s.end(span, at, m.Fault, m.Text)
	delete(a.calls, m.CallID)
}
