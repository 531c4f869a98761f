package guided

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/syntax"
	"github.com/muster/muster/workers"
)

// A change is the writing of one file, or of one part of it.
type change struct {
	old    file
	exists bool
	// target is set if only that part of the file is written.
	target *target
	// shown are all the files that the model sees.
	shown view
	// written are the files of the same round, to which lines may have moved.
	written []file
	// unwanted is the [Task.Unwanted].
	unwanted *regexp.Regexp
	// midway says that more passages of the file follow.
	midway bool
	// retry says that an earlier reply was refused.
	retry bool
}

func (c change) instruction() string {
	switch {
	case c.target != nil:
		return c.target.instruction(c.old.path)
	case c.exists:
		return fmt.Sprintf(prompt("rewrite.md"), c.old.path)
	}
	return fmt.Sprintf(prompt("create.md"), c.old.path)
}

// until returns the text at which the reply has all that was asked for, or "". Left alone, small models go on to second thoughts.
func (c change) until() string {
	if c.nests() {
		return ""
	}
	return "\n```\n\n"
}

// nests reports whether what is to be written may hold code blocks of its own.
func (c change) nests() bool {
	if c.target != nil {
		return file{c.old.path, c.target.section.text()}.nests()
	}
	return c.old.nests()
}

// calls turns a reply into calls. There are none if it leaves the file as it is. cut says that it ended at the output limit.
func (c change) calls(reply string, cut bool) []workers.Call {
	content, problem := parseBlock(reply, cut, c.nests())
	if problem != "" {
		return c.refuse(problem)
	}
	if c.target != nil {
		return c.edit(c.withoutName(content))
	}
	before, _, _ := strings.Cut(reply, "```")
	if other := c.mistakenFor(label(before), content); other != "" {
		return c.refuse("this is the content of " + other + ". Write " + c.old.path + ", under its path.")
	}
	return c.rewrite(content)
}

// mistakenFor returns the other file that a block seems to be, by its label or else by its lines, or "".
func (c change) mistakenFor(label, content string) string {
	if label == c.old.path {
		return ""
	}
	lines := lineSet(content)
	own := likeness(lines, lineSet(c.old.content))
	for _, f := range c.written {
		if f.path == label || likeness(lines, lineSet(f.content)) > max(own, nearlyAll) {
			return f.path
		}
	}
	if _, ok := c.shown.file(label); ok {
		return label
	}
	return ""
}

// rewrite returns the call that makes content the whole file, or none if it is that already.
func (c change) rewrite(content string) []workers.Call {
	content = c.withoutName(content)
	problem := c.loss(c.old.content, content)
	switch {
	case problem != "":
		return c.refuse(problem)
	case c.exists && c.old.same(content):
		return nil
	}
	return []workers.Call{call("write", map[string]any{"path": c.old.path, "content": content, "create": !c.exists})}
}

// edit returns the call that makes code the target, or none if it is that already.
func (c change) edit(code string) []workers.Call {
	t := c.target
	before := t.section.text()
	if !strings.Contains(code, t.name) && (t.isNew() || likeness(lineSet(before), lineSet(code)) == 0) {
		return c.refuse("this is not " + t.name + ". Write that, and nothing else.")
	}
	if t.isNew() {
		before = ""
	} else {
		code = t.section.withPreamble(code)
	}
	problem := c.loss(before, code)
	if t.isPassage() {
		problem = c.passageLoss(before, code)
	}
	repeated := t.section.repeated(code, t.name, t.isNew())
	switch {
	case problem != "":
		return c.refuse(problem)
	case repeated != "":
		return c.refuse(fmt.Sprintf("the file has %q already. Write only %s.", repeated, t.name))
	case len(annotation().FindAllString(code, -1)) < len(annotation().FindAllString(before, -1)) && !c.retry:
		return c.refuse("an annotation of " + cmp.Or(t.name, "the code") + " is missing. Write all that should stay.")
	case strings.TrimSpace(t.section.indented(code)) == strings.TrimSpace(t.section.indented(before)):
		return nil
	}
	old, replacement := t.section.edit(code, t.isNew())
	edited := syntax.Change{Path: c.old.path, Before: c.old.content, After: strings.Replace(c.old.content, old, replacement, 1)}
	if broken := edited.Introduced(nil); broken != nil {
		return c.refuse(fmt.Sprintf("the file would no longer be valid %s: %s. Mind the commas and brackets.", broken.Language, broken.Message))
	}
	return []workers.Call{call("edit", map[string]any{"path": c.old.path, "old_string": old, "new_string": replacement})}
}

