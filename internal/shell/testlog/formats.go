package testlog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// formats lists first those that hold the output, since a line that starts one of them is shown to no later format.
var formats = []*format{goTest, pytest, unittest, cargo, ctest, googleTest, automake, tap, nodeSpec, mocha, jest, vitest, buildTools}

// goTest does not anchor a test's lines, since they may follow output that has no newline.
// An indented line is a subtest's result or else a test's log, which may quote another run.
var goTest = &format{name: "go test", rules: []rule{
	on(`=== RUN   (\S+)$`, func(p *parser, m []string) {
		if !strings.HasPrefix(p.stream.line, " ") {
			p.start(m[1])
			p.unfinished = true
		}
	}),
	on(`--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$`, func(p *parser, m []string) {
		verbose := p.running != nil
		quoted := strings.HasPrefix(p.stream.line, " ") && !strings.Contains(m[2], "/")
		if p.running[m[2]] || !verbose && !quoted {
			p.add(m[2], statusOf(m[1], Failed))
			delete(p.running, m[2])
			p.holding = len(p.running) > 0
			p.unfinished = true
		}
	}),
	outside(`^(?:PASS|FAIL)$`, func(p *parser, _ []string) { p.unfinished = false }),
	on(`^(ok  |FAIL)\t(\S+)( \[\w+ failed\])?`, endGoPackage),
}}

func endGoPackage(p *parser, m []string) {
	pkg := m[2]
	failed := m[1] == "FAIL"
	switch {
	case m[3] != "":
		p.cut = pkg + " did not build"
	case p.holding || failed && p.unfinished:
		p.cut = "the tests of " + pkg + " panicked or exited"
	case failed && count(p.tests, Failed) == 0:
		p.cut = pkg + " failed outside its tests"
	}
	hasFailedSubtest := map[string]bool{}
	for _, t := range p.tests {
		for i, c := range t.name {
			if c == '/' && t.status == Failed {
				hasFailedSubtest[t.name[:i]] = true
			}
		}
	}
	for i, t := range p.tests {
		// The parent stays in the list, or it would seem to have been removed.
		if hasFailedSubtest[t.name] {
			p.tests[i].status = Passed
		}
		p.tests[i].name = pkg + "." + t.name
	}
	p.end(nil)
}

// nodeID matches pytest's name for a test. Parameters may hold anything.
const nodeID = `([^\s:]+::[^\s\[]+(?:\[.*?\])?)`

var pytest = &format{name: "pytest", python: true, rules: []rule{
	on(`^=+ test session starts =+$`, hold),
	inside(`^`+nodeID+`(?: <- \S+)? (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b`, func(p *parser, m []string) {
		p.set(m[1], statusOf(m[2], Passed))
	}),
	on(`^(?:\[gw\d+\] (?:\[.*?\] )?)?(PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS) `+nodeID+`(?: - .*)?$`, func(p *parser, m []string) {
		p.set(m[2], statusOf(m[1], Passed))
	}),
	cutBy(`^(?:_+ ERROR collecting |ImportError while loading conftest )`, "pytest could not collect some tests"),
	cutBy(`^(?:!+ (?:stopping after|Interrupted|KeyboardInterrupt|_pytest|xdist).* !+$|INTERNALERROR>)`, "pytest stopped early"),
	on(`^(?:=+ )?((?:no tests|\d+ (?:passed|failed|skipped|deselected|x[a-z]+ed|error|warning)|[\d/]+ tests? collected).*) in [\d.]+(?:s| seconds)(?: \(.*\))?(?: =+)?$`,
		func(p *parser, m []string) { p.end(tally(m[1])) }),
}}

// unittest takes a test to have passed when it starts, since what it prints can hide its "ok". Failures are listed later.
var unittest = &format{name: "unittest", python: true, rules: []rule{
	on(`^(test\w*) \(([A-Za-z_]\w*\.[\w.]+)\)(?: \.\.\..*)?$`, func(p *parser, m []string) {
		clear(p.running)
		p.start(unittestName(m[1], m[2]))
		p.set(unittestName(m[1], m[2]), Passed)
	}),
	inside(`^(?:\S.* \.\.\. )?(ok|FAIL|ERROR|skipped|expected)(?: failure| ['"].*)?$`, func(p *parser, m []string) {
		for name := range p.running {
			p.set(name, statusOf(m[1], Failed))
		}
		clear(p.running)
	}),
	on(`^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+) \(([\w.]+)\)(.*)$`, func(p *parser, m []string) {
		if !strings.HasPrefix(p.stream.previous, "=====") {
			return
		}
		p.holding = true
		p.set(unittestName(m[1], m[2])+m[3], Failed)
		if m[3] != "" {
			p.seen++ // a subtest is counted among the failures, but not among the tests
		}
		if strings.HasPrefix(m[1], "setUp") || strings.HasPrefix(m[2], "unittest.loader.") {
			p.cut = "unittest could not load or set up some tests"
		}
	}),
	on(`^Ran (\d+) tests? in [\d.]+s$`, func(p *parser, m []string) {
		p.planned = number(m[1])
		p.unfinished = true
	}),
	on(`^(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$`, func(p *parser, m []string) {
		if !p.unfinished {
			return
		}
		totals := map[Status]int{}
		for field := range strings.SplitSeq(m[1], ", ") {
			kind, n, _ := strings.Cut(field, "=")
			totals[statusOf(strings.TrimSuffix(kind, " failures"), Failed)] += number(n)
		}
		totals[Passed] = p.planned + p.seen - totals[Failed] - totals[Skipped]
		p.end(totals)
	}),
}}

