package adapter

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/internal/model/retry"
	"github.com/muster/muster/workers"
)

// statusOverloaded is Anthropic's, which routers pass on.
const statusOverloaded = 529

func failure(kind workers.ErrorKind, format string, args ...any) *workers.ModelError {
	return &workers.ModelError{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// misconfigured is a refusal that any request would get from this model at this address.
func misconfigured(format string, args ...any) *workers.ModelError {
	fault := failure(workers.KindRefused, format, args...)
	fault.Misconfigured = true
	return fault
}

// unreachable is a failure to connect. It keeps its cause, by which a retrying
// caller can tell a wrong address from a server in trouble.
type unreachable struct {
	*workers.ModelError
	cause *net.OpError
}

func (u unreachable) Unwrap() []error { return []error{u.ModelError, u.cause} }

// overload is a failure that fewer requests at once would avoid.
type overload struct{ *workers.ModelError }

func (o overload) Unwrap() error { return o.ModelError }

// Overloaded tells a pacing caller to send less.
func (overload) Overloaded() bool { return true }

// explain turns whatever ended a request into a [*workers.ModelError]. ctx is the one that the request was made with.
func (x *exchange) explain(ctx context.Context, err error) error {
	e := x.endpoint
	if known, ok := errors.AsType[overload](err); ok {
		return known
	}
	if known, ok := errors.AsType[*Refusal](err); ok {
		return known
	}
	if known, ok := errors.AsType[*workers.ModelError](err); ok {
		return known
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // its text repeats the URL, credentials included
	}
	op, isOp := errors.AsType[*net.OpError](err)
	_, badCert := errors.AsType[*tls.CertificateVerificationError](err)
	detail := e.quote(err.Error())
	switch {
	case errors.Is(context.Cause(ctx), errIdle):
		return failure(workers.KindUnavailable, "%s sent nothing for %v; if it needs longer, set its provider's timeout", e.base, x.silence)
	case errors.Is(err, errTooLarge):
		return failure(workers.KindRefused, "the reply from %s is too large; set max_output_tokens to stop a model that runs on", e.base)
	case errors.Is(err, http.ErrSchemeMismatch):
		return misconfigured("%s does not speak HTTPS; start the base URL with http://", e.base)
	case badCert:
		return misconfigured("cannot trust %s (%s); check the base URL, or name its authority's certificate in SSL_CERT_FILE", e.base, detail)
	case isOp && op.Op == "proxyconnect":
		fault := failure(workers.KindUnavailable, "cannot reach the proxy for %s (%s); check HTTPS_PROXY, HTTP_PROXY and NO_PROXY", e.base, detail)
		return unreachable{ModelError: fault, cause: op}
	case isOp && op.Op == "dial":
		fault := failure(workers.KindUnavailable, "cannot reach %s (%s); check the base URL, and that the server is running", e.base, detail)
		return unreachable{ModelError: fault, cause: op}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return failure(workers.KindUnavailable, "%s ended its reply before it was complete", e.base)
	default:
		return failure(workers.KindUnavailable, "the request to %s failed: %s", e.base, detail)
	}
}

// serverError is a server's account of a failure.
type serverError struct {
	// status is the HTTP status or, for an error inside a 200, the one that it claims.
	status  int
	message string
	// words is the message and its codes in lower case. Servers agree on
	// nothing better than wording to tell failures apart.
	words string
	page  bool // the body is HTML
	spent bool // the body matches accountSpent
	// written is the model's output, if the server could not read a call in it.
	written string
}

// accountSpent matches Anthropic's spending limits, which have the status and type of a rate limit or a bad request.
var accountSpent = regexp.MustCompile(`"error_code":\s*"\w*(?:spend_limit_reached|billing_required|billing_unavailable|not_billable|billing_not_authorized|organization_on_hold)"|reached your specified [\w ]*usage limits`)

func (s serverError) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(s.words, p) })
}

// parseServerError reads the error objects, arrays, flat objects and plain text that servers send.
func parseServerError(status int, body []byte) serverError {
	body = bytes.TrimSpace(body)
	if bytes.HasPrefix(body, []byte("<")) {
		return serverError{status: status, page: true}
	}
	spent := accountSpent.Match(body)
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var fields struct {
		Error, Message, Detail, Type, Code loose
		Metadata                           struct{ Raw, Reason loose }
		Written                            loose `json:"failed_generation"`
	}
	for range 3 { // the top level, its error, and a proxy's copy of its upstream's
		_ = json.Unmarshal(body, &fields) // whatever fits is kept
		if !strings.HasPrefix(string(fields.Error), "{") {
			break
		}
		body = []byte(fields.Error)
		fields.Error = ""
	}
	text := cmp.Or(fields.Message, fields.Error, fields.Detail, loose(body))
	message := strings.TrimSpace(string(text + " " + fields.Metadata.Raw))
	code, _ := strconv.Atoi(string(fields.Code)) // 0 if it is a word
	if status == http.StatusOK && code >= 400 && code < 600 {
		status = code
	}
	words := fmt.Sprintf("%s reason=%s type=%s code=%s;", message, fields.Metadata.Reason, fields.Type, fields.Code)
	return serverError{status: status, message: message, words: strings.ToLower(words), spent: spent, written: string(fields.Written)}
}

