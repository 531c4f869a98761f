package items

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// inventory is what git knows of a project's files, by their [spelling]. Without git, its maps are nil.
type inventory struct{ files, offBranch map[string]bool }

// spelling is the same for the ways in which git and a file system may write one name.
func spelling(file string) string { return strings.ToLower(norm.NFC.String(file)) }

func spellings(files []string) map[string]bool {
	set := make(map[string]bool, len(files))
	for _, file := range files {
		set[spelling(file)] = true
	}
	return set
}

// lacks reports whether workers would not have file, as when only the user's global ignore file excludes it.
func (v inventory) lacks(file string) bool { return v.files != nil && !v.files[spelling(file)] }

func (l *loader) takeInventory(ctx context.Context, env []string) inventory {
	if gitstore.Check(ctx) != nil {
		return inventory{}
	}
	found, err := gitstore.TakeInventory(ctx, gitstore.Options{Project: l.bases[0], Env: env, Private: l.private})
	if err != nil {
		l.notef("Git could not list the project's files, so your global ignore file does not count: %v", err)
		return inventory{}
	}
	return inventory{files: spellings(found.Files), offBranch: spellings(found.OffBranch)}
}

// withoutUnfit drops and names the items that no model may read, or whose change could not be delivered.
func (l *loader) withoutUnfit(items []batch.Item, toBranch bool) ([]batch.Item, error) {
	var hidden, offBranch []string
	items = slices.DeleteFunc(items, func(item batch.Item) bool {
		switch {
		case len(item.Paths) == 0:
			return false
		case l.private.Has(item.Paths[0], false):
			hidden = append(hidden, item.Name)
		case toBranch && l.inventory().offBranch[spelling(item.Paths[0])]:
			offBranch = append(offBranch, item.Name)
		default:
			return false
		}
		return true
	})
	if len(hidden) > 0 {
		l.notef("Left out %s, which no model may read: %s. A line with ! in sandbox.hide shows one.", text.Count(len(hidden), "private file"), text.List(hidden))
	}
	if len(offBranch) == 0 {
		return items, nil
	}
	why := fmt.Sprintf("--branch cannot deliver the files of a submodule or a nested repository: %s. Use --patch or the working tree for those, or start muster there",
		text.Printable(text.List(offBranch)))
	if len(items) == 0 {
		return nil, errors.New(why)
	}
	l.notef("Left out %s, since %s.", text.Count(len(offBranch), "item"), why)
	return items, nil
}
