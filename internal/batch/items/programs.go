package items

import (
	"regexp"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

var plainName = regexp.MustCompile(`^\w[\w.+-]*$`)

// Programs returns the plain names that a script from [Command] calls, which the shell would look for on the PATH.
// A function that the script declares is not among them.
func Programs(script string) []string {
	file, err := parseShell(script)
	if err != nil {
		return nil // the shell says what is wrong with it
	}
	var called, declared []string
	for node := range syntax.Preorder(file) {
		switch n := node.(type) {
		case *syntax.FuncDecl:
			declared = append(declared, n.Name.Value)
		case *syntax.CallExpr:
			if len(n.Args) > 0 && plainName.MatchString(n.Args[0].Lit()) {
				called = append(called, n.Args[0].Lit())
			}
		}
	}
	return slices.DeleteFunc(called, func(name string) bool { return slices.Contains(declared, name) })
}
