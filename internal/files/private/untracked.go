package private

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"

	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/text/secret"
)

// This file is about the files that hold secrets while git does not track them. Tracked, they are often a project's honest files.

// credentialNames are the usual names of files with credentials.
var credentialNames = strings.Fields(`
	*credentials*.json credentials.y*ml secrets*.json secrets*.y*ml secret.y*ml secrets.toml *.tfvars *.tfvars.json
	*service?account*.json *serviceaccount*.json client_secret*.json
	!*example* !*sample* !*template* !*schema*`)

var credentialMatcher = sync.OnceValue(func() *gitignore.Matcher { return newMatcher(credentialNames) })

// credentialClues spare most names the slow matcher.
var credentialClues = []string{"credentials", "secret", ".tfvars", "account", ".pem", ".key"}

// HasIfUntracked reports whether a file is private as long as git does not track it. rel is as for [Files.Has], and file is its place on disk.
func (f *Files) HasIfUntracked(rel, file string) bool {
	name := strings.ToLower(path.Base(rel))
	if !holdsAny(name, credentialClues) || f.Shows(rel) {
		return false
	}
	return slices.ContainsFunc(originals(name), func(name string) bool {
		if ext := path.Ext(name); ext == ".pem" || ext == ".key" { // a certificate is public
			content, _ := textfile.Read(file) // what is not text has no such line
			return strings.Contains(content, "PRIVATE KEY")
		}
		return credentialMatcher().MatchPath(name, false)
	})
}

// WithoutTokens returns the content of one of [Settings] with its tokens left empty. It reports false
// for any other file, and for one that has no token. rel and file are as for [Files.HasIfUntracked].
func (f *Files) WithoutTokens(rel, file string) (string, bool) {
	if !isSettings(rel) || f.Shows(rel) {
		return "", false
	}
	content, _ := textfile.Read(file) // what is not text has no token
	tokens := secret.InFile(rel, content, false)
	return secret.Without(content, tokens), len(tokens) > 0
}

func isSettings(file string) bool {
	file = "/" + filepath.ToSlash(file)
	return slices.ContainsFunc(Settings, func(name string) bool { return strings.HasSuffix(file, "/"+name) })
}
