package shellrule

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/text"
)

var (
	substitution = text.Regexp(`\x60|[<>]\(|\$[({\[]`)
	number       = text.Regexp(`^-?\d+$`)
)

// hidesCommand reports whether the parser took for plain text what Bash may run.
func hidesCommand(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Redirect:
		// Bash reads the escapes in <<"\$" and <<$'\x45', and so ends the document elsewhere.
		isHeredoc := node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc
		return isHeredoc && node.Word.Lit() == "" && !plainWord().MatchString(wordOf(node.Word))
	case *syntax.ExtGlob:
		return substitution().MatchString(node.Pattern.Value)
	case *syntax.ParamExp:
		// Single quotes do not quote in "${x:-'$(cmd)'}".
		inOperand := node.Exp != nil && spellsSubstitution(node.Exp.Word)
		inReplacement := node.Repl != nil && (spellsSubstitution(node.Repl.Orig) || spellsSubstitution(node.Repl.With))
		return inOperand || inReplacement
	}
	return false
}

func spellsSubstitution(w *syntax.Word) bool {
	return w != nil && slices.ContainsFunc(w.Parts, func(part syntax.WordPart) bool {
		switch part := part.(type) {
		case *syntax.Lit:
			return substitution().MatchString(part.Value)
		case *syntax.SglQuoted:
			hasEscapes := part.Dollar && strings.Contains(part.Value, `\`)
			return hasEscapes || substitution().MatchString(part.Value)
		}
		return false
	})
}

// evaluates reports whether node can set a variable or run the content of one. Arithmetic can do
// both: with x='a[$(cmd)]', $((x)) runs cmd.
func evaluates(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.ArithmExp:
		return !constant(node.X)
	case *syntax.ArithmCmd:
		return !constant(node.X)
	case *syntax.LetClause, *syntax.CStyleLoop, *syntax.CoprocClause:
		return true
	case *syntax.Assign:
		return !constant(node.Index)
	case *syntax.ArrayElem:
		return !constant(node.Index)
	case *syntax.Redirect:
		return node.N != nil && !number().MatchString(node.N.Value) // {name}>file sets name
	case *syntax.UnaryTest:
		return node.Op == syntax.TsVarSet || node.Op == syntax.TsRefVar
	case *syntax.BinaryTest:
		isArithmetic := slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, node.Op.String())
		return isArithmetic && (!constant(node.X) || !constant(node.Y))
	case *syntax.ParamExp:
		indirect := node.Excl
		computesSlice := node.Slice != nil && (!constant(node.Slice.Offset) || !constant(node.Slice.Length))
		assignsOrTransforms := node.Exp != nil && slices.Contains([]string{"=", ":=", "@"}, node.Exp.Op.String())
		return indirect || !constant(node.Index) || computesSlice || assignsOrTransforms
	}
	return false
}

// constant reports whether an arithmetic expression is absent or names no variable.
func constant(node syntax.Node) bool {
	switch node := node.(type) {
	case nil:
		return true
	case *syntax.Word:
		if p, ok := node.Parts[0].(*syntax.ParamExp); ok && len(node.Parts) == 1 {
			return p.Short && (p.Param.Value == "?" || p.Param.Value == "#")
		}
		s := node.Lit()
		return number().MatchString(s) || s == "@" || s == "*"
	case *syntax.BinaryArithm:
		return constant(node.X) && constant(node.Y)
	case *syntax.UnaryArithm:
		return constant(node.X)
	case *syntax.ParenArithm:
		return constant(node.X)
	}
	return false
}
