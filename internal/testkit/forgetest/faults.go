package forgetest

import (
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/internal/batch/forge"
)

// Fault is a refusal of one request to the API.
type Fault struct {
	// Method, if set, is that of the request.
	Method  string
	Status  int
	Message string
	Header  map[string]string
	// Applied makes the request take effect all the same, as behind a gateway that timed out.
	Applied bool
}

// Inject makes each fault happen once, at the next request that fits it.
func (f *Fake) Inject(faults ...Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults = append(f.faults, faults...)
}

// limiter allows count writes in a period, which starts with the first of them.
type limiter struct {
	count, used int
	period      time.Duration
	ends        time.Time
}

// LimitWrites replaces the forge's own limit, so that a test can reach it and wait it out.
func (f *Fake) LimitWrites(count int, period time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limiter = limiter{count: count, period: period}
}

// refuse answers a request that meets a fault or the rate limit, and reports whether it did.
func (f *Fake) refuse(w http.ResponseWriter, req *http.Request) bool {
	if i := slices.IndexFunc(f.faults, func(fault Fault) bool { return fault.Method == "" || fault.Method == req.Method }); i >= 0 {
		fault := f.faults[i]
		f.faults = slices.Delete(f.faults, i, i+1)
		if fault.Applied {
			f.api.ServeHTTP(httptest.NewRecorder(), req)
		}
		for name, value := range fault.Header {
			w.Header().Set(name, value)
		}
		reply(w, fault.Status, object{"message": fault.Message})
		return true
	}
	if req.Method == http.MethodGet {
		return false
	}
	l := &f.limiter
	if time.Now().After(l.ends) {
		l.used = 0
		l.ends = time.Now().Add(l.period)
	}
	l.used++
	if l.used <= l.count {
		return false
	}
	w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(time.Until(l.ends).Seconds()))))
	if f.kind == forge.GitHub {
		reply(w, http.StatusForbidden, object{"message": "You have exceeded a secondary rate limit."})
	} else {
		reply(w, http.StatusTooManyRequests, object{"message": "Retry later"})
	}
	return true
}