// unittestName joins a method and what follows it in brackets, which from Python 3.11 on ends with the method.
func unittestName(method, class string) string {
	return strings.TrimSuffix(class, "."+method) + "." + method
}

const cargoStopped = "cargo stopped at the first test program that failed"

var cargo = &format{name: "cargo test", rules: []rule{
	outside(`^ +(?:Running .*[/\\](\w+)-[0-9a-f]{16}\b|Doc-tests (\S+)$)`, func(p *parser, m []string) {
		p.scope = []string{m[1] + m[2]}
	}),
	on(`^running \d+ tests?$`, hold),
	inside(`^test (.+?)(?: \(line (\d+)\))?(?: - (?:should panic|compile|compile fail))? \.\.\. (ok|FAILED|ignored)\b`, func(p *parser, m []string) {
		p.tests = append(p.tests, test{name: p.within(m[1]), status: statusOf(m[3], Failed), position: number(m[2])})
	}),
	inside(`^(.+?)(?: \(line \d+\))? --- FAILED$`, func(p *parser, m []string) { p.add(p.within(m[1]), Failed) }), // with -q
	inside(`^test result: (.*)`, func(p *parser, m []string) {
		// The doctests of one item share a name, and end in any order.
		slices.SortStableFunc(p.tests, func(a, b test) int { return cmp.Compare(a.position, b.position) })
		p.end(tally(m[1]))
	}),
	cutBy(`^error: could not compile `, "cargo could not build the tests"),
	on(`^error: (?:doc)?test failed, to rerun`, func(p *parser, _ []string) {
		if !p.holding {
			p.cut = cargoStopped
		}
		p.abandon()
	}),
	on(`^error: \d+ targets? failed:`, func(p *parser, _ []string) { // only --no-fail-fast prints this
		for _, r := range p.done {
			if r.cut == cargoStopped {
				r.cut = ""
			}
		}
	}),
}}

var ctest = &format{name: "CTest", rules: []rule{
	on(`^ +Start +\d+: `, hold),
	inside(`^ *(?:\d+/(\d+) )?Test +#\d+: (.+?) \.+(?: +|\*\*\*)(?:Not Run \()?(\w+)`, func(p *parser, m []string) {
		p.planned = max(p.planned, number(m[1]))
		p.set(m[2], statusOf(m[3], Failed))
	}),
	inside(`^(?:\d+% tests passed|No tests were found)`, func(p *parser, _ []string) {
		if len(p.tests) < p.planned {
			p.cut = "CTest stopped early"
		}
		p.end(nil)
	}),
}}

var googleTest = &format{name: "GoogleTest", rules: []rule{
	on(`^\[(?:=+\] (?:\S+ )?Running \d| RUN +\] )`, hold),
	on(`\[ +(OK|FAILED|SKIPPED|DISABLED) +\] ([^\s,]+)(.* \(\d+ ms\)$)?`, func(p *parser, m []string) {
		// --gtest_brief prints no first line. The list after the summary has no times.
		if p.holding || m[3] != "" {
			p.add(m[2], statusOf(m[1], Failed))
		}
	}),
	on(`^\[  PASSED  \] (\d+) test`, func(p *parser, m []string) { p.end(map[Status]int{Passed: number(m[1])}) }),
}}

// countInName matches a number in a script's own words, as in "PASS: all 12 checks".
var countInName = text.Regexp(`(?:^|[ (])\d`)

// automake also reads the scripts that imitate it. Its ERROR lines look like any log's, so they are only counted.
var automake = &format{name: "make check", rules: []rule{
	outside(`^(PASS|FAIL|SKIP|XFAIL|XPASS): (?:(\S+\.\w+ )\d+ (?:- )?)?(.+)$`, func(p *parser, m []string) {
		status := statusOf(m[1], Failed)
		if status == Passed && m[2] == "" && countInName().MatchString(m[3]) {
			p.countUnnamed(Passed, 1)
			return
		}
		p.add(m[2]+m[3], status)
	}),
	// With VERBOSE set, the failures' logs are printed before the summary.
	on(`^\.\. contents:: :depth: 2$`, hold),
	on(`^Testsuite summary for `, func(p *parser, _ []string) {
		p.holding = false
		p.unfinished = true
	}),
	on(`^# ERROR: (\d+)$`, func(p *parser, m []string) {
		if p.unfinished {
			p.countUnnamed(Failed, number(m[1]))
			p.end(nil)
		}
	}),
}}

// buildTools names no test: Maven and Gradle write reports. It notes where a build or a flag stopped the tests.
var buildTools = &format{rules: []rule{
	cutBy(`^\[INFO\] .* \.* ?SKIPPED$`, "Maven skipped modules after a failure"),
	cutBy(`^\[ERROR\] (?:COMPILATION ERROR|.*The forked VM terminated)`, "Maven could not build or finish the tests"),
	on(`^Execution failed for task '(.*)'`, func(p *parser, m []string) {
		if m[1] != ":test" {
			p.cut = "Gradle stopped at " + m[1]
		}
	}),
	on(` -(-?fail-?fast|-bail|-gtest_fail_fast)(?:=1|=true)?(?: |$)`, stopsAtFailure),
	on(`unittest (?:[^&;|]* )?-(v?fv?)(?: |$)`, stopsAtFailure),
	on(`mocha (?:[^&;|]* )?-(b)(?: |$)`, stopsAtFailure),
}}

func stopsAtFailure(p *parser, m []string) {
	p.cutIfFailed = "-" + m[1] + " stops the tests at the first failure"
}
