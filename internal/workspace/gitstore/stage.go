package gitstore

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// attempts is how often to try work that fails when a file changes under it.
const attempts = 3

// omissions are the paths that were left out, by the subject of the sentence that reports them.
type omissions map[string][]string

const (
	leftNested     = "Nested repositories"
	leftUnreadable = "Files and folders that cannot be read"
	leftSpecial    = "Pipes, sockets and devices"
	leftBadName    = "Paths that git cannot hold"

	leftPrivate        = "Files that look like credentials, and stay private until you git add them,"
	leftEdits          = "Your edits of files that are private or that git is told to overlook, which only the check gets,"
	leftReplacements   = "Files that would replace the user's private ones"
	leftIgnored        = "Files that git ignores"
	leftInDependencies = "Files among installed packages or in a cache"
	// leftDependencies are named but not kept, since a tool can make them again.
	leftDependencies = "Installed packages, environments and caches"
)

func (o omissions) add(subject string, paths ...string) {
	if len(paths) > 0 {
		o[subject] = append(o[subject], paths...)
	}
}

func (o omissions) sentences() (all []string) {
	for subject, paths := range o {
		all = append(all, fmt.Sprintf("%s are left out: %s.", subject, listPaths(setOf(paths).sorted())))
	}
	slices.Sort(all)
	return all
}

// unopenedFolders returns the folders that a listing of untracked files says it had to skip.
func unopenedFolders(stderr string) (folders []string) {
	for _, rest := range strings.Split(stderr, "could not open directory '")[1:] {
		folder, _, _ := strings.Cut(rest, "': ")
		folders = append(folders, strings.TrimSuffix(folder, "/"))
	}
	return folders
}

// stage drops paths from g's index and brings others up to date with its work tree.
// What it cannot take in goes to left, and stays as the index had it.
func stage(ctx context.Context, g git, drop, take []string, left omissions) error {
	if len(drop) > 0 {
		if err := g.paths(drop).run(ctx, "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return err
		}
	}
	// Git would put a huge file in a pack, and Prune frees only loose objects.
	g = g.config("core.bigFileThreshold=2047m")
	for attempt := 1; len(take) > 0; attempt++ {
		_, stderr, err := g.paths(take).output(ctx, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
		if err == nil {
			for _, rest := range strings.Split(stderr, "Ignoring path ")[1:] {
				left.add(leftBadName, strings.TrimSuffix(rest, "\n"))
			}
			return nil
		}
		if attempt == attempts || ctx.Err() != nil {
			return err
		}
		take = slices.DeleteFunc(slices.Clone(take), func(p string) bool {
			if !unreadable(filepath.Join(g.dir, p)) {
				return false
			}
			left.add(leftUnreadable, p)
			return true
		})
	}
	return nil
}

// unreadable reports whether file is a regular file that cannot be opened.
func unreadable(file string) bool {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(file)
	if err != nil {
		return !absent(err)
	}
	_ = f.Close()
	return false
}
