package delivery

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
)

const (
	// styleSample is enough commits to outvote a few odd ones, and few enough to follow a change of habit.
	styleSample = 30
	// messageWidth is where git's tools expect lines to end.
	messageWidth = 72
	// maxWhy is a paragraph of the user's request.
	maxWhy = 400
)

var (
	typePrefix    = text.Regexp(`^(?:feat|fix|docs|test|refactor|perf|build|ci|chore|style|revert)(\([^)]*\))?!?: `)
	areaPrefix    = text.Regexp(`^[\w./*, -]{1,30}: `)
	bracketPrefix = text.Regexp(`^\[[^\]]+\] `)
	ticketPrefix  = text.Regexp(`^(\[?)[A-Z][A-Z0-9]+-\d+(\]?:? )`)
	ticket        = text.Regexp(`[A-Z][A-Z0-9]+-\d+`)
	// activeLine matches the lines that git takes for a patch, a header, a trailer or a comment.
	activeLine = text.Regexp(`(?i)^(---|diff -|from |#|[\w-]+ ?:|breaking change|\(cherry picked)`)
	testPath   = text.Regexp(`(^|[/_.])(tests?|spec)[/_.]`)
)

// style is what most of a project's recent subjects have in common.
type style struct {
	// typed is for Conventional Commits, and scoped for those with a scope.
	typed, scoped bool
	// areaFormat and ticketFormat make a prefix of a folder's name, or of a ticket. They may be "".
	areaFormat, ticketFormat string
	lower, period            bool
	// template is [Change.Subject], which overrides the rest.
	template string
}

func styleOf(subjects []string) style {
	most := func(fits func(string) bool) bool {
		return 2*len(slices.DeleteFunc(slices.Clone(subjects), fits)) < len(subjects)
	}
	var s style
	switch {
	case most(typePrefix().MatchString):
		s.typed = true
		s.scoped = most(func(subject string) bool { return strings.Contains(typePrefix().FindString(subject), "(") })
	case most(ticketPrefix().MatchString):
		m := ticketPrefix().FindStringSubmatch(subjects[slices.IndexFunc(subjects, ticketPrefix().MatchString)])
		s.ticketFormat = m[1] + "%s" + m[2]
	case most(bracketPrefix().MatchString):
		s.areaFormat = "[%s] "
	case most(areaPrefix().MatchString):
		s.areaFormat = "%s: "
	}
	s.lower = most(func(subject string) bool {
		first, _ := utf8.DecodeRuneInString(withoutPrefix(subject))
		return unicode.IsLower(first)
	})
	s.period = most(func(subject string) bool { return strings.HasSuffix(subject, ".") })
	return s
}

func withoutPrefix(subject string) string {
	for _, prefix := range []*regexp.Regexp{typePrefix(), ticketPrefix(), bracketPrefix(), areaPrefix()} {
		subject = prefix.ReplaceAllString(subject, "")
	}
	return subject
}

// message says what a step changed, in its worker's words, and why, in the user's. branch may name a ticket.
func (s style) message(step Step, why, branch string) string {
	title, summary, _ := strings.Cut(step.Message, "\n")
	var body []string
	for line := range strings.Lines(strings.TrimSpace(summary)) {
		body = append(body, strings.TrimPrefix(strings.TrimPrefix(line, ">"), " "))
	}
	if why != "" {
		body = append(body, "\n\nThe request was: "+Disarm(text.Clip(text.OneLine(text.Printable(why)), maxWhy)))
	}
	return strings.TrimSpace(s.subject(title, step.Files, branch)+"\n\n"+wrap(strings.Join(body, ""))) + "\n"
}

