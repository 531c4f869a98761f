package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// A case's text gets an equal share of allText, within the two bounds. GitLab refuses a file over 30 MB.
const (
	allText     = 4 << 20
	minCaseText = 200
	maxCaseText = 16 << 10
)

type junitTotals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitTotals
	Cases []junitCase `xml:"testcase"`
	Out   string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Time    string        `xml:"time,attr"`
	Failure *junitOutcome `xml:"failure"`
	Skipped *junitOutcome `xml:"skipped"`
	Out     string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit writes a test case for each item: a failure if it failed, skipped if it is pending.
// One more case fails for a problem of the whole run.
func JUnit(w io.Writer, prompt string, r orchestrator.Result) error {
	counts := Count(r.Items)
	var suite junitSuite
	suite.Name = Line(cmp.Or(prompt, "muster batch"), maxName)
	suite.Failures = counts.Failed
	suite.Skipped = counts.Pending
	suite.Out = withoutAttachments(assumptions(r, maxCaseText))

	// Failed items explain an incomplete batch, unless the whole tree is at fault too.
	allEnded := r.Status == orchestrator.StatusIncomplete && counts.Pending == 0
	explainedByItems := allEnded && counts.Failed > 0 && r.Verify != changeset.VerifyFailed
	if why := problem(r); why != "" && !explainedByItems {
		suite.Failures++
		suite.Cases = append(suite.Cases, runCase(why))
	}
	suite.Cases = append(suite.Cases, itemCases(r.Items, counts.Failed)...)
	suite.Tests = len(suite.Cases)

	seconds := 0.0
	for _, item := range r.Items {
		seconds += item.Seconds
	}
	suite.Time = fmt.Sprintf("%.3f", seconds)

	// The encoder replaces the characters that XML forbids.
	data, err := xml.MarshalIndent(junitSuites{junitTotals: suite.junitTotals, Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	return err
}

// runCase is the failure of the run as a whole.
func runCase(why string) junitCase {
	return junitCase{
		Class:   "muster.run",
		Name:    "the batch as a whole",
		Time:    "0.000",
		Failure: &junitOutcome{Message: Line(why, maxMessage), Text: Excerpt(why, maxCaseText)},
	}
}

// itemCases returns a case for each item. The failed ones share allText among themselves, and so get more of it.
func itemCases(items []orchestrator.ItemResult, failed int) []junitCase {
	var cases []junitCase
	taken := map[string]bool{}
	for i, item := range items {
		share := allText / len(items)
		if item.Status == orchestrator.ItemFailed {
			share = allText / failed
		}
		c := itemCase(item, min(maxCaseText, max(minCaseText, share)))
		// GitLab keeps only one of the cases that have the same name.
		for c.Name == "" || taken[c.Name] {
			c.Name = strings.TrimSpace(fmt.Sprintf("%s (item %d)", c.Name, i+1))
		}
		taken[c.Name] = true
		cases = append(cases, c)
	}
	return cases
}

// withoutAttachments breaks the tags in a test's output, since GitLab and Jenkins publish the file that one names.
func withoutAttachments(out string) string {
	return strings.ReplaceAll(out, "[[ATTACHMENT|", `[[ATTACHMENT\|`)
}

func itemCase(item orchestrator.ItemResult, limit int) junitCase {
	c := junitCase{Class: "muster.item", Name: Line(item.Item, maxName), Time: fmt.Sprintf("%.3f", item.Seconds)}
	if len(item.Paths) > 0 {
		c.File = Inert(item.Paths[0])
	}
	switch item.Status {
	case orchestrator.ItemDone, orchestrator.ItemUnchanged:
		out := text.Printable(cmp.Or(Answer(item), item.Summary))
		c.Out = Excerpt(withoutAttachments(out), limit)
	case orchestrator.ItemFailed:
		headline, _ := Why(item)
		// GitLab shows the text and not the message, so the text has the headline too.
		body := cmp.Or(item.Reason, headline)
		if item.Patch != "" {
			body += "\nIts change is kept in " + item.Patch
		}
		c.Failure = &junitOutcome{Message: Line(headline, min(limit, maxMessage)), Text: Excerpt(body, limit)}
	case orchestrator.ItemDropped:
		c.Skipped = &junitOutcome{Message: "dropped"}
	default:
		c.Skipped = &junitOutcome{Message: "pending"}
	}
	return c
}
