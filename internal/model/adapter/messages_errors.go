package adapter

import (
	"errors"
	"net/http"
	"regexp"
	"strconv"

	"github.com/muster/muster/workers"
)

var (
	// A spending limit has the status and type of a rate limit or a bad request. Only its code or wording differs.
	accountSpent = regexp.MustCompile(`"error_code":\s*"\w*(?:spend_limit_reached|billing_required|not_billable|billing_not_authorized|organization_on_hold)"|reached your specified [\w ]*usage limits`)
	// Older models count max_tokens against the window.
	contextLimit = regexp.MustCompile(`exceed context limit: \d+ (?:\+|\\u002[bB]) \d+ (?:>|\\u003[eE]) (\d+)`)
)

// classifyMessages is classify with the signs that only the Messages API gives.
func (e *endpoint) classifyMessages(status int, header http.Header, body []byte) error {
	err := e.classify(status, header, body)
	fault, ok := errors.AsType[*workers.ModelError](err)
	if !ok {
		return err
	}
	var better *workers.ModelError
	match := contextLimit.FindSubmatch(body)
	switch {
	case accountSpent.Match(body):
		better = e.diagnose(serverError{status: http.StatusPaymentRequired})
	case match != nil:
		better = e.diagnose(serverError{status: http.StatusRequestEntityTooLarge})
		if window, err := strconv.Atoi(string(match[1])); err == nil && window >= minWindow {
			better.Window = window
		}
	default:
		return err
	}
	better.Status = fault.Status
	better.Message += serverSaid(e.quote(parseServerError(status, body).message))
	return better
}
