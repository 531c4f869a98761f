package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

const (
	// blank stands for whatever differs from item to item in one error.
	blank = "…"
	// maxError keeps a cause to about two lines of a terminal.
	maxError = 160
	// maxSingles is how many causes of one kind may have a single item each. More would only list the items again.
	maxSingles = 5
)

// A kind says how to word the cause of one [orchestrator.Failure].
type kind struct {
	label string
	// detailed says that the error tells its items apart, and not just the files that they name.
	detailed bool
}

var kinds = map[orchestrator.Failure]kind{
	orchestrator.FailureBlocked:      {"blocked", true},
	orchestrator.FailureScope:        {"out of scope", false},
	orchestrator.FailureCheck:        {"--check failed", true},
	orchestrator.FailureCodemod:      {"the codemod failed", true},
	orchestrator.FailureMatchLeft:    {"the codemod left a match", false},
	orchestrator.FailureVerification: {"verification failed", true},
	orchestrator.FailureConflict:     {"conflict with other items", false},
	orchestrator.FailureReview:       {"not passed by the review", false},
	orchestrator.FailureSchema:       {"--schema is not met", true},
	orchestrator.FailureDependencies: {"dependencies failed", true},
	orchestrator.FailureTurnLimit:    {"turn limit", false},
	orchestrator.FailureTimeLimit:    {"time limit", false},
	orchestrator.FailureStuck:        {"stuck in a loop", false},
	orchestrator.FailureTodos:        {"todos left open", false},
	orchestrator.FailureProvider:     {"provider error", true},
	orchestrator.FailureStopped:      {"stopped", false},
	orchestrator.FailureNoReason:     {"still matches --grep, and no reason given", false},
}

func kindOf(f orchestrator.Failure) kind { return cmp.Or(kinds[f], kind{"error", true}) }

var (
	// errorLines match the lines in which tools say what is wrong, the most telling first.
	errorLines = []func() *regexp.Regexp{
		text.Regexp(`^E {2,}\S|^[A-Z]+\d{3,4} \S`), // pytest and ruff, which also quote source that may look like an error
		text.Regexp(`^assertion .*failed|\w(Error|Exception)( \[\w+\])?: \S|(?i:\b(error|fatal|panic)( ?\[?[A-Z]+\d+\]?)?: \S)`),
		text.Regexp(`^\S+\.\w+[:(]\d+([:,]\d+)?\)?: +\S|^\d+:\d+ +error `),
		text.Regexp(`(?i)\b(errors?|fail(s|ed|ure)?|cannot|not found|no such|missing|denied|invalid|(un)?expected)\b`),
	}
	// noise matches what surrounds an error in the output of any item.
	noise = text.Regexp(`^(FAIL(\t.*)?|PASS|exit status \d+|\[.*\]|\(no output\)|Found \d+ errors?\b.*|error: (test failed, to rerun|could not compile) .*|(npm (ERR!|error)|make(\[\d+\])?:) .*|[^\pL]*)$|(?i:\bwarning: |\b0 (errors|failed))`)

	// varying matches paths, a file's name before a line number, hashes, and numbers with their units.
	varying = text.Regexp(`[\pL\pN_.…@~-]*(/[\pL\pN_.…@~-]+)+/?|[\pL\pN_.…-]+\.\w+[:(]\d+|\b[0-9a-f]{7,}\b|\b\d\w*(\.\d\w*)*`)
	// blanks matches several in a row, as in a file's name, line and column.
	blanks = text.Regexp(`…([:,.(]? ?…\)?)+`)
	quoted = text.Regexp("\\B'[^']*'\\B|\"[^\"]*\"|`[^`]*`|‘[^’]*’")
)

