package deps

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/text"
)

// Check reports the first entry of a [Spec]'s Copy that is not a path or glob
// inside the project. A backslash separates folders, as a slash does.
func Check(entries []string) error {
	_, err := cleanAll(entries)
	return err
}

func cleanAll(entries []string) ([]string, error) {
	var names []string
	for _, entry := range entries {
		name := path.Clean(strings.ReplaceAll(entry, `\`, "/"))
		if err := checkName(name); err != nil {
			return nil, fmt.Errorf("workspace.copy: %q %w", entry, err)
		}
		names = append(names, name)
	}
	return names, nil
}

var absolute = text.Regexp(`^(/|~(/|$)|[A-Za-z]:)`)

func checkName(name string) error {
	parts := strings.Split(name, "/")
	switch {
	case absolute().MatchString(name):
		return errors.New("is absolute; give a path relative to the project, such as node_modules")
	case parts[0] == "..":
		return errors.New("is outside the project")
	case name == ".":
		return errors.New("is the whole project; name an ignored file or folder in it")
	case slices.ContainsFunc(parts, isGit):
		return errors.New("names .git, and a workspace has its own")
	case !doublestar.ValidatePattern(name):
		return errors.New("is not a valid glob")
	}
	return nil
}

func isGit(name string) bool { return strings.EqualFold(name, ".git") }

// patterns returns the entries of a [Spec]'s Copy as globs from the project's folder that are
// cheap to match: one with ** is replaced by what it matches now.
func patterns(project string, entries []string) ([]string, error) {
	names, err := cleanAll(entries)
	if err != nil {
		return nil, err
	}
	var globs []string
	for _, name := range names {
		switch {
		case ondisk.Exists(join(project, name)): // app/[id]/.env may be meant as it stands
			globs = append(globs, escape(name))
		case strings.Contains(name, "**"):
			globs = append(globs, escapeAll(search(project, name))...)
		default:
			globs = append(globs, name)
		}
	}
	return globs, nil
}

// search returns the outermost matches of glob. It stays out of dependency
// folders, which are large and copied whole or not at all.
func search(project, glob string) []string {
	var names []string
	base, _ := doublestar.SplitPattern(glob)
	_ = fs.WalkDir(os.DirFS(project), base, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return nil
		}
		matched := doublestar.MatchUnvalidated(glob, name)
		if matched {
			names = append(names, name)
		}
		if !entry.IsDir() {
			return nil
		}
		isDependencies := name != base && kindOf(join(project, name)) != ""
		if matched || isGit(entry.Name()) || isDependencies {
			return fs.SkipDir
		}
		return nil
	})
	return names
}

var globSyntax = text.Regexp(`[*?\[\]{}\\]`)

func escape(name string) string { return globSyntax().ReplaceAllString(name, `\$0`) }

func escapeAll(names []string) []string {
	var globs []string
	for _, name := range names {
		globs = append(globs, escape(name))
	}
	return globs
}

// expand returns the files and folders that globs match, in order.
func expand(project string, globs []string) []string {
	var names []string
	for _, glob := range globs {
		matches, _ := doublestar.Glob(os.DirFS(project), glob) // the glob is valid, and unreadable folders are skipped
		names = append(names, matches...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return slices.ContainsFunc(strings.Split(name, "/"), isGit)
	})
}
