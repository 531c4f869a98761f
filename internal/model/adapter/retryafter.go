package adapter

import (
	"net/http"
	"regexp"
	"strings"
	"time"
)

var waitInText = regexp.MustCompile(`(?i)(?:try again in|retry in|retry after|"retryDelay":)[ "]*((?:[\d.]+ ?(?:ms|h|m|s))+)`)

// retryAfter returns the wait that a server asks for in its headers or else its words, or 0.
func retryAfter(header http.Header, body []byte) time.Duration {
	after := header.Get("Retry-After")
	if at, err := http.ParseTime(after); err == nil {
		now, err := http.ParseTime(header.Get("Date")) // the server's clock may differ from ours
		if err != nil {
			now = time.Now()
		}
		return max(0, at.Sub(now))
	}
	forms := []string{header.Get("Retry-After-Ms") + "ms", after + "s"}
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
