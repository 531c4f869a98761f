package testlog

import (
	"strings"

	"github.com/muster/muster/internal/text"
)

// tap holds the output only for the block of YAML that follows a test.
var tap = &format{name: "a TAP script", rules: []rule{
	inside(`^(?:( +)\.\.\.$|\S)`, func(p *parser, m []string) { p.holding = len(m[1]) > p.indent }),
	outside(`^( +)---$`, func(p *parser, m []string) {
		p.holding = tapPoint().MatchString(p.stream.previous)
		p.indent = len(m[1])
	}),
	outside(`^TAP version \d+$`, func(p *parser, _ []string) {
		p.abandon()
		p.unfinished = true
	}),
	// tape, whose plan comes last, gives a test's name in a comment and then lists its assertions.
	outside(`^# (SKIP )?(.+)`, func(p *parser, m []string) {
		if !p.unfinished || p.planned > 0 {
			return
		}
		p.scope = []string{m[2]}
		if m[1] != "" {
			p.add(m[2], Skipped)
		}
	}),
	outside(tapPoint().String(), readTAPPoint),
	outside(`^1\.\.(\d+)(?: *#.*)?$`, func(p *parser, m []string) {
		if p.planned > 0 {
			p.abandon()
		}
		if p.seen == number(m[1]) {
			p.end(nil)
			return
		}
		// A plan that does not fit the tests before it has to fit those that follow.
		p.planned = number(m[1])
		p.seen = 0
		p.scope = nil
		p.unfinished = true
	}),
	outside(`^ *Bail out!`, func(p *parser, _ []string) { p.cut = "a TAP script bailed out" }),
}}

var (
	tapPoint = text.Regexp(`^( *)(not ok|ok)( \d+)?( -)?(?: (\S.*))?$`)
	// tapSuffix matches a directive or a duration after a test's name.
	tapSuffix = text.Regexp(`(?i)(?: in \d+ms)?(?:(?:^| +)# *(?:(skip|todo)|time).*)?$`)
	// nodeFile matches the name under which node:test reports a file that failed outside its tests.
	nodeFile = text.Regexp(`^\S+\.[cm]?[jt]s$|^/.*\.[cm]?[jt]s$`)
)

func readTAPPoint(p *parser, m []string) {
	indent := m[1]
	ordinal := m[3]
	dash := m[4]
	// Before a header or a plan, an indented line may be quoted in another runner's message, and a bare "ok" may be anyone's.
	if !p.unfinished && (indent != "" || m[0] == "ok") {
		return
	}
	suffix := tapSuffix().FindStringSubmatch(m[5])
	t := test{status: statusOf(suffix[1], statuses[m[2]]), position: len(indent)}
	t.name = strings.ReplaceAll(strings.TrimSuffix(m[5], suffix[0]), `\#`, "#")
	switch {
	case t.name == "":
		p.countUnnamed(t.status, 1)
	case dash == "":
		t.name = p.within(t.name)
		p.nest(t)
	default:
		nestNodeTest(p, t)
	}
	if indent != "" {
		return
	}
	if ordinal == " 1" && p.planned == 0 {
		p.seen = 0 // the script before this one had no plan
	}
	p.seen++
	if p.seen == p.planned {
		p.end(nil)
	}
}

func nestNodeTest(p *parser, t test) {
	before := len(p.tests)
	p.nest(t)
	if t.status == Failed && len(p.tests) > before && nodeFile().MatchString(t.name) {
		p.cut = "a test file failed to load or exited"
	}
}

var nodeSpec = &format{name: "node:test", tentative: true, rules: []rule{
	on(`^( *)(✔|✖|▶|﹣|⚠) (.+?) \([\d.]+ms\)( # .*)?$`, func(p *parser, m []string) {
		t := test{name: m[3], status: statuses[m[2]], position: len(m[1])}
		if m[4] != "" {
			t.status = Skipped
		}
		// After the summary each failure is shown again, under its place.
		if !strings.HasPrefix(p.stream.previous, "test at ") {
			nestNodeTest(p, t)
		}
	}),
	on(`^ℹ tests \d+$`, func(p *parser, _ []string) { p.end(nil) }),
}}

// printedValue matches the lines of an object or a stack that a test printed, which are indented like Mocha's titles.
var printedValue = text.Regexp(`^at |^[\]}]|[,{\[]$|^\w+: (?:['"\[{\d]|true$|false$|null$|undefined$)`)

var mocha = &format{name: "Mocha", tentative: true, rules: []rule{
	on(`^((?:  )+)(?:([✔✓√]|-|\d+\)) )?(\S.*?)(?: \(\d+ms\))?$`, readMochaLine),
	on(`^  \d+ passing \(\w+\)$`, func(p *parser, m []string) { p.end(tally(m[0])) }),
	on(`^  \d+ (?:pending|failing)$`, amend),
}}

func readMochaLine(p *parser, m []string) {
	depth := len(m[1])/2 - 1
	mark, title := m[2], m[3]
	if mark == "" {
		// A blank line ends an outermost suite.
		fits := depth <= len(p.scope) && (depth > 0 || len(p.scope) == 0 || p.stream.previous == "")
		if fits && !printedValue().MatchString(title) {
			p.scope = append(p.scope[:depth], title)
		}
		return
	}
	p.scope = p.scope[:min(depth, len(p.scope))]
	switch {
	case mark == "-":
		p.add(p.within(title), Skipped)
	case strings.HasSuffix(mark, ")"):
		p.add(p.within(title), Failed)
		if strings.Contains(title, `" hook`) {
			p.cut = "a hook failed, so Mocha left out its suite"
		}
	default:
		p.add(p.within(title), Passed)
	}
}

// jest and vitest read only the names of failures. Whether passes are listed depends on the number of files, or on their speed.
var jest = &format{name: "Jest", tentative: true, rules: []rule{
	on(`^ ?(?:PASS|FAIL) +(.+?)(?: \(\d.*\))?$`, func(p *parser, m []string) { p.scope = []string{m[1]} }),
	on(`^  ● (\S.*)`, func(p *parser, m []string) {
		if m[1] == "Test suite failed to run" {
			p.cut = "a Jest suite failed to load"
		} else if m[1] != "Console" {
			p.set(p.within(strings.ReplaceAll(m[1], " › ", " > ")), Failed)
		}
	}),
	on(`^Test Suites: (.*?)(\d+) total$`, checkAllRan),
	on(`^Tests: +(.*)\d+ total$`, func(p *parser, m []string) { p.end(tally(m[1])) }),
}}

var vitest = &format{name: "Vitest", tentative: true, rules: []rule{
	on(`^ FAIL  +(.+ > .+)`, func(p *parser, m []string) { p.set(m[1], Failed) }),
	cutBy(`^⎯+ Failed Suites `, "a Vitest suite failed to load or to set up"),
	on(`^ +(?:Test Files|Tests)  (.*)\((\d+)\)$`, checkAllRan),
	on(`^ +Tests  (\d.*\(\d+\)|no tests)$`, func(p *parser, m []string) { p.end(tally(m[1])) }),
	on(`^ +Errors  \d+ errors?$`, amend),
}}

// checkAllRan is the action for a summary that gives some counts and then their expected sum.
func checkAllRan(p *parser, m []string) {
	totals := tally(m[1])
	if totals[Passed]+totals[Failed]+totals[Skipped] < number(m[2]) {
		p.cut = p.format.name + " stopped early"
	}
}
