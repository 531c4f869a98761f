// Package shellrule judges a shell line against rules such as bash(git diff *).
//
// A line is judged command by command. [Line.Uncovered] serves rules that allow, and takes what it
// cannot know as not allowed. [Line.Matching] serves rules that deny or ask, and takes what it cannot
// know as a match. Neither runs anything or knows what a program does with its arguments: to allow
// make is to allow the Makefile, and to deny rm does not stop a script that calls it.
package shellrule

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
)

// maxRule is far above any rule written by hand, and bounds the cost of a match.
const maxRule = 1024

var (
	ruleOperator = text.Regexp(`^(?:&>>?|\d*(?:>>|>\||>&|<&|<>|>|<))`)
	ruleWord     = text.Regexp(`^(?:[^ \t'"\\;&|<>()$\x60]|\\.|'[^']*'|"(?:[^"\\$\x60]|\\.)*")+`)
	assignment   = text.Regexp(`^[A-Za-z_]\w*\+?=`)
	descriptor   = text.Regexp(`^(?:\d+-?|-)$`)
)

// Rule describes commands. It never changes, and its zero value describes none.
type Rule struct {
	source    string
	all       bool
	assigns   []string
	words     []string
	redirects []redirect
}

// ParseRule reads "bash", which describes everything, or "bash(pattern)". A pattern is one simple
// command, quoted as in the shell, in which an unquoted * stands for any text. A final " *" or ":*"
// stands for any arguments or none. The pattern may have assignments and redirections, or be only
// those: bash(CI=1 go test *), bash(GOOS=*), bash(> out/*).
func ParseRule(s string) (Rule, error) {
	s = strings.TrimSpace(s)
	tool, rest, hasPattern := strings.Cut(s, "(")
	pattern, closed := strings.CutSuffix(rest, ")")
	switch {
	case len(s) > maxRule:
		return Rule{}, fmt.Errorf("rule %.40q is longer than the limit of %d bytes", s, maxRule)
	case !strings.EqualFold(strings.TrimSpace(tool), "bash"), hasPattern && !closed:
		return Rule{}, fmt.Errorf("rule %q: write bash, or a pattern such as bash(git diff *)", s)
	}
	pattern = trim(pattern)
	if !hasPattern || pattern == "*" {
		return Rule{source: "bash", all: true}, nil
	}
	prefix, anyArguments := strings.CutSuffix(pattern, ":*")
	if anyArguments && trim(prefix) != "" && !strings.HasSuffix(prefix, `\`) {
		pattern = trim(prefix) + " *"
	}
	r := Rule{source: "bash(" + pattern + ")"}
	if err := r.read(pattern); err != nil {
		return Rule{}, fmt.Errorf("rule %q: %w", s, err)
	}
	return r, nil
}

// String returns the rule in the form that [ParseRule] reads.
func (r Rule) String() string { return r.source }

func trim(s string) string { return strings.Trim(s, " \t") }

func (r *Rule) read(pattern string) error {
	if !printable(strings.ReplaceAll(pattern, "\t", " ")) {
		return errors.New("a pattern is one line of text")
	}
	for pattern != "" {
		op := ruleOperator().FindString(pattern)
		pattern = trim(pattern[len(op):])
		raw := ruleWord().FindString(pattern)
		if raw == "" {
			return errors.New("a pattern is one command with closed quotes; " +
				"give each command of a pipeline or list its own rule, and write * in place of a variable")
		}
		pattern = trim(pattern[len(raw):])
		switch word := unquote(raw); {
		case op != "":
			if to, ok := newRedirect(strings.TrimLeft(op, "0123456789"), word); ok {
				r.redirects = append(r.redirects, to)
			}
		case len(r.words) == 0 && assignment().MatchString(raw):
			r.assigns = append(r.assigns, word)
		default:
			r.words = append(r.words, word)
		}
	}
	if r.empty() {
		return errors.New("the pattern names no command; write bash for every command")
	}
	return nil
}

func (r Rule) empty() bool { return len(r.assigns)+len(r.words)+len(r.redirects) == 0 }

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// unquote turns what ruleWord matched into a word, with anyText for each unquoted star.
func unquote(raw string) string {
	var word []byte
	var quote byte
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case c == '\\' && quote == 0, c == '\\' && quote == '"' && strings.IndexByte(escapedInQuotes, raw[i+1]) >= 0:
			i++
			word = append(word, raw[i])
		case c == '*' && quote == 0:
			word = append(word, anyText...)
		default:
			word = append(word, c)
		}
	}
	return string(word)
}

// redirect is a file that a command opens.
type redirect struct {
	op     string // "<", ">" or ">>"
	target string
	source string
}

// newRedirect returns false if the redirection opens no file of any consequence.
func newRedirect(op, target string) (redirect, bool) {
	switch {
	case op == "<<" || op == "<<-" || op == "<<<" || op == "<&",
		op == ">&" && descriptor().MatchString(target),
		target == "/dev/null" || target == "/dev/stdout" || target == "/dev/stderr":
		return redirect{}, false
	case strings.HasSuffix(op, ">>"):
		op = ">>"
	case op != "<":
		op = ">"
	}
	// Cleaning keeps out/../x from passing for out/*, but must not hide a socket or an unknown part.
	if literal(target) && !maybeSocket(target) {
		target = path.Clean(target)
	} else {
		target = strings.TrimPrefix(target, "./")
	}
	return redirect{op: op, target: target}, true
}

// needsRule reports whether the redirection may do more than read a file.
func (r redirect) needsRule() bool { return r.op != "<" || maybeSocket(r.target) }

func maybeSocket(target string) bool {
	return overlap("/dev/tcp/"+anyText, target) || overlap("/dev/udp/"+anyText, target)
}
