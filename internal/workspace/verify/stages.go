package verify

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/shell/shellword"
)

// A program is a check's command, split into stages: its statements, and the parts of a chain of &&.
// A shell judges a list by its last statement alone, whereas a check means that every stage must pass.
type program struct {
	source string
	// stages is nil if source runs as it is, as one plain command does.
	stages []stage
	// pipefail says that a pipe ends in a program that only passes text on, which would hide a failure.
	pipefail bool
}

// A stage is one or more statements. With several, the check handles a failure of the first by itself.
type stage []*syntax.Stmt

// parseProgram takes a command that it cannot parse as it is, so that the shell says what is wrong with it.
func parseProgram(command string) program {
	p := program{source: command}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) == 0 {
		return p
	}
	if _, isCall := file.Stmts[0].Cmd.(*syntax.CallExpr); isCall && len(file.Stmts) == 1 {
		return p
	}
	for rest := file.Stmts; len(rest) > 0; {
		together := handledTogether(rest)
		if together > 1 {
			p.stages = append(p.stages, rest[:together])
		} else {
			p.stages = append(p.stages, splitChain(rest[0])...)
		}
		rest = rest[together:]
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		statement, ok := node.(*syntax.Stmt)
		p.pipefail = p.pipefail || ok && hidesFailure(statement)
		_, isValue := node.(*syntax.CmdSubst)
		return !isValue
	})
	return p
}

// handledTogether counts the leading statements that make one stage: all of them after set +e, and else
// the first with those that read the exit code of the one before.
func handledTogether(statements []*syntax.Stmt) int {
	if strings.HasPrefix(source(statements[0]), "set +e") {
		return len(statements)
	}
	n := 1
	for n < len(statements) && readsExitCode(statements[n]) {
		n++
	}
	return n
}

func readsExitCode(statement *syntax.Stmt) bool {
	found := false
	syntax.Walk(statement, func(node syntax.Node) bool {
		if expansion, ok := node.(*syntax.ParamExp); ok && expansion.Param != nil {
			found = found || expansion.Param.Value == "?" || expansion.Param.Value == "PIPESTATUS"
		}
		// In a list or a function, it is the code of an earlier command of the same statement.
		switch n := node.(type) {
		case *syntax.BinaryCmd:
			found = found || readsExitCode(n.X)
			return false
		case *syntax.FuncDecl, *syntax.ForClause, *syntax.WhileClause, *syntax.Block, *syntax.Subshell:
			return false
		}
		return true
	})
	return found
}

func splitChain(statement *syntax.Stmt) []stage {
	chain, ok := statement.Cmd.(*syntax.BinaryCmd)
	if !ok || chain.Op != syntax.AndStmt || statement.Negated || statement.Background || readsExitCode(chain.Y) {
		return []stage{{statement}}
	}
	return slices.Concat(splitChain(chain.X), splitChain(chain.Y))
}

// hidesFailure reports whether a statement is a pipe into a program that succeeds whatever it is given.
func hidesFailure(statement *syntax.Stmt) bool {
	pipe, ok := statement.Cmd.(*syntax.BinaryCmd)
	if !ok || statement.Negated || pipe.Op != syntax.Pipe && pipe.Op != syntax.PipeAll {
		return false
	}
	last, _, _ := strings.Cut(source(pipe.Y), " ")
	return slices.Contains([]string{"tee", "tail", "head", "cat", "sed", "sort"}, last)
}

// source returns statements as shell text, with their here-documents.
func source(statements ...*syntax.Stmt) string {
	var b strings.Builder
	for _, statement := range statements {
		_ = syntax.NewPrinter().Print(&b, statement) // a Builder does not fail
		b.WriteString("\n")
	}
	return strings.TrimSpace(b.String())
}

// Stages returns the text of each of a command's stages.
func Stages(command string) []string {
	p := parseProgram(command)
	if p.stages == nil {
		return []string{command}
	}
	var texts []string
	for _, s := range p.stages {
		texts = append(texts, source(s...))
	}
	return texts
}

// script returns shell text that stops at the first stage that fails, unless its index is in goOnAfter.
// It adds a line to the file progress as each stage begins, and another if it fails and the script goes on.
func (p program) script(progress string, goOnAfter []int) string {
	if p.stages == nil {
		return p.source
	}
	var b strings.Builder
	if p.pipefail {
		b.WriteString("command set -o pipefail 2>/dev/null || true\n")
	}
	note := func(text string) string {
		return fmt.Sprintf("echo %s >>%s", text, shellword.Quote(progress))
	}
	for i, s := range p.stages {
		mode := "-e"
		if len(s) > 1 {
			mode = "+e"
		}
		fmt.Fprintf(&b, "%s; export MUSTER_STAGE=%d; set %s; { %s\n}", note(fmt.Sprint(i)), i, mode, source(s...))
		if slices.Contains(goOnAfter, i) {
			fmt.Fprintf(&b, " || { muster_failed=$?; %s; }; ", note(stageFailed))
		} else {
			// set -e overlooks a command that begins with !.
			b.WriteString(`; muster_code=$?; [ "$muster_code" = 0 ] || exit "$muster_code"; `)
		}
	}
	fmt.Fprintf(&b, `%s; exit "${muster_failed:-0}"`, note(allStagesRan))
	return b.String()
}

// The lines of a script's progress, besides the index of a stage.
const (
	stageFailed  = "failed"
	allStagesRan = "end"
)

// failedStages returns the indexes of the stages that failed, given the progress of a script that did.
func failedStages(progress string) []int {
	var failed []int
	current := 0
	for line := range strings.FieldsSeq(progress) {
		switch line {
		case stageFailed:
			failed = append(failed, current)
		case allStagesRan:
			return failed
		default:
			_, _ = fmt.Sscan(line, &current) // the script wrote a number
		}
	}
	return append(failed, current)
}