// classify explains a response that is not a reply, or with status 200, an error inside one.
func (e *endpoint) classify(status int, header http.Header, body []byte) error {
	s := parseServerError(status, body)
	if s.brokenCall() { // first, because the message may quote anything that the model wrote
		return e.brokenCall(s.message, workers.Response{Message: workers.Message{Role: workers.RoleAssistant, Text: s.written}})
	}
	err := e.diagnose(s)
	if said := e.quote(cmp.Or(header.Get("Location"), s.message)); said != "" {
		err.Message += serverSaid(said)
	}
	if status != http.StatusOK {
		err.Status = status
	}
	err.WebPage = s.page
	err.RetryAfter = retryAfter(header, body)
	if err.Kind == workers.KindOverflow {
		err.Window = windowIn(append([]byte(s.message+"\n"), body...)) // the message has its escapes undone
	}
	if err.Kind == workers.KindUnavailable && s.overloaded() && !e.lacksCapacity(s) {
		return overload{ModelError: err}
	}
	if refusal := s.refusal(err); refusal != nil {
		return refusal
	}
	return err
}

func serverSaid(quoted string) string { return " (the server said: " + quoted + ")" }

// diagnose goes from the most specific sign to the least. Quota and size come before
// rate limits, which share their status, and those before overflow, which shares their words.
func (e *endpoint) diagnose(s serverError) *workers.ModelError {
	limited := s.rateLimited()
	switch {
	case e.lacksCapacity(s):
		return failure(workers.KindUnavailable, "%s has no spare capacity for the flex tier; if it goes on, remove models.%s.tier or name a fallback", e.base, e.Name)
	case s.outOfQuota():
		return failure(workers.KindQuota, "the account at %s has no credit or quota left; add some, or raise its spending limit", e.base)
	case limited && (s.status == http.StatusRequestEntityTooLarge || s.says("request too large")):
		return failure(workers.KindRefused, "one request exceeds the account's per-minute token limit at %s; raise that, or lower max_output_tokens", e.base)
	case limited:
		return failure(workers.KindRateLimit, "%s is limiting the rate of requests; lower --parallel if it goes on", e.base)
	case s.says("context size has been exceeded"):
		return failure(workers.KindUnavailable, "parallel requests filled the context that they share at %s; lower --parallel, or give the server a larger one", e.base)
	case s.status == http.StatusRequestEntityTooLarge || s.overflow():
		return failure(workers.KindOverflow, "the conversation does not fit the context window of %s; split the task, or use a larger window", e.Model)
	case s.says("content_filter", "content_policy", "moderation", "bio_policy", "policy_violation"):
		return e.filtered()
	case e.Flex && s.status == http.StatusBadRequest && s.says("service_tier", "service tier", "flex"):
		return failure(workers.KindRefused, "%s has no flex tier for %s on this account; remove models.%s.tier", e.base, e.Model, e.Name)
	case s.unknownModel():
		return misconfigured("%s does not offer the model %q; check the name, and that the account may use it", e.base, e.Model)
	case s.badKey() && e.Cloud != nil:
		return e.cloudDenied()
	case s.badKey():
		if e.Key == "" {
			return failure(workers.KindAuth, "%s needs an API key; set %s", e.base, e.keySource())
		}
		return failure(workers.KindAuth, "%s refused the API key; check %s", e.base, e.keySource())
	case e.route != responsesRoute && known.GPTVersion(e.Model) >= 504 && s.toolsNeedResponses():
		return failure(workers.KindRefused, "%s calls tools at %s only through the Responses API; name the model openai/%[1]s", e.Model, e.base)
	case s.says("does not support tools", "--jinja", "--enable-auto-tool-choice"):
		return misconfigured("%s cannot call tools at %s; turn tool calling on there, or choose another model", e.Model, e.base)
	case s.misordered() || s.says("jinja exception", "error rendering prompt with jinja"):
		return failure(workers.KindRefused, "the chat template of %s at %s refused the conversation; give the server another template, or use its chat protocol", e.Model, e.base)
	default:
		return e.diagnoseStatus(s)
	}
}

// throttled reports whether a passing limit has the status or the code of an empty account.
// OpenRouter holds credit back for each request under way, and DashScope's only sign is the link in its message.
func (s serverError) throttled() bool {
	return s.says("in_flight_budget_exhausted", "in-flight requests") || (s.says("#token-limit") && !s.says("free allocated quota"))
}

