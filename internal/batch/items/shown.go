package items

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/text"
)

var (
	// plainWord matches what means the same to every shell with and without quotes.
	plainWord = text.Regexp(`^[\pL\pN_./+@:-]+$`)
	// joinsNext matches the end of shell text that would take the next letters as its own.
	joinsNext = text.Regexp(`(\$\w*|\\|~)$`)
)

// Shown returns one line for the user's shell that does what [Command] does for the item.
// The values stand in it as quoted text. Where that could not be exact, the line sets their variables first.
func Shown(line string, item batch.Item) string {
	script, env, err := Command(line, item)
	if err != nil {
		return item.Expand(line) // it has not run
	}
	if literal, ok := withLiterals(line, item); ok {
		return literal
	}
	for i, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		env[i] = name + "=" + quote(value)
	}
	return "export " + strings.Join(env, " ") + "; " + script
}

// withLiterals writes the item's values into a line that [Command] accepts, or reports false.
func withLiterals(line string, item batch.Item) (string, bool) {
	values := item.Placeholders()
	placeholders, err := findPlaceholders(line, values)
	if err != nil || strings.Contains(line, "MUSTER_ITEM") {
		return "", false
	}
	var b strings.Builder
	done := 0
	for _, p := range placeholders {
		if slices.ContainsFunc(p.around, hasOwnQuoting) || joinsNext().MatchString(line[:p.start]) || !isPrintable(values[p.name]) {
			return "", false
		}
		b.WriteString(line[done:p.start] + p.literal(line, item, values[p.name]))
		done = p.end
	}
	return b.String() + line[done:], true
}

// hasOwnQuoting reports whether the usual rules for quotes do not hold inside node.
func hasOwnQuoting(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.ParamExp:
		return true
	case *syntax.CmdSubst:
		return n.Backquotes
	case *syntax.SglQuoted:
		return n.Dollar
	case *syntax.Redirect:
		return n.Hdoc != nil
	case *syntax.BinaryTest:
		return n.Op == syntax.TsReMatch
	}
	return false
}

// literal is [placeholder.fill] with the value itself in place of a variable.
func (p placeholder) literal(line string, item batch.Item, value string) string {
	value = p.prefix(line, item, value) + value
	if _, ok := p.up(0).(*syntax.SglQuoted); ok {
		return strings.ReplaceAll(value, `'`, `'\''`)
	}
	if _, ok := p.up(1).(*syntax.DblQuoted); ok {
		// An interactive shell expands ! in double quotes, and keeps a backslash before it.
		return strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`", `!`, `"'!'"`).Replace(value)
	}
	words := []string{quote(value)}
	if p.name == "item" && len(item.Paths) > 0 && p.isArgument() {
		words = nil
		for _, file := range item.Paths {
			words = append(words, quote(dotSlash(file)+file))
		}
	}
	literal := strings.Join(words, " ")
	if strings.IndexAny(line[p.end:], "<>") == 0 {
		return literal + "''" // or a number would name the stream to redirect
	}
	return literal
}

// quote returns s as one word of a shell.
func quote(s string) string {
	if plainWord().MatchString(s) && !syntax.IsKeyword(s) {
		return s
	}
	if !isPrintable(s) {
		escaped, _ := syntax.Quote(s, syntax.LangBash) // it fails only for a NUL, which Command has refused
		return escaped
	}
	return "'" + strings.ReplaceAll(s, `'`, `'\''`) + "'"
}

// isPrintable reports whether s survives being shown on one line and copied from there.
func isPrintable(s string) bool {
	return text.Printable(s) == s && !strings.ContainsFunc(s, unicode.IsControl)
}

// takesAnyText are the commands that have no options after their first argument, or none that does harm.
var takesAnyText = []string{"[", "test", "echo"}

// CheckOptions returns an error if a program in line would take one of the items for an option.
// A file's path is safe, since [Command] puts "./" before it. Other text cannot be changed so.
func CheckOptions(line string, all []batch.Item) error {
	i := slices.IndexFunc(all, func(item batch.Item) bool { return len(item.Paths) == 0 && strings.HasPrefix(item.Name, "-") })
	if i < 0 {
		return nil
	}
	placeholders, err := findPlaceholders(line, all[i].Placeholders())
	if err != nil {
		return err
	}
	for _, p := range placeholders {
		if p.name == "item" && p.startsWord(line) && p.mayBeOption() {
			return fmt.Errorf(`the item %q begins with a dash, so the command would take it for an option; put -- before {item}, or write "$MUSTER_ITEM" if that is meant`,
				text.Clip(all[i].Name, maxShownName))
		}
	}
	return nil
}

// mayBeOption reports whether the placeholder is in a word where its program looks for options.
func (p placeholder) mayBeOption() bool {
	for i, node := range slices.Backward(p.around) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		at := slices.IndexFunc(call.Args, func(w *syntax.Word) bool { return w == p.around[i+1] })
		if at < 1 {
			return at < 0 // a variable may take it to any place
		}
		name := call.Args[0].Lit()
		isPattern := call.Args[at-1].Lit() == "-e" && (strings.HasSuffix(name, "grep") || name == "rg" || name == "git")
		optionsEnded := slices.ContainsFunc(call.Args[:at], func(w *syntax.Word) bool { return w.Lit() == "--" })
		return !optionsEnded && !isPattern && !slices.Contains(takesAnyText, name) && (name != "printf" || at == 1)
	}
	return false
}
