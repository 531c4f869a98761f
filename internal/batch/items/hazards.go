package items

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The hazards that more than one piece of syntax has. Each ends the sentence "… cannot be passed safely in".
const (
	inArithmetic = "arithmetic, which runs its operands as code; use expr, or test with [ … ]"
	inName       = "the name of a variable; use it as a value"
	inScript     = `text that a shell runs; pass it as an argument, as in sh -c 'cat "$1"' sh {item}`
)

var shells = []string{"sh", "bash", "dash", "ash", "ksh", "zsh"}

// numericTests are the operators of [[ … ]] that evaluate their operands as arithmetic, such as -eq.
var numericTests = []syntax.BinTestOperator{syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr}

// check refuses a placeholder where a variable would not be expanded, or its value would be run.
func (p placeholder) check(line string) error {
	for i, node := range p.around[:len(p.around)-1] {
		if hazard := p.hazard(line, node, p.around[i+1]); hazard != "" {
			return fmt.Errorf("{%s} cannot be passed safely in %s", p.name, hazard)
		}
	}
	return nil
}

// hazard describes the danger of a placeholder in child, which is a part of node, or returns "".
func (p placeholder) hazard(line string, node, child syntax.Node) string {
	source := func(n syntax.Node) string {
		end := min(int(n.End().Offset()), len(line))
		return line[min(int(n.Pos().Offset()), end):end]
	}
	switch n := node.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		return inArithmetic
	case *syntax.ParamExp:
		if n.Index == child || n.Slice != nil {
			return inArithmetic
		}
		// Shells disagree on whether these are quotes.
		if _, ok := p.up(0).(*syntax.SglQuoted); ok {
			return "single quotes inside ${…}; use double quotes"
		}
	case *syntax.ArrayElem:
		return when(n.Index == child, inArithmetic)
	case *syntax.Assign:
		if n.Naked && n.Name == nil {
			return inName
		}
		return when(n.Index == child, inArithmetic)
	case *syntax.DeclClause:
		typed := slices.ContainsFunc(n.Args, func(a *syntax.Assign) bool { return a.Naked && hasOption(a.Value, "inaA") })
		return when(typed, "a typed declaration, which runs its value as code; use a plain assignment")
	case *syntax.BinaryTest:
		return when(slices.Contains(numericTests, n.Op), inArithmetic)
	case *syntax.UnaryTest:
		return when(n.Op == syntax.TsVarSet || n.Op == syntax.TsRefVar, inName)
	case *syntax.CmdSubst:
		return when(n.Backquotes && strings.Contains(source(n), `\`), "backquotes that hold a backslash; use $(…)")
	case *syntax.Redirect:
		if n.Op != syntax.Hdoc && n.Op != syntax.DashHdoc {
			return ""
		}
		if n.Word == child {
			return "the delimiter of a here-document; use a fixed word"
		}
		return when(strings.ContainsAny(source(n.Word), `'"\`), "a quoted here-document, which expands nothing; remove the quotes from its delimiter")
	case *syntax.Stmt:
		r, ok := child.(*syntax.Redirect)
		isInlineInput := ok && (r.Hdoc != nil || r.Op == syntax.WordHdoc)
		return when(isInlineInput && runsInput(n), inScript)
	case *syntax.BinaryCmd:
		return when(n.Op == syntax.Pipe && n.X == child && runsInput(n.Y), inScript)
	case *syntax.CallExpr:
		if i := slices.IndexFunc(n.Args, func(w *syntax.Word) bool { return w == child }); i > 0 {
			return argumentHazard(n.Args[:i])
		}
	}
	return ""
}

func when(cond bool, hazard string) string {
	if cond {
		return hazard
	}
	return ""
}

// argumentHazard describes the danger of a placeholder in the argument that follows args.
func argumentHazard(args []*syntax.Word) string {
	for len(args) > 1 && (args[0].Lit() == "command" || args[0].Lit() == "builtin") {
		args = args[1:]
	}
	name := args[0].Lit()
	last := args[len(args)-1].Lit()
	switch {
	case name == "eval", name == "trap", name == "alias":
		return inScript
	case name == "unset", name == "read", last == "-v" && (name == "printf" || name == "test" || name == "["):
		return inName
	}
	// The shell may come after env, xargs or docker run.
	for i, arg := range args {
		rest := args[i+1:]
		takesScript := slices.ContainsFunc(rest, func(w *syntax.Word) bool { return hasOption(w, "c") })
		if isShell(arg) && onlyOptions(rest) && takesScript {
			return inScript
		}
	}
	return ""
}

// runsInput reports whether s is a shell that reads its script from standard input.
func runsInput(s *syntax.Stmt) bool {
	call, ok := s.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && isShell(call.Args[0]) && onlyOptions(call.Args[1:])
}

func isShell(w *syntax.Word) bool { return slices.Contains(shells, path.Base(w.Lit())) }

// onlyOptions reports whether a shell's arguments hold no script yet.
func onlyOptions(args []*syntax.Word) bool {
	for i, arg := range args {
		isOptionValue := i > 0 && hasOption(args[i-1], "oO")
		if !strings.HasPrefix(arg.Lit(), "-") && !isOptionValue {
			return false
		}
	}
	return true
}

// hasOption reports whether w is a run of short options with one of letters.
func hasOption(w *syntax.Word, letters string) bool {
	if w == nil {
		return false
	}
	s := w.Lit()
	return strings.HasPrefix(s, "-") && !strings.HasPrefix(s, "--") && strings.ContainsAny(s, letters)
}
