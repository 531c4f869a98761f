package orchestrator

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

const (
	// A finding is a few sentences, and a review that has more than maxFindings has lost its focus.
	maxFindingBytes = 1000
	maxFindings     = 20

	verdictFormat = `End with a reply in this form, with one line for each finding, and none if you have none:
BLOCKING path:line: what is wrong, and what would put it right
NOTE path:line: what the user should know, though the change may land
VERDICT: PASS or FAIL
The verdict is FAIL if a finding is BLOCKING, and otherwise PASS.`
)

// These allow for the Markdown and the punctuation that models add.
var (
	findingLine = text.Regexp(`^[\s#>*_\[\d.)` + "`" + `-]*(BLOCKING|NOTE|NON-BLOCKING|(?:Blocking|Note)[*_]*:)(?:[\s*_\]:–—-]+(.*))?$`)
	// A pass must stand alone, and not be quoted. Any line may fail the change.
	passLine    = text.Regexp(`(?i)^[\s#*_` + "`" + `-]*VERDICT[\s*_:` + "`" + `]+PASS(?:ED)?[*_` + "`" + `]*\s*(?:$|[.,:;(–—-])`)
	failLine    = text.Regexp(`(?i)verdict[\W_]+(is )?fail`)
	findingSite = text.Regexp("^[`*]*([^\\s:`*]+)(?::(\\d{1,9})(?:-\\d+)?[`*]*[\\s:–—-]+|[`*]*:\\s+)")
	noFinding   = text.Regexp(`(?i)^[\s(*_]*((issues|findings|problems)[\s*_:]*)?((none|n/a|nothing)( found)?|no (blocking )?(issues|findings|problems)( found)?)?[\s.)*_]*$`)
)

// Finding is one thing that a review found in a change.
type Finding struct {
	// Agent wrote the change.
	Agent string `json:"agent,omitempty"`
	// Blocking says that the change must not land as it is.
	Blocking bool   `json:"blocking,omitempty"`
	Path     string `json:"path,omitempty"`
	Line     int    `json:"line,omitempty"`
	Text     string `json:"text"`
}

// String gives the place, if there is one, and the text.
func (f Finding) String() string {
	switch {
	case f.Path == "":
		return f.Text
	case f.Line == 0:
		return f.Path + ": " + f.Text
	default:
		return fmt.Sprintf("%s:%d: %s", f.Path, f.Line, f.Text)
	}
}

// readFindings is the only place where the wording of a review is read. ok is false if reply has no verdict, and no finding that blocks.
// Where the verdict and the findings disagree, the stricter holds.
func readFindings(reply string) (findings []Finding, ok bool) {
	failed := false
	continues := false // the next line belongs to the latest finding
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(reply, verdictFormat, "")), "\n")
	inFence := false
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "```") && i > 0 && i < len(lines)-1 { // a fence around the whole reply quotes nothing
			inFence = !inFence
		}
		start := findingLine().FindStringSubmatch(line)
		switch {
		case start == nil && failLine().MatchString(line):
			failed = true
			continues = false
		case passLine().MatchString(line):
			ok = ok || !inFence
			continues = false
		case start != nil:
			findings = append(findings, Finding{Blocking: strings.HasPrefix(start[1], "B"), Text: start[2]})
			continues = !saysNone(start[2])
		case line == "" || strings.HasPrefix(line, "```"):
			continues = continues && findings[len(findings)-1].Text == ""
		case continues:
			findings[len(findings)-1].Text += " " + line
			continues = !saysNone(findings[len(findings)-1].Text)
		}
	}
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return noFinding().MatchString(f.Text) })
	for i, f := range findings {
		findings[i] = f.located()
	}
	if failed && len(blocking(findings)) == 0 {
		findings = append(findings, Finding{Blocking: true, Text: text.Excerpt(strings.TrimSpace(reply), maxSummary)})
	}
	return limitFindings(findings), ok || len(blocking(findings)) > 0
}

// saysNone reports whether the text of a finding says outright that there is none.
func saysNone(finding string) bool {
	return noFinding().MatchString(finding) && !strings.HasSuffix(finding, ":") && strings.Trim(finding, " *_") != ""
}

// located returns f with the place that its text begins with moved into Path and Line.
func (f Finding) located() Finding {
	f.Text = text.OneLine(strings.TrimSpace(f.Text))
	site := findingSite().FindStringSubmatch(f.Text)
	if site != nil && (site[2] != "" || strings.ContainsAny(site[1], "./")) {
		f.Path = site[1]
		f.Line, _ = strconv.Atoi(site[2]) // 0 if it is left out
		f.Text = f.Text[len(site[0]):]
	}
	f.Text = text.Clip(f.Text, maxFindingBytes)
	return f
}

// limitFindings puts the blocking findings first, and counts those past [maxFindings].
func limitFindings(findings []Finding) []Finding {
	findings = slices.Concat(blocking(findings), remarks(findings))
	if rest := len(findings) - maxFindings; rest > 0 {
		return append(findings[:maxFindings], Finding{Text: "the review's transcript has " + text.Count(rest, "more finding")})
	}
	return findings
}

func blocking(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return !f.Blocking })
}

// remarks returns the findings that do not block.
func remarks(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Blocking })
}

// noticesOf returns findings as notices, which every form of a result shows.
func noticesOf(findings []Finding) (notices []string) {
	for _, f := range findings[:min(len(findings), maxNotices)] {
		notices = append(notices, "the review of "+f.Agent+": "+f.String())
	}
	if rest := len(findings) - maxNotices; rest > 0 {
		notices = append(notices, "reviews made "+text.Count(rest, "more note")+"; --output json has all")
	}
	return notices
}

// openBlockers returns the findings that have blocked the top agent's change, or those of its todos that are still failed.
func (s *State) openBlockers() (findings []Finding) {
	top := s.Agent(TopAgent)
	if top == nil {
		return nil
	}
	writers := []string{TopAgent}
	for _, todo := range top.todos.open() {
		writers = append(writers, todo.FailedBy...)
	}
	for _, id := range writers {
		if a := s.Agent(id); a != nil && a.Report != nil && !a.Report.ok() {
			findings = append(findings, blocking(a.Report.Findings)...)
		}
	}
	return findings
}

// takeFindings replaces the findings with those of a later review. The remarks on what has landed still hold.
func (r *Report) takeFindings(findings []Finding) {
	var kept []Finding
	if r.changedFiles() {
		kept = slices.DeleteFunc(remarks(r.Findings), func(f Finding) bool { return slices.Contains(findings, f) })
	}
	r.Findings = slices.Concat(kept, findings)
}