func (s style) subject(title string, files []changeset.FileChange, branch string) string {
	if s.template != "" {
		return s.fill(title)
	}
	if withoutPrefix(title) != title && (s.typed && typePrefix().MatchString(title) || s.areaFormat != "") {
		return title // the planner has followed the style
	}
	var prefix string
	switch id := ticket().FindString(branch); {
	case s.typed && s.scoped:
		prefix = fmt.Sprintf("%s(%s): ", typeOf(title, files), areaOf(files))
	case s.typed:
		prefix = typeOf(title, files) + ": "
	case s.areaFormat != "":
		prefix = fmt.Sprintf(s.areaFormat, areaOf(files))
	case s.ticketFormat != "" && id != "":
		prefix = fmt.Sprintf(s.ticketFormat, id)
	}
	word, _, _ := strings.Cut(title, " ")
	first, size := utf8.DecodeRuneInString(word)
	plainWord := !strings.ContainsFunc(word[size:], func(r rune) bool { return !unicode.IsLower(r) })
	if s.lower && plainWord {
		title = string(unicode.ToLower(first)) + title[size:]
	}
	subject := Disarm(prefix) + title
	keptWhole := len(title) > messageWidth // as that of a batch's item is
	for !keptWhole && len(subject) > messageWidth && strings.LastIndexByte(subject, ' ') > messageWidth/2 {
		subject = subject[:strings.LastIndexByte(subject, ' ')]
	}
	if s.period && !strings.HasSuffix(subject, "…") {
		subject += "."
	}
	return subject
}

func (s style) fill(title string) string { return strings.ReplaceAll(s.template, "{title}", title) }

func (s style) revertMessage(c Commit) string {
	subject := `Revert "` + c.Subject + `"`
	if s.template != "" {
		subject = s.fill(subject)
	} else if s.typed {
		subject = "revert: " + withoutPrefix(c.Subject)
	}
	if c.ID == "" {
		return subject + "\n"
	}
	return subject + "\n\nThis reverts commit " + c.ID + ".\n"
}

// typeOf guesses a Conventional Commits type from the files, or else from the title's verb.
func typeOf(title string, files []changeset.FileChange) string {
	all := func(fits func(path string) bool) bool {
		return !slices.ContainsFunc(files, func(f changeset.FileChange) bool { return !fits(f.Path) })
	}
	verb, _, _ := strings.Cut(strings.ToLower(title), " ")
	is := func(verbs string) bool { return slices.Contains(strings.Fields(verbs), verb) }
	switch {
	case all(func(p string) bool { return slices.Contains([]string{".md", ".rst", ".adoc"}, path.Ext(p)) }):
		return "docs"
	case all(testPath().MatchString):
		return "test"
	case all(func(p string) bool { return strings.HasPrefix(p, ".github/workflows/") }):
		return "ci"
	case is("fix correct repair mend handle prevent avoid stop guard resolve"):
		return "fix"
	case is("refactor rename move extract simplify split inline replace remove delete clean"):
		return "refactor"
	case is("bump upgrade pin format"):
		return "chore"
	}
	return "feat"
}

// areaOf names the folder of the file that changes most, or that file if it is at the top.
func areaOf(files []changeset.FileChange) string {
	if len(files) == 0 {
		return "all"
	}
	largest := slices.MaxFunc(files, func(a, b changeset.FileChange) int { return a.Added + a.Removed - b.Added - b.Removed }).Path
	area := path.Base(path.Dir(largest))
	if area == "." {
		area = cmp.Or(strings.TrimSuffix(largest, path.Ext(largest)), largest)
	}
	return text.OneLine(text.Printable(area))
}

// wrap breaks long lines at spaces, and quotes each line that git would act on.
func wrap(body string) string {
	var out strings.Builder
	for line := range strings.SplitSeq(strings.TrimSpace(body), "\n") {
		for {
			end := len(line)
			if end > messageWidth {
				if space := strings.LastIndexByte(line[:messageWidth+1], ' '); space > 0 {
					end = space
				}
			}
			if activeLine().MatchString(strings.TrimSpace(line)) {
				out.WriteString("> ")
			}
			out.WriteString(line[:end] + "\n")
			line = strings.TrimSpace(line[end:])
			if line == "" {
				break
			}
		}
	}
	return out.String()
}
