package testlog

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"
)

// A suite is a testsuites or testsuite element.
type suite struct {
	XMLName xml.Name
	Name    string     `xml:"name,attr"`
	Suites  []suite    `xml:"testsuite"`
	Cases   []testCase `xml:"testcase"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	File    string   `xml:"file,attr"`
	Status  string   `xml:"status,attr"`
	Failure *outcome `xml:"failure"`
	Error   *outcome `xml:"error"`
	Skipped *outcome `xml:"skipped"`
}

type outcome struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
}

// A report is the tests of one JUnit file.
type report struct {
	parser
	python bool
	// whole means that the report is of a whole run. Maven and Gradle write one for each class, whose counts could fit by chance.
	whole bool
	// titles holds the words of each test's own name, without its class, and whether such a test failed.
	titles map[string]bool
}

// AddJUnit adds the tests of a JUnit XML report. Those that the output or another report has too are counted once.
// If the report is damaged, or is some other XML, it returns an error and adds nothing.
func (r *Reader) AddJUnit(file io.Reader) error {
	decoder := xml.NewDecoder(file)
	// Any other encoding is read as Latin-1. At worst a name is misspelled, in the same way each time.
	decoder.CharsetReader = func(_ string, in io.Reader) (io.Reader, error) {
		return charmap.ISO8859_1.NewDecoder().Reader(in), nil
	}
	var root suite
	if err := decoder.Decode(&root); err != nil {
		return fmt.Errorf("read a JUnit report: %w", err)
	}
	if root.XMLName.Local != "testsuites" && root.XMLName.Local != "testsuite" {
		return fmt.Errorf("not a JUnit report: it starts with <%s>", root.XMLName.Local)
	}
	added := &report{whole: root.XMLName.Local == "testsuites", titles: map[string]bool{}}
	added.read(root, "")
	r.reports = append(r.reports, added)
	return nil
}

// read adds the tests of s, which is inside the suites that path names.
func (r *report) read(s suite, path string) {
	for _, c := range s.Cases {
		status := c.status()
		title := words(c.Name)
		r.titles[title] = r.titles[title] || status == Failed
		switch {
		case s.Name == "pytest" || strings.HasSuffix(c.File, ".py"):
			r.python = true
			r.set(c.nodeID(), status) // a retry, or an error in teardown, is a second element
			if c.Error != nil && c.Error.Message == "collection failure" {
				r.cut = "pytest could not collect some tests"
			}
		case c.Class == "" || c.Class == "test": // node:test gives every test this class
			r.add(path+c.Name, status)
		case c.Class == c.Name:
			r.add(strings.TrimSpace(c.Name), status)
		case nodeFile().MatchString(c.Class):
			r.add(c.Class+" > "+c.Name, status)
		default:
			r.add(c.Class+"."+c.Name, status)
		}
	}
	for _, inner := range s.Suites {
		r.read(inner, path+inner.Name+" > ")
	}
}

func (c testCase) status() Status {
	switch {
	case c.Skipped != nil && c.Skipped.Type == "todo":
		return Skipped
	case c.Failure != nil || c.Error != nil:
		return Failed
	case c.Status == "notrun" && c.Skipped != nil && !strings.HasPrefix(c.Skipped.Message, "SKIP_"):
		return Failed // CTest could not start the test
	case c.Skipped != nil || c.Status == "notrun" || c.Status == "disabled":
		return Skipped
	}
	return Passed
}

// nodeID undoes pytest's change of "tests/test_a.py::TestK::test_b" into the class "tests.test_a.TestK" and a name.
func (c testCase) nodeID() string {
	if c.Class == "" { // a whole file
		return strings.ReplaceAll(c.Name, ".", "/") + ".py"
	}
	// File is no guide: it is missing from some reports, and for an inherited test it is that of the base class.
	parts := strings.Split(c.Class, ".")
	classes := len(parts)
	for classes > 1 && strings.IndexFunc(parts[classes-1], unicode.IsUpper) == 0 {
		classes--
	}
	file := strings.Join(parts[:classes], "/") + ".py"
	return strings.Join(slices.Concat([]string{file}, parts[classes:], []string{c.Name}), "::")
}

// words returns name without its punctuation, on which a runner's output and its report disagree.
func words(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }), " ")
}

// withoutReported returns the runs whose tests are not in the reports. A run that names all its tests is
// found there by those names. One that only counts some is paired with a report that has the same counts.
func withoutReported(runs []*run, reports []*report) []*run {
	titles := map[string]bool{}
	for _, report := range reports {
		for title, failed := range report.titles {
			titles[title] = titles[title] || failed
		}
	}
	runs = slices.Clone(runs)
	paired := map[*report]bool{}
	for _, fits := range []func(*run, *report) bool{sameCounts, samePythonVerdict} {
		for _, report := range reports {
			// Of several runs that wrote to one file, the last has left its report.
			for i := len(runs) - 1; i >= 0 && !paired[report]; i-- {
				if fits(runs[i], report) {
					paired[report] = true
					runs = slices.Delete(runs, i, i+1)
				}
			}
		}
	}
	return slices.DeleteFunc(runs, func(r *run) bool {
		return r.unnamed(Passed)+r.unnamed(Failed) == 0 && len(r.tests) > 0 && r.allAmong(titles)
	})
}

// sameCounts allows for reports that leave out a todo, or that take an expected failure for a pass.
func sameCounts(r *run, report *report) bool {
	if r.totals == nil || r.format.python != report.python || r.totals[Failed] != count(report.tests, Failed) {
		return false
	}
	total := r.totals[Passed] + r.totals[Failed] + r.totals[Skipped]
	if r.totals[Passed] != count(report.tests, Passed) && total != len(report.tests) {
		return false
	}
	return report.python || report.whole && r.allAmong(report.titles)
}

// samePythonVerdict allows for pytest's summary, which counts subtests, and counts a test again if its teardown fails.
func samePythonVerdict(r *run, report *report) bool {
	return r.totals != nil && r.format.python && report.python && (r.totals[Failed] > 0) == (count(report.tests, Failed) > 0)
}

// allAmong reports whether the name of each of the run's tests ends with one of titles, and has failed there if it has here.
func (r *run) allAmong(titles map[string]bool) bool {
	for _, t := range r.named() {
		found := false
		for rest := words(t.name); rest != "" && !found; _, rest, _ = strings.Cut(rest, " ") {
			failed, ok := titles[rest]
			found = ok && (failed || t.status != Failed)
		}
		if !found {
			return false
		}
	}
	return true
}
