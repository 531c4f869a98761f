package items

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/batch"
)

// maxValueBytes keeps a variable under Linux's limit of 128 KiB.
const maxValueBytes = 127 << 10

// A placeholder is one use of a name in braces in a command.
type placeholder struct {
	name       string
	start, end int
	around     []syntax.Node // what encloses it, outermost first
}

// Command returns line with the item's placeholders replaced by references to variables, and
// those variables as NAME=value. MUSTER_ITEM is always among them. No value enters the script.
//
// {item} as an unquoted word of its own becomes one word for each of the item's Paths; elsewhere
// it is the item's text. A path that would start a word with "-" gets "./". It is an error to
// put a placeholder where the shell would not expand it, or would run its value as code.
func Command(line string, item batch.Item) (script string, env []string, err error) {
	values := item.Placeholders()
	placeholders, err := findPlaceholders(line, values)
	if err != nil {
		return "", nil, err
	}
	vars := variables{
		values: []string{values["item"]},
		names:  map[string]string{values["item"]: "MUSTER_ITEM"},
	}
	var b strings.Builder
	done := 0
	for _, p := range placeholders {
		if err := p.check(line); err != nil {
			return "", nil, err
		}
		b.WriteString(line[done:p.start] + p.fill(line, item, values[p.name], &vars))
		done = p.end
	}
	script = b.String() + line[done:]
	if len(placeholders) > 0 {
		if _, err := parseShell(script); err != nil {
			return "", nil, errors.New("a placeholder in the command stands where the shell takes no value; use it as an argument")
		}
	}
	for _, value := range vars.values {
		if len(value) > maxValueBytes || strings.Contains(value, "\x00") {
			return "", nil, errors.New("a value of the item is over 127 KiB or holds a NUL, so no command can be given it; shorten it")
		}
		env = append(env, vars.names[value]+"="+value)
	}
	return script, env, nil
}

// variables gives each distinct value a name.
type variables struct {
	values []string
	names  map[string]string
}

// refer returns the shell text that expands to value.
func (v *variables) refer(value string) string {
	if _, ok := v.names[value]; !ok {
		v.names[value] = fmt.Sprintf("MUSTER_ITEM_%d", len(v.values))
		v.values = append(v.values, value)
	}
	return "${" + v.names[value] + "}"
}

func parseShell(script string) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(script), "")
}

// findPlaceholders returns the placeholders of line in order. To learn what encloses each, it parses
// a copy in which they are plain text of the same length.
func findPlaceholders(line string, values map[string]string) ([]placeholder, error) {
	var placeholders []placeholder
	names := slices.Sorted(maps.Keys(values))
	masked := []byte(line)
	for i := 0; i < len(line); i++ {
		if line[i] != '{' || i > 0 && line[i-1] == '$' {
			continue
		}
		if n := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(line[i+1:], name+"}") }); n >= 0 {
			p := placeholder{name: names[n], start: i, end: i + len(names[n]) + 2}
			copy(masked[i:], "."+strings.Repeat("x", p.end-i-1))
			placeholders = append(placeholders, p)
			i = p.end - 1
		}
	}
	if len(placeholders) == 0 {
		return nil, nil
	}
	file, err := parseShell(string(masked))
	if err != nil {
		return nil, fmt.Errorf("the command is not valid shell, or has a placeholder in arithmetic or in a name: %w", err)
	}
	var stack []syntax.Node
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			stack = stack[:len(stack)-1]
			return true
		}
		stack = append(stack, node)
		switch node.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			for i := range placeholders {
				if placeholders[i].within(node) {
					placeholders[i].around = slices.Clone(stack)
				}
			}
		}
		return true
	})
	// A placeholder that is in no word is in a comment.
	return slices.DeleteFunc(placeholders, func(p placeholder) bool { return p.around == nil }), nil
}

func (p placeholder) within(node syntax.Node) bool {
	return int(node.Pos().Offset()) <= p.start && p.start < int(node.End().Offset())
}

// up returns the node that is n levels above the placeholder's own, or nil.
func (p placeholder) up(n int) syntax.Node {
	if n >= len(p.around) {
		return nil
	}
	return p.around[len(p.around)-1-n]
}

// fill returns the shell text that stands for the placeholder.
func (p placeholder) fill(line string, item batch.Item, value string, vars *variables) string {
	before := line[:p.start]
	// A backslash that was plain text before a brace must not escape what replaces it.
	backslashes := len(before) - len(strings.TrimRight(before, `\`))
	backslash := strings.Repeat(`\`, backslashes%2)
	ref := func() string { return p.prefix(line, item, value) + vars.refer(value) }
	if quoted, ok := p.up(0).(*syntax.SglQuoted); ok {
		if quoted.Dollar {
			return backslash + `'"` + ref() + `"$'`
		}
		return `'"` + ref() + `"'`
	}
	if _, ok := p.up(1).(*syntax.DblQuoted); ok {
		return backslash + ref()
	}
	if r, ok := p.up(2).(*syntax.Redirect); ok && r.Hdoc == p.up(1) {
		return backslash + vars.refer(value)
	}
	if backslash != "" {
		return line[p.start:p.end]
	}
	if p.name != "item" || len(item.Paths) == 0 || !p.isArgument() {
		return `"` + ref() + `"`
	}
	words := make([]string, len(item.Paths))
	for i, file := range item.Paths {
		words[i] = `"` + dotSlash(file) + vars.refer(file) + `"`
	}
	return strings.Join(words, " ")
}

// prefix returns what must stand before the placeholder's value, if that is a path which starts a word.
func (p placeholder) prefix(line string, item batch.Item, value string) string {
	isPath := slices.Contains(item.Paths, value) || p.name == "item" && len(item.Paths) > 0
	if isPath && p.startsWord(line) {
		return dotSlash(value)
	}
	return ""
}

// dotSlash returns the prefix that keeps a path from being taken for an option.
func dotSlash(file string) string {
	if strings.HasPrefix(file, "-") {
		return "./"
	}
	return ""
}

// startsWord reports whether nothing but quotes comes before the placeholder in its word.
func (p placeholder) startsWord(line string) bool {
	for _, node := range slices.Backward(p.around) {
		if word, ok := node.(*syntax.Word); ok {
			wordStart := min(int(word.Pos().Offset()), p.start)
			return strings.Trim(line[wordStart:p.start], `"'$`) == ""
		}
	}
	return false
}

// isArgument reports whether the placeholder is a whole word in a place that takes any number of them.
func (p placeholder) isArgument() bool {
	word, ok := p.up(1).(*syntax.Word)
	if !ok || len(word.Parts) != 1 || len(word.Lit()) != p.end-p.start {
		return false
	}
	switch p.up(2).(type) {
	case *syntax.CallExpr, *syntax.WordIter, *syntax.ArrayElem:
		return true
	}
	return false
}
