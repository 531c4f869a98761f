package gitstore

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// survey is what the user's tree holds.
type survey struct {
	disk    disk
	tracked pathSet     // the tracked files that are on disk
	others  []sizedFile // the untracked files that are not ignored
	left    omissions

	// These are set aside, and so are in neither tracked nor others. See [Aside].
	dependencies map[string]int64 // the size of each folder
	private      pathSet
	edited       map[string]version // git's version of each file
	settings     pathSet
	// merges has the steps that bring a change into files with local edits.
	merges map[string]delta

	// unseen are the files whose changes git does not see, and ignored those of them that only a delivery has made known.
	unseen  pathSet
	ignored []string
	// delivered is what was last delivered to such files.
	delivered map[string]version

	// submodules also has the nested repositories.
	submodules pathSet
	// unwritable are the places that Apply must not write: excluded paths, other working trees of the repository,
	// submodules that are not checked out, and files that a sparse checkout omits.
	unwritable pathSet
}

func (s *Store) survey(ctx context.Context) (*survey, error) {
	v := &survey{
		disk:         newDisk(s.top),
		tracked:      pathSet{},
		left:         omissions{},
		submodules:   pathSet{},
		dependencies: map[string]int64{},
		private:      pathSet{},
		edited:       map[string]version{},
		settings:     pathSet{},
		merges:       map[string]delta{},
		unseen:       pathSet{},
		delivered:    s.loadDelivered(),
		unwritable:   maps.Clone(s.excluded),
	}
	g := s.userReadOnly()
	if !s.IsRepository() {
		g = s.own.workTree(s.top).index(filepath.Join(s.gitDir, "no-index"))
	}
	if err := s.surveyRepository(ctx, v, g, ""); err != nil {
		return nil, err
	}
	s.surveyDelivered(ctx, v)
	return v, nil
}

// surveyRepository adds the repository at prefix, which is empty or ends in a slash.
func (s *Store) surveyRepository(ctx context.Context, v *survey, g git, prefix string) error {
	entries, err := listIndex(ctx, g)
	if err != nil {
		return err
	}
	var sensitive []indexEntry
	for _, entry := range entries {
		p := prefix + entry.path
		if s.excluded.covers(p) {
			continue
		}
		info, err := v.disk.stat(p)
		switch {
		case err == nil && storable(info):
			v.tracked[p] = true
			if entry.version.mode != modeSubmodule && (entry.overlooked() || s.isPrivate(p)) {
				sensitive = append(sensitive, entry)
			}
		case err != nil && !absent(err):
			v.left.add(leftUnreadable, p)
		case entry.version.mode == modeSubmodule:
			if err := s.surveySubmodule(ctx, v, p); err != nil {
				return err
			}
		case err != nil && entry.skipsWorktree:
			v.unwritable[p] = true
		case err == nil && !info.IsDir():
			v.left.add(leftSpecial, p)
		}
	}
	if err := s.surveyEdits(ctx, v, g, prefix, sensitive); err != nil {
		return err
	}
	return s.surveyOthers(ctx, v, g, prefix)
}

// tracksFolder returns the test of whether some file that v has as tracked so far lies below a folder.
func (v *survey) tracksFolder() func(folder string) bool {
	sorted := sync.OnceValue(v.tracked.sorted)
	return func(folder string) bool {
		i, _ := slices.BinarySearch(sorted(), folder+"/")
		return i < len(sorted()) && strings.HasPrefix(sorted()[i], folder+"/")
	}
}

// offBranch reports whether p is a file that no branch of the user's repository can hold.
func (v *survey) offBranch(p string) bool { return v.submodules.covers(p) || v.unwritable.covers(p) }

// surveyNested adds an untracked repository as if it were a submodule. Another working tree
// of the user's own repository is no part of the project.
func (s *Store) surveyNested(ctx context.Context, v *survey, p string) error {
	commonDir, err := s.plain.in(filepath.Join(s.top, p)).line(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err == nil && s.IsRepository() && resolve(commonDir) == resolve(s.commonDir) {
		v.unwritable[p] = true
		v.left.add("Other working trees of the repository", p)
		return nil
	}
	return s.surveySubmodule(ctx, v, p)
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
	for p := range s.excluded {
		if rest, ok := strings.CutPrefix(p, prefix); ok {
			args = append(args, "--exclude=/"+literalPattern(rest))
		}
	}
	out, stderr, err := g.output(ctx, args...)
	if err != nil {
		return err
	}
	for _, folder := range unopenedFolders(stderr) {
		v.left.add(leftUnreadable, prefix+folder)
	}
	finder := s.newDependencyFinder(s.top, v.tracksFolder())
	for _, p := range fields(out) {
		p, nested := strings.CutSuffix(prefix+p, "/")
		folder := finder.covering(path.Dir(p))
		info, err := v.disk.stat(p)
		switch {
		case s.excluded.covers(p) || absent(err):
		case folder != "" && err == nil:
			v.dependencies[folder] += info.Size()
		case nested:
			if err := s.surveyNested(ctx, v, p); err != nil {
				return err
			}
		case err != nil:
			v.left.add(leftUnreadable, p)
		case s.isPrivateUntracked(p):
			v.private[p] = true
		case storable(info):
			if err := s.surveyOther(v, sizedFile{path: p, size: info.Size()}); err != nil {
				return err
			}
		}
	}
	return nil
}

// surveyOther adds an untracked file. The tokens in a package manager's settings count as local edits, so that slots have the rest.
func (s *Store) surveyOther(v *survey, file sizedFile) error {
	public, hasTokens := s.private.WithoutTokens(s.privateName(file.path), filepath.Join(s.top, file.path))
	if !hasTokens {
		v.others = append(v.others, file)
		return nil
	}
	id, err := s.put("blob", []byte(public))
	v.edited[file.path] = version{mode: modeRegular, id: id}
	v.settings[file.path] = true
	return err
}