func (s serverError) outOfQuota() bool {
	if s.throttled() {
		return false
	}
	return s.status == http.StatusPaymentRequired || s.spent ||
		s.says("insufficient_quota", "credit_balance_exhausted", "spend_limit_", "usage_limit_exceeded",
			"billing_error", "insufficient balance", "credit balance is too low", "code=arrearage;",
			"used all available credits", "doesn't have any credits")
}

func (s serverError) rateLimited() bool {
	return s.status == http.StatusTooManyRequests || s.throttled() || s.says("rate_limit", "rate limit", "slow_down", "too many requests", "throttlingexception")
}

func (s serverError) overloaded() bool {
	return s.status == http.StatusServiceUnavailable || s.status == statusOverloaded ||
		s.says("overloaded", "context size has been exceeded")
}

func (s serverError) unknownModel() bool {
	if s.status == http.StatusNotFound && s.says("model") {
		return true
	}
	return s.says("model_not_found", "deploymentnotfound", "unknown model", "invalid model", "not a valid model", "model not exist")
}

func (s serverError) badKey() bool {
	return s.status == http.StatusUnauthorized || s.status == http.StatusForbidden ||
		s.says("invalid_api_key", "api key not valid", "authentication_error",
			"pass a valid api key", "api key expired", "incorrect api key", "invalid api key")
}

func (s serverError) toolsNeedResponses() bool {
	return s.says("tools") && s.says("/responses", "responses api")
}

func (s serverError) overflow() bool {
	return s.says("context_length_exceeded", "exceed_context_size_error", "model_context_window_exceeded", "code=1261;",
		"exceeds the context window", "exceeds the available context size", "maximum context length", "than the context length",
		"prompt is too long", "input is too long", "prompt too long", "prompt exceeds max length", "exceeded model token limit",
		"range of input length", "maximum allowed input length", "reduce the length of the messages",
		"maximum prompt length", "than the model's context length", "request_too_large", "exceed context limit:") ||
		(s.says("input token count") && s.says("exceeds the maximum"))
}

func (e *endpoint) diagnoseStatus(s serverError) *workers.ModelError {
	fix := "check the base URL"
	if !strings.Contains(e.url.Path, "/v1") {
		fix = "the base URL probably should be " + e.base + "/v1"
	}
	if e.route == responsesRoute {
		fix += `, or set its provider's api to "chat" if it lacks the Responses API`
	}
	switch {
	case s.status == http.StatusNotFound, s.status == http.StatusMethodNotAllowed, s.status == http.StatusNotImplemented,
		s.says("unexpected endpoint"):
		return misconfigured("there is no model API at %s; %s", e.base, fix)
	case s.status >= 500, s.status == http.StatusRequestTimeout, s.status == http.StatusConflict:
		return failure(workers.KindUnavailable, "%s is down or overloaded", e.base)
	case s.page:
		return misconfigured("%s serves a web page, not a model API; %s", e.base, fix)
	case s.status >= 300 && s.status < 400:
		return misconfigured("%s redirects elsewhere; set the base URL to the new address", e.base)
	case s.status == http.StatusOK && !s.says("invalid_request", "invalid_prompt", "data_residency_mismatch", "validationexception", "_image", "code=image_"):
		return failure(workers.KindUnavailable, "%s failed while answering", e.base)
	default:
		return failure(workers.KindRefused, "%s refused the request", e.base)
	}
}

// declined is a refusal in the model's own words, which must not pass for an answer.
func (e *endpoint) declined(words string) *workers.ModelError {
	return failure(workers.KindRefused, "%s declined: %s", e.Model, e.quote(words))
}

func (e *endpoint) filtered() *workers.ModelError {
	return failure(workers.KindRefused, "the content filter at %s blocked the request; reword the task, or choose another model", e.base)
}

func (e *endpoint) brokeOff(reason string) error {
	return failure(workers.KindUnavailable, "%s broke off its reply (%s)", e.base, e.quote(reason))
}

// unreadableEvent fails a reply. Skipping the event could drop a piece from the middle of a file.
func (e *endpoint) unreadableEvent(raw string) error {
	return failure(workers.KindUnavailable, "%s sent an unreadable event: %s", e.base, e.quote(raw))
}

var waitInText = regexp.MustCompile(`(?i)(?:try again in|retry in|retry after|"retryDelay":)[ "]*((?:[\d.]+ ?(?:ms|h|m|s))+)`)

// retryAfter returns the wait that a server asks for in its headers or else its words, or 0.
func retryAfter(header http.Header, body []byte) time.Duration {
	if wait, isDate := retry.UntilDate(header); isDate {
		return wait
	}
	forms := []string{header.Get("Retry-After-Ms") + "ms", header.Get("Retry-After") + "s"}
	if m := waitInText.FindSubmatch(body); m != nil {
		forms = append(forms, strings.ReplaceAll(string(m[1]), " ", ""))
	}
	for _, form := range forms {
		if wait, err := time.ParseDuration(form); err == nil {
			return max(0, wait)
		}
	}
	return 0
}
