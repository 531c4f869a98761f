package gitstore

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// withSettingsOf has g read every configuration file that the user's git reads in dir, since CI keeps its credentials there.
// Including the repository's own file is not enough, as git would hold each includeIf to g's repository.
// No file is read twice, which would send its headers twice, and no value is copied, so a renewed token is used.
func (g git) withSettingsOf(ctx context.Context, dir string, env []string) (git, error) {
	if dir == "" {
		return g, nil
	}
	wanted, err := newGit(env).in(dir).configFiles(ctx)
	if err != nil {
		return g, err
	}
	read, err := g.configFiles(ctx)
	if err != nil {
		return g, err
	}
	for _, file := range wanted {
		if slices.Contains(read, file) {
			continue
		}
		g = g.config("include.path=" + file)
		read, err = g.configFiles(ctx) // it may include others
		if err != nil {
			return g, err
		}
	}
	return g, nil
}

// configFiles returns the files that g takes settings from, in order. Their folders have no links, but a file
// may be one, since its relative includes start from where the link is.
func (g git) configFiles(ctx context.Context) ([]string, error) {
	listing, err := g.list(ctx, "config", "--list", "--show-origin", "--name-only", "-z")
	if err != nil {
		return nil, err
	}
	top, err := g.line(ctx, "rev-parse", "--show-toplevel")
	if err != nil { // without a work tree, git stays where it was started
		top = g.dir
	}
	var files []string
	for entry := range slices.Chunk(listing, 2) { // an origin and a name
		file, ok := strings.CutPrefix(entry[0], "file:")
		if !ok {
			continue
		}
		if !filepath.IsAbs(file) {
			file = resolve(top) + string(filepath.Separator) + file // Join would drop a ".." that follows a link
		}
		folder, name := filepath.Split(file)
		folder, err = filepath.EvalSymlinks(folder)
		if err != nil {
			return nil, err
		}
		file = filepath.Join(folder, name)
		if !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files, nil
}
