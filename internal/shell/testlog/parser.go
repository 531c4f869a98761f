package testlog

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

type test struct {
	name   string
	status Status
	// position is the test's indentation where tests nest, and the line of a Rust doctest.
	position int
}

// A run is what one runner said from its start to its summary, or what one report holds.
type run struct {
	format *format
	tests  []test
	// totals are the runner's own counts, which include the named tests.
	totals map[Status]int
	// nameless counts the tests that had a line of their own but no usable name.
	nameless map[Status]int
	cut      string
	// cutIfFailed is the reason for a cut if any test of the command failed.
	cutIfFailed string
}

// named returns the run's tests. Where a tentative format has found more than the summary counts,
// the first are left out: they are the lines of whatever came before the runner.
func (r *run) named() []test {
	if !r.format.tentative || r.totals == nil {
		return r.tests
	}
	var tests []test
	kept := map[Status]int{}
	for _, t := range slices.Backward(r.tests) {
		if kept[t.status] < r.totals[t.status] {
			kept[t.status]++
			tests = append(tests, t)
		}
	}
	slices.Reverse(tests)
	return tests
}

func (r *run) unnamed(s Status) int { return r.nameless[s] + max(0, r.totals[s]-count(r.tests, s)) }

func count(tests []test, s Status) int {
	n := 0
	for _, t := range tests {
		if t.status == s {
			n++
		}
	}
	return n
}

// A format is the output of one runner.
type format struct {
	name string
	// tentative means that other programs print similar lines, so they count only once the runner's summary follows.
	tentative bool
	// python means that the tests may also be in a report with Python's names.
	python bool
	// rules are all tried on each line, in order.
	rules []rule
}

// A rule acts on the lines that match a pattern. The action gets the submatches.
type rule struct {
	pattern func() *regexp.Regexp
	action  func(p *parser, m []string)
	// when, if set, must hold as well.
	when func(p *parser) bool
}

func on(pattern string, action func(p *parser, m []string)) rule {
	return rule{pattern: text.Regexp(pattern), action: action}
}

// inside is a rule for the time that the runner holds the output, and outside is one for the other times.
func inside(pattern string, action func(p *parser, m []string)) rule {
	return rule{text.Regexp(pattern), action, func(p *parser) bool { return p.holding }}
}

func outside(pattern string, action func(p *parser, m []string)) rule {
	return rule{text.Regexp(pattern), action, func(p *parser) bool { return !p.holding }}
}

// cutBy is a rule for a line which shows that tests were left out.
func cutBy(pattern, reason string) rule {
	return on(pattern, func(p *parser, _ []string) { p.cut = cmp.Or(p.cut, reason) })
}

// hold is the action for the line with which a runner starts.
func hold(p *parser, _ []string) { p.holding = true }

// A parser follows one format through one stream.
type parser struct {
	progress
	stream *stream
	done   []*run
}

// progress is what a parser knows of the run that is under way. Each format uses the fields that it needs.
type progress struct {
	run
	// holding means that all lines are this runner's. What its tests print is then not taken for another runner.
	holding bool
	// unfinished means that the runner has more to say, whether or not it holds the output.
	unfinished bool
	scope      []string        // the file, program or suites that the next test is in
	running    map[string]bool // the tests that have started and not ended
	index      map[string]int  // where set put each name in tests
	planned    int
	seen       int
	indent     int
}

func (p *parser) add(name string, s Status) { p.tests = append(p.tests, test{name: name, status: s}) }

// set is add for a runner whose names are unique. A repeat is then a retry or a summary, and the last status stands.
func (p *parser) set(name string, s Status) {
	if i, ok := p.index[name]; ok {
		p.tests[i].status = s
		return
	}
	if p.index == nil {
		p.index = map[string]int{}
	}
	p.index[name] = len(p.tests)
	p.add(name, s)
}

func (p *parser) countUnnamed(s Status, n int) {
	if p.nameless == nil {
		p.nameless = map[Status]int{}
	}
	p.nameless[s] += n
}

func (p *parser) start(name string) {
	if p.running == nil {
		p.running = map[string]bool{}
	}
	p.running[name] = true
	p.holding = true
}

// within returns name with the current scope before it.
func (p *parser) within(name string) string {
	return strings.Join(slices.Concat(p.scope, []string{name}), " > ")
}

