package skills

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	source "github.com/yuin/goldmark/text"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/text"
)

// ownFolderPrefix starts a path that is certainly in the skill's folder.
const ownFolderPrefix = "${CLAUDE_SKILL_DIR}/"

// mention matches a file in the skill's folder, or in one of the standard's three folders, that is named without a link.
var mention = text.Regexp("(?m)(?:^|[\\s`\"'(])((?:\\$\\{CLAUDE_SKILL_DIR\\}|(?:\\./)?(?:references|scripts|assets))/[\\w./-]*\\.\\w+)")

// DeadLinks reads the instructions, and reports the files that they refer to but that are neither beside them nor
// in the folder project. A script or an asset that is only named may be for the agent to make, so it is a
// [Warning] unless the skill has such a folder. The rest are of the kind [Mistake].
func (s Skill) DeadLinks(project string) []Problem {
	content, err := textfile.Read(s.Path)
	if err != nil {
		return nil // a scan reports it
	}
	dir := cmp.Or(s.dir, filepath.Dir(s.Path))
	linked := linkedPaths([]byte(content))
	written := slices.Clone(linked)
	for _, match := range mention().FindAllStringSubmatch(content, -1) {
		written = append(written, match[1])
	}
	var problems []Problem
	seen := map[string]bool{}
	for _, path := range written {
		rel, isOwn := strings.CutPrefix(strings.TrimPrefix(path, "./"), ownFolderPrefix)
		if seen[rel] || ondisk.Exists(filepath.Join(dir, rel)) || !isOwn && ondisk.Exists(filepath.Join(project, rel)) {
			continue
		}
		seen[rel] = true
		kind := Warning
		folder, _, _ := strings.Cut(rel, "/")
		if isOwn || folder == "references" || slices.Contains(linked, path) || ondisk.IsDir(filepath.Join(dir, folder)) {
			kind = Mistake
		}
		message := fmt.Sprintf("it refers to %s, which does not exist; add the file, or correct the path", tidy(rel))
		problems = append(problems, Problem{Path: s.Path, Kind: kind, Message: message})
	}
	return problems
}

// linkedPaths returns the relative paths to which Markdown links lead. It leaves out addresses, and stand-ins such as URL and {name}.md.
func linkedPaths(markdown []byte) []string {
	var paths []string
	document := goldmark.DefaultParser().Parse(source.NewReader(markdown))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it returns no error
		var destination string
		switch link := node.(type) {
		case *ast.Link:
			destination = string(link.Destination)
		case *ast.Image:
			destination = string(link.Destination)
		}
		rest, _ := strings.CutPrefix(destination, ownFolderPrefix)
		address, err := url.Parse(rest)
		if !entering || err != nil || address.Scheme != "" {
			return ast.WalkContinue, nil //nolint:nilerr // it is no path
		}
		path := address.Path
		if strings.ContainsAny(path, "./") && !strings.ContainsAny(path, "{<$*~") && !strings.HasPrefix(path, "/") {
			paths = append(paths, strings.TrimSuffix(destination, rest)+path)
		}
		return ast.WalkContinue, nil
	})
	return paths
}
