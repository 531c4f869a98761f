// Package testlog reads which tests a command ran, from its output and from the JUnit reports that it wrote.
//
// Run the command with the environment that [Ask] returns, write its output to a [Reader], add the reports,
// and take the [Results].
package testlog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// Status is how a test ended. An expected failure or a todo is Skipped.
type Status string

// The ways in which a test can end.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Results are the tests that a command ran.
type Results struct {
	// Tests are keyed by a name that is the same in every run and every copy of the project. A repeated name
	// gets a suffix such as " #2". A test that failed only through its subtests is not listed as Failed.
	// Some runners name only their failures, so a name that goes missing may be among the unnamed.
	Tests map[string]Status
	// These are the tests that the runner only counted.
	UnnamedPassed, UnnamedSkipped, UnnamedFailed int
	// Cut says why a runner did not run all that it would have, and is "" if there is no sign of that.
	Cut string
}

// Reported reports whether any test was named or counted.
func (r Results) Reported() bool { return r.Count(Passed)+r.Count(Failed)+r.Count(Skipped) > 0 }

// Names returns the named tests that have status s, sorted.
func (r Results) Names(s Status) []string {
	var names []string
	for name, status := range r.Tests {
		if status == s {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Count returns how many tests have status s, named or not.
func (r Results) Count(s Status) int {
	unnamed := map[Status]int{Passed: r.UnnamedPassed, Failed: r.UnnamedFailed, Skipped: r.UnnamedSkipped}
	return len(r.Names(s)) + unnamed[s]
}

// Reader is an [io.Writer] for a command's whole output, in which several runners may follow each other.
// The zero value is ready. It is not safe for concurrent use.
//
// Most runners do not say that a flag such as -failfast stopped them. A Reader looks for those flags in the
// commands that make and npm echo, so write the command's own line to it as well.
type Reader struct {
	partial []byte             // the start of a line that has not ended yet
	streams map[string]*stream // by the label of their lines
	reports []*report
}

const (
	// maxLineBytes holds any real test's name. The rest of a longer line is not read.
	maxLineBytes = 4096
	// maxStreams is more packages than one command tests, and bounds the memory that chance labels take.
	maxStreams = 10_000
)

// Write never fails.
func (r *Reader) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		room := maxLineBytes - len(r.partial)
		r.partial = append(r.partial, piece[:min(len(piece), room)]...)
		if piece[len(piece)-1] == '\n' {
			r.endLine()
		}
	}
	return len(p), nil
}

// taskLabel matches what pnpm and Turborepo put before each line of the tasks that they run side by side.
var taskLabel = text.Regexp(`^([\w@./-]+[ :]test[\w:-]*):(?: |$)`)

// endLine passes the line to the stream that it belongs to.
func (r *Reader) endLine() {
	line := strings.TrimRight(string(r.partial), "\r\n")
	r.partial = r.partial[:0]
	line = text.Printable(line[strings.LastIndexByte(line, '\r')+1:])
	label := ""
	if m := taskLabel().FindStringSubmatch(line); m != nil && !strings.HasPrefix(line, "ok ") {
		label = m[1] + ": "
		line = line[len(m[0]):]
	}
	// The events of go test -json carry the usual text, with the packages mixed.
	var event struct{ Action, Package, Output string }
	if strings.HasPrefix(line, `{"`) && json.Unmarshal([]byte(line), &event) == nil && event.Action == "output" {
		r.stream(label, event.Package).read(strings.TrimSuffix(event.Output, "\n"))
		return
	}
	r.stream(label, "").read(line)
}

func (r *Reader) stream(label, goPackage string) *stream {
	if r.streams == nil {
		r.streams = map[string]*stream{"": newStream("")}
	}
	key := label + goPackage
	if r.streams[key] == nil && len(r.streams) >= maxStreams {
		return r.streams[""]
	}
	if r.streams[key] == nil {
		r.streams[key] = newStream(label)
	}
	return r.streams[key]
}

// Results returns all that has been read. It takes the output to have ended, so a runner that is under way counts as cut.
func (r *Reader) Results() Results {
	if len(r.partial) > 0 {
		r.endLine()
	}
	var runs []*run
	for _, key := range slices.Sorted(maps.Keys(r.streams)) {
		runs = append(runs, r.streams[key].finish()...)
	}
	results := Results{Tests: map[string]Status{}}
	for _, report := range r.reports {
		results.Cut = cmp.Or(results.Cut, report.cut)
		// A name in two reports is one test, and its worst status stands.
		for name, status := range byName(report.tests) {
			if results.Tests[name] != Failed && (status != Skipped || results.Tests[name] == "") {
				results.Tests[name] = status
			}
		}
	}
	var tests []test
	for name, status := range results.Tests {
		tests = append(tests, test{name: name, status: status})
	}
	for _, run := range withoutReported(runs, r.reports) {
		tests = append(tests, run.named()...)
		results.UnnamedPassed += run.unnamed(Passed)
		results.UnnamedSkipped += run.unnamed(Skipped)
		results.UnnamedFailed += run.unnamed(Failed)
	}
	results.Tests = byName(tests)
	failed := results.Count(Failed) > 0
	for _, run := range runs {
		results.Cut = cmp.Or(results.Cut, run.cut)
		if failed {
			results.Cut = cmp.Or(results.Cut, run.cutIfFailed)
		}
	}
	return results
}

// unstable matches the parts of a name that differ between runs: an address in memory, a Java object's hash,
// and the folders of an absolute path. A path with few folders is more likely to be part of a URL.
var unstable = text.Regexp(`\b0x[0-9a-f]{10,12}\b|\b@[0-9a-f]{7,8}\b|(^|[ (\[/])/(?:[^\s/]+/){3,}([^\s/]+\.\w+)`)

// byName gives each test a stable name of its own.
func byName(tests []test) map[string]Status {
	statuses := map[string]Status{}
	uses := map[string]int{}
	for _, t := range tests {
		base := unstable().ReplaceAllString(t.name, "$1$2")
		name := base
		for statuses[name] != "" {
			uses[base]++
			name = fmt.Sprintf("%s #%d", base, uses[base]+1)
		}
		statuses[name] = t.status
	}
	return statuses
}
