package gitstore

import (
	"context"
	"fmt"
	"strings"
)

// BinaryHunk returns the part of a patch that leads from one blob to another, in git's binary form
// even if they are text. The ids are those of a [Store.Patch], in which zeros stand for no file.
func (s *Store) BinaryHunk(ctx context.Context, from, to string) (string, error) {
	if err := checkIDs(from, to); err != nil {
		return "", err
	}
	empty, err := s.put("blob", nil)
	if err != nil {
		return "", err
	}
	args := []string{"diff", "--binary"}
	for _, id := range []string{from, to} {
		if strings.Trim(id, "0") == "" {
			id = empty
		}
		args = append(args, id)
	}
	out, _, err := s.own.config("diff.default.binary=true").output(ctx, args...)
	if err != nil || out == "" { // an empty file comes or goes without a hunk
		return "", err
	}
	start := strings.Index(out, "GIT binary patch\n")
	if start < 0 {
		return "", fmt.Errorf("git made no binary patch from %s to %s", from, to)
	}
	return out[start:], nil
}
