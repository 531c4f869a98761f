package retry

import (
	"net/http"
	"time"
)

// UntilDate returns the wait until the date in a response's Retry-After, and false if that holds none.
func UntilDate(header http.Header) (time.Duration, bool) {
	at, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0, false
	}
	return Until(at, header), true
}

// Until returns the wait until a time that a response names, or 0. It counts by the server's clock, which may differ from ours.
func Until(at time.Time, header http.Header) time.Duration {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, at.Sub(now))
}
