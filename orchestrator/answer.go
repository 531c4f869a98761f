package orchestrator

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	// maxReason is a few sentences. The summary keeps the rest.
	maxReason = 500
	// unfinishedWithin is how far into an answer its word for wrapping up may stand, after a heading or the like.
	unfinishedWithin = 40
)

// BlockedPrefix comes before the worker's own words in the reason of a task that is blocked.
const BlockedPrefix = "it is blocked: "

// leadingWord matches either word in capitals, with the Markdown and punctuation that models put around it.
var leadingWord = regexp.MustCompile(`^[\s#>*_` + "`" + `\[]*(BLOCKED|UNCHANGED)(?:[*_` + "`" + `\]]*(?:$|[\s:.,;!–—-]+(?:[*_]+\s)?))`)

// answered is the [taskEvent] of a worker that has stopped.
type answered struct {
	status          workers.Status
	reason, summary string
	// broken says that an error stopped it, so it can be asked nothing more.
	broken bool
	// These are what the first word of its reply said.
	blocked, needsNoChange, unfinished bool
	// noReason says that nothing followed UNCHANGED.
	noReason bool
	failure  Failure
}

// readAnswer is the only place where the wording of a final reply is read.
func readAnswer(outcome workers.Report, writer bool) answered {
	a := answered{status: outcome.Status, reason: outcome.Reason, summary: outcome.Summary}
	a.broken = a.status == workers.Failed || a.status == workers.Interrupted
	if a.status == workers.Interrupted {
		a.reason = ""
	}
	if a.status != workers.Done {
		return a
	}

	match := leadingWord.FindStringSubmatch(a.summary)
	if match != nil {
		rest := strings.TrimSpace(a.summary[len(match[0]):])
		switch {
		case match[1] == "BLOCKED":
			a.blocked = true
			a.status = workers.Failed
			a.reason = BlockedPrefix + cmp.Or(text.Clip(text.OneLine(rest), maxReason), "it gave no reason")
		case writer:
			a.needsNoChange = true
			a.noReason = rest == ""
			a.summary = cmp.Or(rest, "No change was needed.")
		}
	}
	a.unfinished = strings.Contains(strings.ToUpper(text.Clip(a.summary, unfinishedWithin)), "UNFINISHED")
	return a
}
