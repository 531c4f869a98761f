package text

import (
	"regexp"
	"sync"
)

// Regexp is [regexp.MustCompile] at the first use. It is for package variables, which
// would otherwise delay every start of the program, and so every command in the sandbox.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