// CauseOf words the cause of a failed item so that it is the same for the items that failed alike.
// values are those of its placeholders.
func CauseOf(item orchestrator.ItemResult, values ...string) string {
	k := kindOf(item.Failure)
	if !k.detailed {
		return k.label
	}
	line := text.Clip(text.OneLine(tellingLine(item)), maxQuoted)
	names := slices.Concat([]string{item.Item}, item.Paths, values)
	for _, path := range item.Paths {
		names = append(names, path[strings.LastIndexByte(path, '/')+1:])
	}
	slices.SortFunc(names, func(a, b string) int { return len(b) - len(a) })
	for _, name := range names {
		line = blankName(line, name)
	}
	line = blanks().ReplaceAllString(varying().ReplaceAllString(line, blank), blank)
	line = strings.TrimPrefix(line, blank+": ")
	return k.label + ": " + text.Clip(line, maxError)
}

// tellingLine returns the line of a failure that says most about what went wrong.
func tellingLine(item orchestrator.ItemResult) string {
	headline, output := Why(item)
	var lines []string
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if !noise().MatchString(line) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 || item.Failure == orchestrator.FailureProvider {
		return strings.TrimPrefix(headline, orchestrator.BlockedPrefix)
	}
	for _, pattern := range errorLines {
		if i := slices.IndexFunc(lines, pattern().MatchString); i >= 0 {
			return lines[i]
		}
	}
	return lines[len(lines)-1]
}

// blankName blanks name in line, except where it is a part of a longer word.
func blankName(line, name string) string {
	if name == "" || !strings.Contains(line, name) {
		return line
	}
	whole, err := regexp.Compile(`(^|[^\pL\pN_])` + regexp.QuoteMeta(name) + `($|[^\pL\pN_])`)
	if err != nil { // the name is not UTF-8, and the line is
		return line
	}
	return whole.ReplaceAllString(line, "${1}"+blank+"${2}")
}

// WithCauses returns a copy of items in which each failed one has its final cause. Where many causes of a kind have
// one item each, it merges those that differ only in what they quote, and then the rest. It is idempotent.
func WithCauses(items []orchestrator.ItemResult) []orchestrator.ItemResult {
	items = slices.Clone(items)
	var failed []*orchestrator.ItemResult
	for i := range items {
		item := &items[i]
		if item.Status != orchestrator.ItemFailed {
			continue
		}
		if item.Cause == "" { // an earlier release stored it
			item.Failure = cmp.Or(item.Failure, orchestrator.FailureOther)
			item.Cause = CauseOf(*item)
		}
		failed = append(failed, item)
	}
	for _, item := range crowdedSingles(failed) {
		item.Cause = quoted().ReplaceAllString(item.Cause, blank)
	}
	for _, item := range crowdedSingles(failed) {
		item.Cause = kindOf(item.Failure).label + ", each in its own way"
	}
	return items
}

// crowdedSingles returns the items that share their cause with no other, of the kinds that have too many of those.
func crowdedSingles(failed []*orchestrator.ItemResult) (crowded []*orchestrator.ItemResult) {
	counts := map[string]int{}
	for _, item := range failed {
		counts[item.Cause]++
	}
	singles := map[orchestrator.Failure][]*orchestrator.ItemResult{}
	for _, item := range failed {
		if counts[item.Cause] == 1 {
			singles[item.Failure] = append(singles[item.Failure], item)
		}
	}
	for _, some := range singles {
		if len(some) > maxSingles {
			crowded = append(crowded, some...)
		}
	}
	return crowded
}

// Group is the items that failed for one cause. The first is its example.
type Group struct {
	Cause string
	Items []orchestrator.ItemResult
}

// Groups returns the failed items by cause, the largest group first.
func Groups(items []orchestrator.ItemResult) []Group {
	failed := WithCauses(With(items, orchestrator.ItemFailed))
	byCause := map[string][]orchestrator.ItemResult{}
	for _, item := range failed {
		byCause[item.Cause] = append(byCause[item.Cause], item)
	}
	var groups []Group
	for _, c := range orchestrator.CausesOf(failed) {
		groups = append(groups, Group{Cause: c.Cause, Items: byCause[c.Cause]})
	}
	return groups
}
