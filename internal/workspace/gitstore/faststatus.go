package gitstore

import (
	"context"
	"slices"
)

// Touched returns the files of the slot at dir that may have changed since its Checkout, and the new ones that
// are not ignored. known is false if only a search could tell.
func (s *Store) Touched(ctx context.Context, dir string) (paths []string, known bool) {
	found, err := s.slot(dir).fastStatus(ctx)
	return append(pathsOf(found.changed), found.others...), err == nil
}

// fastStatus is the shortcut for [slot.status].
func (sl slot) fastStatus(ctx context.Context, flags ...string) (slotStatus, error) {
	difference, err := sl.watched()
	if err != nil {
		return slotStatus{}, err
	}
	others, err := sl.listOthers(ctx, difference.extras, flags...)
	return slotStatus{changed: difference.changed, others: others}, err
}

// fastIgnored is the shortcut for git's list of a slot's ignored files and folders.
func (sl slot) fastIgnored(ctx context.Context) ([]string, error) {
	difference, err := sl.watched()
	if err != nil {
		return nil, err
	}
	return sl.listOthers(ctx, difference.extras, "--ignored", "--directory")
}

// listOthers has git list the untracked files at or below paths.
func (sl slot) listOthers(ctx context.Context, paths []string, flags ...string) ([]string, error) {
	if len(paths) == 0 {
		return nil, ctx.Err()
	}
	args := slices.Concat([]string{"ls-files", "-z", "--others", "--exclude-standard"}, flags)
	// Without paths git searches the whole slot, which gives the same list.
	if len(paths) <= maxNamedPaths && !slices.ContainsFunc(paths, func(p string) bool { return !ordinaryPath(p) }) {
		args = slices.Concat(args, []string{"--"}, paths)
	}
	listed, stderr, err := sl.git.with("GIT_LITERAL_PATHSPECS=1").output(ctx, args...)
	if err != nil || stderr != "" {
		return nil, errNeedsGit
	}
	return fields(listed), nil
}