// nest adds a test whose line follows those of its subtests, which are indented further.
// A parent lends them its name, and is a test itself only if it failed without them.
func (p *parser) nest(t test) {
	first := len(p.tests)
	for first > 0 && p.tests[first-1].position > t.position {
		first--
	}
	children := p.tests[first:]
	for i, child := range children {
		children[i].name = t.name + " > " + child.name
		children[i].position = t.position
		if t.status == Skipped && child.status == Failed {
			children[i].status = Skipped
		}
	}
	if len(children) == 0 || t.status == Failed && count(children, Failed) == 0 {
		p.tests = append(p.tests, t)
	}
}

// end closes the run, with the totals that the runner gave, if any.
func (p *parser) end(totals map[Status]int) {
	ended := p.run
	ended.totals = totals
	for i := range ended.tests {
		ended.tests[i].name = p.stream.label + ended.tests[i].name
	}
	p.done = append(p.done, &ended)
	p.reset()
	if p.format.tentative {
		p.stream.dropTentative()
	}
}

// abandon closes a run that has come to no summary.
func (p *parser) abandon() {
	if p.holding || p.unfinished {
		p.cut = cmp.Or(p.cut, p.format.name+" did not finish")
	}
	p.tests = slices.DeleteFunc(p.tests, func(t test) bool { return p.running[t.name] })
	p.end(nil)
}

func (p *parser) reset() { p.progress = progress{run: run{format: p.format}} }

// amend is the action for a line that adds to the totals of the run that has just ended.
func amend(p *parser, m []string) {
	if len(p.done) == 0 {
		return
	}
	for status, n := range tally(m[0]) {
		p.done[len(p.done)-1].totals[status] += n
	}
}

// A stream is the lines of programs that run one after another.
type stream struct {
	label          string
	parsers        []*parser
	line, previous string
}

func newStream(label string) *stream {
	s := &stream{label: label}
	for _, f := range formats {
		s.parsers = append(s.parsers, &parser{stream: s, progress: progress{run: run{format: f}}})
	}
	return s
}

func (s *stream) read(line string) {
	s.previous = s.line
	s.line = strings.TrimRight(line, " ")
	parsers := s.parsers
	if i := slices.IndexFunc(parsers, func(p *parser) bool { return p.holding }); i >= 0 {
		parsers = parsers[i : i+1]
	}
	for _, p := range parsers {
		for _, rule := range p.format.rules {
			if rule.when != nil && !rule.when(p) {
				continue
			}
			if m := rule.pattern().FindStringSubmatch(s.line); m != nil {
				rule.action(p, m)
			}
		}
		if p.holding {
			return
		}
	}
}

func (s *stream) dropTentative() {
	for _, p := range s.parsers {
		if p.format.tentative {
			p.reset()
		}
	}
}

// finish closes what is under way, and returns all the stream's runs.
func (s *stream) finish() []*run {
	var runs []*run
	for _, p := range s.parsers {
		if !p.format.tentative {
			p.abandon()
		}
		runs = append(runs, p.done...)
	}
	return runs
}

// statuses holds the runners' words for how a test ended, in lower case.
var statuses = map[string]Status{
	"ok": Passed, "pass": Passed, "passed": Passed, "passing": Passed, "xpassed": Passed, "✔": Passed, "▶": Passed,
	"not ok": Failed, "fail": Failed, "failed": Failed, "failing": Failed, "error": Failed, "errors": Failed, "✖": Failed,
	"skip": Skipped, "skipped": Skipped, "ignored": Skipped, "disabled": Skipped, "pending": Skipped, "todo": Skipped,
	"xfail": Skipped, "xfailed": Skipped, "expected": Skipped, "﹣": Skipped, "⚠": Skipped,
}

// statusOf returns the status that word stands for, or else other.
func statusOf(word string, other Status) Status {
	return cmp.Or(statuses[strings.ToLower(word)], other)
}

var counted = text.Regexp(`(\d+) ([a-z]+)`)

// tally reads a summary such as "1 failed, 2 passed".
func tally(summary string) map[Status]int {
	totals := map[Status]int{}
	for _, m := range counted().FindAllStringSubmatch(summary, -1) {
		if status, ok := statuses[m[2]]; ok {
			totals[status] += number(m[1])
		}
	}
	return totals
}

// number returns 0 for what is not a number, and is small enough for sums not to overflow.
func number(digits string) int {
	n, _ := strconv.ParseUint(digits, 10, 24)
	return int(n)
}
