package gitstore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
)

// This file lets later snapshots see what was delivered where git does not look: on ignored paths, and in files with
// local edits. They have such a file as it was delivered. What the user has written there since is a local edit.

// deliveredFile, in the private repository, holds the mode and the id of each such file, by path.
const deliveredFile = "delivered.json"

func (s *Store) loadDelivered() map[string]version {
	var saved map[string][2]string
	data, _ := readOptional(filepath.Join(s.gitDir, deliveredFile))
	_ = json.Unmarshal([]byte(data), &saved) // without it, snapshots see what git sees
	versions := map[string]version{}
	for p, pair := range saved {
		versions[p] = version{mode: pair[0], id: pair[1]}
	}
	return versions
}

// noteDelivered records which of written, whose later entries count, git does not see. v is the tree before the write.
func (s *Store) noteDelivered(ctx context.Context, v *survey, written []delta) error {
	versions := map[string]version{}
	for p := range v.unseen {
		versions[p] = v.delivered[p]
	}
	var fresh []string
	for _, d := range written {
		versions[d.path] = d.to
		if d.to.exists() && !v.tracked[d.path] {
			fresh = append(fresh, "./"+d.path) // so that no name is taken for a pattern
		}
	}
	var ignored []string
	if len(fresh) > 0 {
		ignored, _ = s.own.workTree(s.top).paths(fresh).list(ctx, "check-ignore", "--no-index", "-z", "--stdin") // it fails if there are none
	}
	isIgnored := setOf(ignored)
	saved := map[string][2]string{}
	for p, delivered := range versions {
		if delivered.exists() && (v.unseen[p] || isIgnored["./"+p]) {
			saved[p] = [2]string{delivered.mode, delivered.id}
		}
	}
	if len(saved)+len(v.delivered) == 0 {
		return nil
	}
	data, _ := json.Marshal(saved) // it holds only texts
	if err := replaceFile(filepath.Join(s.gitDir, deliveredFile), string(data)); err != nil {
		return fmt.Errorf("the change is written, but later runs will not see the part that git ignores: %w", err)
	}
	return nil
}

// surveyDelivered adds the delivered files that git ignores, other than private ones and those that slots get as part of a package.
func (s *Store) surveyDelivered(ctx context.Context, v *survey) {
	finder := s.newDependencyFinder(s.top, v.tracksFolder())
	for p, delivered := range v.delivered {
		seen := v.tracked[p] || v.unseen[p] || slices.ContainsFunc(v.others, func(f sizedFile) bool { return f.path == p })
		info, err := v.disk.stat(p)
		if seen || err != nil || !storable(info) || s.isPrivateUntracked(p) || v.unwritable.covers(p) || finder.covering(path.Dir(p)) != "" {
			continue
		}
		switch {
		case s.matches(filepath.Join(s.top, p), delivered):
			v.tracked[p] = true
		case s.holds(ctx, delivered):
			v.edited[p] = delivered
		default:
			continue
		}
		v.unseen[p] = true
		v.ignored = append(v.ignored, p)
	}
}

// holds reports whether the content of v is still in the store, which keeps it only as long as some run has it.
func (s *Store) holds(ctx context.Context, v version) bool {
	return s.own.run(ctx, "cat-file", "-e", v.id) == nil
}

// withDelivered returns the version of p that was delivered last if the user's file still has that change, and else public.
func (s *Store) withDelivered(ctx context.Context, v *survey, p string, public version) (version, error) {
	delivered := v.delivered[p]
	if !delivered.exists() || !s.holds(ctx, delivered) {
		return public, nil
	}
	users, merged, err := s.mergeWithUsers(ctx, delta{path: p, from: public, to: delivered})
	if errors.Is(err, errClash) || !bytes.Equal(users, merged) {
		return public, nil
	}
	return delivered, err
}
