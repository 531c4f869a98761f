package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/model/retry"
	"github.com/muster/muster/internal/text"
)

const (
	// maxPause is twice the window in which Hugging Face counts requests.
	maxPause = 10 * time.Minute
	// throttledDelays make the pauses 5, 20 and 45 seconds for a server that names no time.
	throttledDelays = 5
)

// These match the parameters of a quota in the RateLimit header, as in "api";r=0;t=55.
var (
	quotaLeft  = text.Regexp(`;\s*r=0*[1-9]`)
	quotaReset = text.Regexp(`;\s*t=(\d+)`)
)

// throttled is a server's demand for fewer requests.
type throttled struct {
	error
	wait time.Duration // 0 if it named none
}

// pauseAfter returns the wait after so many failures in a row, of which err is the last, or else why to give up.
func (r *remote) pauseAfter(err error, failures int) (time.Duration, error) {
	delay := cmp.Or(r.RetryDelay, defaultRetryDelay)
	limit, isThrottled := errors.AsType[throttled](err)
	if !isThrottled {
		if failures == maxFailures {
			return 0, fmt.Errorf("%w; check your connection, HTTPS_PROXY and HF_ENDPOINT, then run again to continue", err)
		}
		return delay * time.Duration(failures), nil
	}
	if failures == maxFailures || limit.wait > maxPause {
		advice := "run again later to continue"
		if limit.wait > 0 {
			advice = fmt.Sprintf("run again in %v to continue", limit.wait.Round(time.Second))
		}
		if r.Token == "" {
			advice += ", or set HF_TOKEN for a higher limit"
		}
		return 0, fmt.Errorf("%w; %s", err, advice)
	}
	wait := throttledDelays * delay * time.Duration(max(failures*failures, 1))
	if limit.wait > 0 {
		wait = limit.wait + delay // the server rounds to whole seconds
	}
	r.report(Progress{Pause: wait})
	return wait, nil
}

// askedWait returns the longest wait that Retry-After or a spent quota in RateLimit asks for, or 0.
func askedWait(header http.Header) time.Duration {
	wait, isDate := retry.UntilDate(header)
	if !isDate {
		wait = seconds(header.Get("Retry-After"))
	}
	for quota := range strings.SplitSeq(strings.Join(header.Values("RateLimit"), ","), ",") {
		reset := quotaReset().FindStringSubmatch(quota)
		if reset != nil && !quotaLeft().MatchString(quota) {
			wait = max(wait, seconds(reset[1]))
		}
	}
	return wait
}

func seconds(number string) time.Duration {
	n, _ := strconv.ParseUint(number, 10, 32) // 0 for other text, and the largest for too large a number
	return time.Duration(n) * time.Second
}