// refuse returns a call that does not run, and is answered with the problem.
func (c change) refuse(problem string) []workers.Call {
	refused := call("write", map[string]any{"path": c.old.path})
	refused.Malformed = c.old.path + ": " + problem
	return []workers.Call{refused}
}

// withoutName takes out a first line that only names the file, unless the file had it.
func (c change) withoutName(content string) string {
	first, rest, _ := strings.Cut(content, "\n")
	name := strings.Trim(first, "/#- \r")
	if name != c.old.path && name != path.Base(c.old.path) || strings.HasPrefix(c.old.content, first) {
		return content
	}
	return rest
}

// elision is a comment that stands for code which a model did not care to repeat.
var elision = text.Regexp(`(?i)^(//|#|/\*|<!--|--)\s*[(\[]?(\.\.\.|…|no changes?\b|((the )?rest of|existing|remaining) .*\b(code|file|unchanged|same|functions|methods)\b)`)

// vague is a line that may be meant as it stands, but not where code has gone.
var vague = text.Regexp(`(?i)^(\.\.\.|…)$|^(//|#|/\*|<!--|--).*\b(as before|as above|unchanged|same as|go(es)? here|omitted)\b`)

// placeholder says which new line stands for old code, or returns "".
func placeholder(before, after map[string]bool) string {
	for _, line := range slices.Sorted(maps.Keys(after)) {
		if !before[line] && (elision().MatchString(line) || len(after) < len(before) && vague().MatchString(line)) {
			return fmt.Sprintf("the line %q stands for code, which would be lost. Write all of that code.", line)
		}
	}
	return ""
}

// loss says why content cannot stand for all of old, or returns "".
func (c change) loss(old, content string) string {
	before := lineSet(old)
	after := lineSet(content)
	if problem := placeholder(before, after); problem != "" {
		return problem
	}
	if len(after) == 0 && len(before) > 0 {
		return "the code block is empty. Write all that should stay."
	}
	missing := len(before) - len(after) - c.moved(before, after)
	switch {
	case missing < fewLines:
		return ""
	case missing*2 > len(before):
		return "most of the lines are missing, and would be lost. Write all of them."
	case missing*4 > len(before) && !c.retry: // said twice, it is meant
		return "many lines are missing. Write all that should stay."
	}
	return ""
}

const (
	// fewLines is more than an ordinary change takes out of a short file.
	fewLines = 3
	// nearlyAll is the share of its lines that makes a reply a copy of another file.
	nearlyAll = 0.9
	// mostLines is the share that makes it a version of one.
	mostLines = 0.5
)

// moved counts the lines that the file lost to the others of its round.
func (c change) moved(before, after map[string]bool) int {
	moved := map[string]bool{}
	for _, f := range c.written {
		for line := range lineSet(f.content) {
			if before[line] && !after[line] {
				moved[line] = true
			}
		}
	}
	return len(moved)
}

// likeness returns the share of the lines of either set that are in both.
func likeness(a, b map[string]bool) float64 {
	shared := 0
	for line := range a {
		if b[line] {
			shared++
		}
	}
	return float64(shared) / float64(max(1, len(a)+len(b)-shared))
}

// lineSet returns the lines of s that say something, without their indentation.
func lineSet(s string) map[string]bool {
	set := map[string]bool{}
	for line := range strings.Lines(s) {
		line = strings.TrimSpace(line)
		if strings.Trim(line, "{}()[];,") != "" {
			set[line] = true
		}
	}
	return set
}
