// Package private says which of a project's files no model may see, and no commit may carry.
package private

import (
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"
)

// defaults are the files in which people keep secrets beside their code. A template of such a
// file holds none, and a folder named like one is a Python environment.
var defaults = strings.Fields(`
	.env .env.* .env-* *.env .envrc .envrc.* .flaskenv .dev.vars .dev.vars.*
	.netrc .pgpass .pypirc .git-credentials *.tfstate *.tfstate.backup
	id_rsa id_dsa id_ecdsa id_ed25519
	!.env*/ !*.env/
	!.env*.example !.env*.sample !.env*.template !.env*.dist !.env*.defaults !.dev.vars.example
	!.env-example !.env-sample !.env-template !example.env !sample.env !template.env`)

// Files is a set of private files. It is safe for concurrent use.
type Files struct {
	patterns []string
	matcher  *gitignore.Matcher
}

// New returns the usual private files, changed by the patterns of sandbox.hide. These have the syntax
// of .gitignore, so one that starts with ! takes files out of the set.
func New(hide []string) *Files {
	f := &Files{patterns: slices.Concat(defaults, hide), matcher: gitignore.New("")}
	f.matcher.AddPatterns([]byte(strings.Join(f.patterns, "\n")), "")
	return f
}

// Has reports whether the file or folder at path, a slash path from the project's folder, is private.
func (f *Files) Has(path string, isDir bool) bool { return f.matcher.MatchPath(path, isDir) }

// Patterns returns the set as the lines of an ignore file in the project's folder.
func (f *Files) Patterns() []string { return slices.Clone(f.patterns) }
