package judge

import (
	"context"
	"path"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// trees is the store with paths relative to the project, as the check and the user see them.
type trees struct{ store *gitstore.Store }

func (t *trees) fromTop(paths ...string) []string {
	var all []string
	for _, p := range paths {
		all = append(all, path.Join(t.store.Prefix(), p))
	}
	return all
}

func (t *trees) fromProject(paths ...string) []string {
	var all []string
	for _, p := range paths {
		all = append(all, t.store.Relative(p))
	}
	return all
}

func (t *trees) changes(ctx context.Context, from, to string) ([]changeset.FileChange, error) {
	if from == to {
		return nil, nil
	}
	files, err := t.store.Changes(ctx, from, to)
	for i := range files {
		files[i].Path = t.store.Relative(files[i].Path)
	}
	return files, err
}

// A reader returns the text of one tree's files.
type reader func(path string) (text string, ok bool)

func (t *trees) reader(ctx context.Context, commit string) reader {
	return func(p string) (string, bool) { return t.store.ReadFile(ctx, commit, t.fromTop(p)[0]) }
}

// trialMessage is the message of the commits that are only made to be checked.
const trialMessage = "Try the check on other files"

// take returns commit with paths as source has them.
func (t *trees) take(ctx context.Context, commit, source string, paths []string) (string, error) {
	return t.store.Take(ctx, commit, source, t.fromTop(paths...), trialMessage)
}

func (t *trees) rewrite(ctx context.Context, commit string, contents map[string]string) (string, error) {
	fromTop := map[string]string{}
	for p, content := range contents {
		fromTop[t.fromTop(p)[0]] = content
	}
	return t.store.Rewrite(ctx, commit, fromTop, trialMessage)
}

// patch returns a change as a diff, with the given files first.
func (t *trees) patch(ctx context.Context, from, to string, first []string) (string, error) {
	files, err := t.changes(ctx, from, to)
	if err != nil {
		return "", err
	}
	var b strings.Builder
	for _, part := range [][]string{first, without(paths(files), first)} {
		if len(part) == 0 {
			continue
		}
		if err := t.store.Patch(ctx, &b, from, to, t.fromTop(part...)...); err != nil {
			return "", err
		}
	}
	return b.String(), nil
}
