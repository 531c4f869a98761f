package forge

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// statusError is a server's refusal.
type statusError struct {
	status  int
	message string
	// limited says that it is about a rate limit. wait is what the server asks for, if anything.
	limited bool
	wait    time.Duration
}

func (e *statusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", e.status, e.message), ": ")
}

// networkError says that no whole answer arrived.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }

// statusOf returns the status of a refusal, or 0.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.status
	}
	return 0
}

// isFault reports whether another attempt may go better.
func isFault(err error) bool {
	var certificate *tls.CertificateVerificationError
	return statusOf(err) >= http.StatusInternalServerError || errors.As(err, &networkError{}) && !errors.As(err, &certificate)
}

// explain adds to an error what was being done, and the fix. It returns nil for nil.
func (r *repository) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("%s %s on %s: %w%s", doing, r.server.path, r.server.web.Host, err, r.advice(err))
}

func (r *repository) advice(err error) string {
	variable := r.transport.token.variable
	refusal, ok := errors.AsType[*statusError](err)
	switch {
	case errors.As(err, &networkError{}):
		return "; check the network, and give --forge-url if the server's web address is not " + r.server.web.String()
	case !ok:
		return ""
	case refusal.limited:
		return "; the rate limit has not lifted, so run this again later"
	case refusal.status == http.StatusUnauthorized:
		return "; the token in " + variable + " is wrong or has expired, so make a new one"
	case strings.Contains(refusal.message, "GitHub Actions is not permitted"): // only the wording tells it from a missing permission
		return `; turn on "Allow GitHub Actions to create and approve pull requests" under Settings, Actions, General, or use another token`
	case refusal.status == http.StatusForbidden:
		return "; the token in " + variable + " needs " + r.server.kind.rights()
	case refusal.status == http.StatusNotFound:
		return "; there is no such repository, branch or pull request, or the token in " + variable + " cannot see it, so check the remote, --forge-url and the token's access"
	case refusal.status >= http.StatusInternalServerError:
		return "; the server is failing, so run this again later"
	}
	return ""
}
