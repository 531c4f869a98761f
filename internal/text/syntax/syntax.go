// Package syntax finds the syntax error that a change has brought into a file.
//
// It errs towards silence: a file that did not parse before the change may be a template,
// or in a dialect that the parser lacks.
package syntax

import (
	"path"
	"strings"

	"github.com/muster/muster/internal/text"
)

const (
	// maxSourceBytes keeps the check of one change within about a second.
	maxSourceBytes = 2 << 20
	// maxMessageBytes holds a parser's sentence, which may quote a long token.
	maxMessageBytes = 200
)

// A Problem is the first syntax error in a text.
type Problem struct {
	// Language is what the text was parsed as, such as "JSON".
	Language string
	// Line counts from 1.
	Line    int
	Message string
}

// A Change is a file's text before and after. Before is "" for a new file.
type Change struct {
	// Path is a slash path, which tells the language.
	Path          string
	Before, After string
}

// A parser returns the first error in source, or nil.
type parser func(source string) *Problem

// Introduced returns the error that c has brought in, or nil.
// If run is nil, the languages that need an installed program are not checked.
func (c Change) Introduced(run Runner) *Problem {
	if c.After == "" || max(len(c.Before), len(c.After)) > maxSourceBytes {
		return nil
	}
	language, parse := c.parser(run)
	if parse == nil {
		return nil
	}
	now := parse(c.After)
	if now == nil {
		return nil
	}
	if c.Before != "" {
		earlier := parse(c.Before)
		if earlier != nil && !c.precedes(now, earlier) {
			return nil
		}
	}
	return &Problem{Language: language, Line: max(now.Line, 1), Message: text.Clip(text.OneLine(now.Message), maxMessageBytes)}
}

// precedes reports whether the parser now stops in text that it used to get past:
// the earlier error lies below the change, and the present one above that.
func (c Change) precedes(now, earlier *Problem) bool {
	before := strings.SplitAfter(c.Before, "\n")
	rest := before[min(max(earlier.Line-1, 0), len(before)):]
	linesLeft := strings.Count(c.After, "\n") + 2 - now.Line
	return strings.HasSuffix(c.After, strings.Join(rest, "")) && linesLeft > len(rest) && now.Message != earlier.Message
}

// parser returns the file's language and its parser, which is nil if there is none.
func (c Change) parser(run Runner) (string, parser) {
	ext := strings.ToLower(path.Ext(c.Path))
	if ext == ".go" {
		return "Go", parseGo
	}
	if checker, ok := checkerFor(ext, c.After); ok {
		return checker.language, checker.parser(run)
	}
	language, parse := c.dataParser(ext)
	if parse == nil || isTemplate(c.After) {
		return "", nil
	}
	return language, parse
}

var (
	quotedText = text.Regexp(`"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(?m:(?:^|\s)#.*)`)
	// placeholder leaves out the ${{ }} of GitHub's workflows, which are plain YAML.
	placeholder = text.Regexp(`(?:^|[^$])\{\{(?:.*\}\}|-|/\*)|\{%|<%|(?m:^\s*\$\{\w)|[:\[,]\s*@[\w.-]+@`)
)

// isTemplate reports whether data has a placeholder outside its strings, so that only its expansion need parse.
func isTemplate(source string) bool {
	return placeholder().MatchString(quotedText().ReplaceAllString(source, ""))
}
