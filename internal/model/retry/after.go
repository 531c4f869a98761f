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
	now, err := http.ParseTime(header.Get("Date")) // the server's clock may differ from ours
	if err != nil {
		now = time.Now()
	}
	return max(0, at.Sub(now)), true
}
