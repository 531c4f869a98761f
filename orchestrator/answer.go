package orchestrator

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// These join every system prompt, so that a user's own types know the two words too.
const (
	blockedRule   = "If your task cannot be done, begin your final reply with BLOCKED and the reason."
	unchangedRule = "If it needs no change to any file, begin with UNCHANGED and the reason."

	unchangedNote = "No file has changed: an edit that you describe or print does nothing. Make the change now. " +
		"If none is needed, begin your reply with UNCHANGED and say why. If it cannot be made, begin with BLOCKED."

	// maxReason is a few sentences. The summary keeps the rest.
	maxReason = 500
)

// leadingWord matches either word in capitals, with the Markdown and punctuation that models put around it.
var leadingWord = regexp.MustCompile(`^[\s#>*_` + "`" + `\[]*(BLOCKED|UNCHANGED)(?:[*_` + "`" + `\]]*(?:$|[\s:.,;!–—-]+(?:[*_]+\s)?))`)

// readAnswer turns the first word of a final reply into facts of the report.
func (r *Report) readAnswer(writer bool) {
	r.Blocked = false
	r.NeedsNoChange = false
	match := leadingWord.FindStringSubmatch(r.Summary)
	if r.Status != workers.Done || match == nil {
		return
	}
	rest := strings.TrimSpace(r.Summary[len(match[0]):])
	switch {
	case match[1] == "BLOCKED":
		r.Blocked = true
		r.Status = workers.Failed
		r.Reason = "it is blocked: " + cmp.Or(text.Clip(text.OneLine(rest), maxReason), "it gave no reason")
	case writer:
		r.NeedsNoChange = true
		r.Summary = cmp.Or(rest, "No change was needed.")
	}
}

// owesChange reports whether a writer whose change is empty should be sent back for it.
func (a *agent) owesChange(j *job) bool {
	firstTry := !j.sentBack && j.repairs == 0 && j.fixes == 0
	editsItself := a.typ.Has("write") || a.typ.Has("edit")
	return firstTry && editsItself && j.report.Status == workers.Done && !j.report.NeedsNoChange && a.mayContinue(j)
}

func (a *agent) unchangedPrompt() string {
	if a.guided {
		return "Your last reply changed no file. The task is not done yet."
	}
	return unchangedNote
}
