package gitstore

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"strings"
)

// survey is what the user's tree holds.
type survey struct {
	disk    disk
	tracked pathSet     // the tracked files that are on disk
	others  []sizedFile // the untracked files that are not ignored
	left    omissions

	submodules pathSet
	// unwritable are the places that Apply must not write: excluded paths, nested repositories,
	// submodules that are not checked out, and files that a sparse checkout omits.
	unwritable pathSet
}

func (s *Store) survey(ctx context.Context) (*survey, error) {
	v := &survey{
		disk:       newDisk(s.top),
		tracked:    pathSet{},
		left:       omissions{},
		submodules: pathSet{},
		unwritable: maps.Clone(s.excluded),
	}
	g := s.userReadOnly()
	if !s.IsRepository() {
		g = s.own.workTree(s.top).index(filepath.Join(s.gitDir, "no-index"))
	}
	return v, s.surveyRepository(ctx, v, g, "")
}

// surveyRepository adds the repository at prefix, which is empty or ends in a slash.
// It takes only names from the index, so no flag there can hide an edit.
func (s *Store) surveyRepository(ctx context.Context, v *survey, g git, prefix string) error {
	entries, err := g.list(ctx, "ls-files", "-z", "-t", "--stage")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		meta, p, _ := strings.Cut(entry, "\t") // meta is a tag of one letter, a mode, an id and a stage
		p = prefix + p
		if s.excluded.covers(p) {
			continue
		}
		isSubmodule := strings.HasPrefix(meta[2:], modeSubmodule)
		skipWorktree := meta[0] == 'S'
		info, err := v.disk.stat(p)
		switch {
		case err == nil && storable(info):
			v.tracked[p] = true
		case err != nil && !absent(err):
			v.left.add(leftUnreadable, p)
		case isSubmodule:
			if err := s.surveySubmodule(ctx, v, p); err != nil {
				return err
			}
		case err != nil && skipWorktree:
			v.unwritable[p] = true
		case err == nil && !info.IsDir():
			v.left.add(leftSpecial, p)
		}
	}
	return s.surveyOthers(ctx, v, g, prefix)
}

func (s *Store) surveySubmodule(ctx context.Context, v *survey, p string) error {
	if v.submodules[p] { // An unmerged entry is listed once for each side.
		return nil
	}
	v.submodules[p] = true
	if _, err := v.disk.stat(path.Join(p, ".git")); err != nil {
		v.unwritable[p] = true
		return nil
	}
	dir := filepath.Join(s.top, p)
	g := s.plain.workTree(dir).with("GIT_DIR=" + filepath.Join(dir, ".git"))
	err := s.surveyRepository(ctx, v, g, p+"/")
	if err != nil {
		v.unwritable[p] = true
		v.left.add(leftUnreadable, p)
	}
	return ctx.Err()
}

func (s *Store) surveyOthers(ctx context.Context, v *survey, g git, prefix string) error {
	args := []string{"ls-files", "-z", "--others", "--exclude-standard"}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	for p := range s.excluded {
		if rest, ok := strings.CutPrefix(p, prefix); ok {
			args = append(args, "--exclude=/"+literal.Replace(rest))
		}
	}
	out, stderr, err := g.output(ctx, args...)
	if err != nil {
		return err
	}
	for _, folder := range unopenedFolders(stderr) {
		v.left.add(leftUnreadable, prefix+folder)
	}
	for _, p := range fields(out) {
		p, nested := strings.CutSuffix(prefix+p, "/")
		info, err := v.disk.stat(p)
		switch {
		case s.excluded.covers(p) || absent(err):
		case nested:
			v.unwritable[p] = true
			v.left.add(leftNested, p)
		case err != nil:
			v.left.add(leftUnreadable, p)
		case storable(info):
			v.others = append(v.others, sizedFile{path: p, size: info.Size()})
		}
	}
	return nil
}
