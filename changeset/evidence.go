package changeset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// ErrCannotVerify says that the project's check fails for a reason that no change can put right.
var ErrCannotVerify = errors.New("the verify command cannot judge any change")

// Host is what a run offers its [Workspace]. Its functions are safe for concurrent use.
type Host struct {
	// Notify tells the user something.
	Notify func(text string)
	// Request returns what the user asked for, in their own words.
	Request func() string
	// Ask puts one question to a model that sees nothing else, at the cost of the named agent, or
	// of the run if that is "". The answer is "" if no model is fit to give one. An error ends the run.
	Ask func(ctx context.Context, agent, question string) (answer string, err error)
}

// Evidence is what a verdict on a run's whole change rests on.
type Evidence struct {
	// SeesChange says that the check depends on the changed source files. It is nil if that was not measured.
	SeesChange *bool `json:"sees_change"`
	// ChecksChanged are the files of the check itself, such as its Makefile, that the change touches.
	ChecksChanged List `json:"checks_changed"`
	// Tests is nil if the check does not say which tests it ran.
	Tests *Tests `json:"tests"`
}

// Tests compares the tests that ran on a change with those that ran before it.
type Tests struct {
	Passed int `json:"passed"`
	// KnownFailures failed before the change too, and Flaky both failed and passed on the same files.
	KnownFailures List `json:"known_failures"`
	Flaky         List `json:"flaky"`
	// Removed and Skipped ran before the change, and Added did not.
	Removed List `json:"removed"`
	Skipped List `json:"skipped"`
	Added   List `json:"added"`
}

// maxNamed keeps a list of tests or files to a line or two; --output json has everything.
const maxNamed = 5

// Lines describes the evidence for people. The names in it are as the project has them, so they may need escaping.
func (e Evidence) Lines() []string {
	var lines []string
	list := func(label string, names []string) {
		if len(names) == 0 {
			return
		}
		line := label + ": " + strings.Join(names[:min(len(names), maxNamed)], ", ")
		if rest := len(names) - maxNamed; rest > 0 {
			line += fmt.Sprintf(" and %d more", rest)
		}
		lines = append(lines, line)
	}
	var facts []string
	if e.Tests != nil {
		facts = append(facts, fmt.Sprintf("tests passed: %d", e.Tests.Passed))
		if added := len(e.Tests.Added); added > 0 {
			facts = append(facts, fmt.Sprintf("new: %d", added))
		}
	}
	switch {
	case e.SeesChange == nil:
	case *e.SeesChange:
		facts = append(facts, "the check sees the change")
	default:
		facts = append(facts, "the check does not see the change")
	}
	if len(facts) > 0 {
		lines = append(lines, strings.Join(facts, ", "))
	}
	if e.Tests != nil {
		list("known failures", e.Tests.KnownFailures)
		list("flaky tests", e.Tests.Flaky)
		list("removed tests", e.Tests.Removed)
		list("skipped tests", e.Tests.Skipped)
	}
	list("the check itself changed", e.ChecksChanged)
	return lines
}

// List is a list of names that is never null in JSON.
type List []string

// MarshalJSON implements [json.Marshaler].
func (l List) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, l...)) }

// UnmarshalJSON implements [json.Unmarshaler]. An empty list comes back as nil.
func (l *List) UnmarshalJSON(data []byte) error {
	var names []string
	err := json.Unmarshal(data, &names)
	*l = append(List(nil), names...)
	return err
}

// Recheck is what became of a run's change when it was verified again.
type Recheck struct {
	// Settled is the verdict on the whole, and Landings those on the changes that had been rejected, by agent.
	Settled  Landing
	Landings map[string]Landing
	Delivery Delivery
}
