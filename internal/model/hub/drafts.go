package hub

import (
	"maps"
	"path"

	"github.com/muster/muster/internal/text"
)

// A draft is a small model that guesses tokens for a larger one. It has the same quantizations in its name.
const draftKinds = `(mtp|eagle3|dflash|dspark)`

var (
	draftPrefix = text.Regexp(`(?i)^` + draftKinds + `[-_.]`)
	draftWord   = text.Regexp(`(?i)(^|[-_./])` + draftKinds + `($|[-_./])`)
)

// isDraft reports whether the file's name leaves no doubt that it is a draft.
func isDraft(name string) bool { return draftPrefix().MatchString(path.Base(name)) }

// dropDrafts deletes the drafts among models. A draft's word further on in a name, or in a folder's,
// may also mark a whole model with a draft built in. Such models stay if there are no others.
func dropDrafts(models map[string]model) {
	maps.DeleteFunc(models, func(name string, _ model) bool { return isDraft(name) })
	for name := range models {
		if !draftWord().MatchString(name) {
			maps.DeleteFunc(models, func(name string, _ model) bool { return draftWord().MatchString(name) })
			return
		}
	}
}
