// Package items finds the items of a batch, and passes their values to commands and globs as data.
package items

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/text"
)

// These bound the memory of a batch, which holds its list and all its items at once.
const (
	maxListBytes = 64 << 20
	maxItems     = 1_000_000
)

var errTooMany = errors.New("there are more than 1,000,000 items; split them into several batches")

// Source says where the items of a batch come from.
type Source struct {
	// Dir is the project's folder.
	Dir string
	// Files are globs that add up. A leading ! excludes, a plain folder means all below it,
	// and a pattern without a slash matches file names at any depth. They narrow a List.
	Files []string
	// Grep is an RE2 expression that a file must hold. It narrows Files and List.
	// Ignored and binary files never match.
	Grep string
	// List is the path of a list, from the working folder or else from Dir, or "-" for Stdin.
	List  string
	Stdin io.Reader
	// Group is "", "dir" or a number of files.
	Group string
	// Shard is "" or "I/N", with I from 1.
	Shard string
	// Templates are the prompt and the commands. Their placeholders tell which columns are wanted.
	Templates []string
	// Env is git's environment; nil means this process's.
	Env []string
	// Hide is the setting sandbox.hide. A private file is never an item.
	Hide []string
	// ToBranch leaves out the files that a branch cannot hold.
	ToBranch bool
}

// Load returns the items of src with unique names: files by path, and a list in its own order.
// Notices say what was dropped or assumed. To find no items is not an error.
func Load(ctx context.Context, src Source) (items []batch.Item, notices []string, err error) {
	if len(src.Files) == 0 && src.Grep == "" && src.List == "" {
		return nil, nil, errors.New("say what to work on, with --files GLOB, --grep REGEX or --items FILE")
	}
	split, err := parseSplit(src.Group, src.Shard)
	if err != nil {
		return nil, nil, err
	}
	p, err := openProject(cmp.Or(src.Dir, "."))
	if err != nil {
		return nil, nil, err
	}
	defer p.root.Close()
	f, err := newFilter(p, src.Files, src.Grep)
	if err != nil {
		return nil, nil, err
	}
	l := &loader{project: p, words: templateWords(src.Templates)}
	l.private = private.New(src.Hide)
	l.inventory = sync.OnceValue(func() inventory { return l.takeInventory(ctx, src.Env) })
	items, err = l.find(ctx, src, f)
	if err != nil {
		return nil, nil, err
	}
	items, err = l.withoutUnfit(items, src.ToBranch)
	if err != nil {
		return nil, nil, err
	}
	if len(items) > 0 {
		l.noteUnfilled(src.Templates, items[0])
	}
	items, err = split.apply(items, l.words)
	if err != nil {
		return nil, nil, err
	}
	return items, l.notices, nil
}

// A loader holds the state of one Load.
type loader struct {
	*project
	words   []string // what stands in braces in the templates
	notices []string
	private *private.Files
	// inventory asks git once, and only if that is needed.
	inventory func() inventory
}

// notef adds a notice. Lists are written by others, so it is made safe for a terminal.
func (l *loader) notef(format string, args ...any) {
	l.notices = append(l.notices, text.Printable(fmt.Sprintf(format, args...)))
}

// find returns the items before they are grouped and sharded.
func (l *loader) find(ctx context.Context, src Source, f filter) ([]batch.Item, error) {
	if src.List == "" {
		return l.fromFiles(ctx, f)
	}
	items, err := l.fromList(ctx, src)
	if err != nil {
		return nil, fmt.Errorf("--items %s: %w", src.List, err)
	}
	if len(src.Files) == 0 && src.Grep == "" {
		return items, nil
	}
	return l.narrow(ctx, f, items)
}

func (l *loader) fromFiles(ctx context.Context, f filter) ([]batch.Item, error) {
	files, err := l.selectFiles(ctx, f, l.isFile)
	if err != nil {
		return nil, err
	}
	if len(files) > maxItems {
		return nil, errTooMany
	}
	items := make([]batch.Item, len(files))
	for i, file := range files {
		items[i] = batch.Item{Name: file, Paths: []string{file}}
	}
	return items, nil
}

// narrow keeps the listed items whose files pass f.
func (l *loader) narrow(ctx context.Context, f filter, items []batch.Item) ([]batch.Item, error) {
	listed := map[string]bool{}
	for _, item := range items {
		for _, file := range item.Paths {
			listed[file] = true
		}
	}
	if len(listed) == 0 && len(items) > 0 {
		return nil, errors.New("--files and --grep narrow a list of files, but nothing in --items names a file of the project")
	}
	files, err := l.selectFiles(ctx, f, func(file string) bool { return listed[file] })
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(items, func(item batch.Item) bool {
		if len(item.Paths) == 0 {
			return true
		}
		_, found := slices.BinarySearch(files, item.Paths[0])
		return !found
	}), nil
}
