package publish

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// assign gives each item that has a change to a part. An item stays where an earlier run has put it.
func (p *pass) assign(ctx context.Context) {
	homes := p.findHomes()
	p.assignUnchanged(homes)
	var open []*work
	for _, w := range p.localWork() {
		part := homes.ended[itemKey(w.item)]
		if part != nil && homes.open[itemKey(w.item)] == nil && p.endedWith(ctx, w, part) {
			part.work = append(part.work, w)
		} else {
			open = append(open, w)
		}
	}
	var homeless [][]*work
	for _, group := range shareFiles(open) {
		home := homes.of(group)
		if home == nil {
			homeless = append(homeless, group)
			continue
		}
		for _, w := range group {
			part := cmp.Or(homes.open[itemKey(w.item)], home)
			part.work = append(part.work, w)
		}
	}
	if size, err := strconv.Atoi(p.Split); err == nil {
		p.fillNumbered(homeless, size)
	} else {
		p.fillNamed(homeless)
	}
}

// localWork returns the batch's changes, in the order of its items.
func (p *pass) localWork() []*work {
	var all []*work
	for _, item := range p.batch.Items {
		if len(item.Picks) == 0 || item.Dropped {
			continue
		}
		w := &work{item: item.Item, picks: item.Picks}
		for _, pick := range item.Picks {
			w.digest = digest(digestLength, w.digest, pick.Digest)
		}
		all = append(all, w)
	}
	return all
}

// homes are the parts that have items already. open and ended go by [itemKey], and files by path.
type homes struct{ open, ended, files map[string]*part }

func (p *pass) findHomes() homes {
	h := homes{open: map[string]*part{}, ended: map[string]*part{}, files: map[string]*part{}}
	// The latest pull request that had an item has the last word on it.
	parts := slices.SortedFunc(maps.Values(p.parts), func(a, b *part) int {
		return cmp.Or(a.pull.Number-b.pull.Number, compareNames(a.branch, b.branch))
	})
	for _, part := range parts {
		for key, change := range part.stamp.items {
			switch {
			case !part.ended():
				h.open[key] = part
			case change != absent || part.declined():
				h.ended[key] = part
			}
		}
	}
	for _, part := range parts {
		if p.mayRegroup(part) {
			continue
		}
		for _, w := range part.held {
			h.open[itemKey(w.item)] = part
			for _, file := range w.paths() {
				h.files[file] = part
			}
		}
	}
	return h
}

// mayRegroup reports whether a part gives up its items because --split has changed. One that reviewers can see does not.
func (p *pass) mayRegroup(t *part) bool { return !p.PR && t.otherSplit && !t.edited }

// of returns the part that has one of a group's items or files, or nil.
func (h homes) of(group []*work) *part {
	var home *part
	for _, w := range group {
		home = cmp.Or(home, h.open[itemKey(w.item)])
	}
	for _, w := range group {
		for _, file := range w.paths() {
			home = cmp.Or(home, h.files[file])
		}
	}
	return home
}

// endedWith reports whether w is settled by a pull request that had its item and has ended.
// After a merge, only another change that was made for the base as it is now counts as new work.
func (p *pass) endedWith(ctx context.Context, w *work, t *part) bool {
	if t.declined() || t.stamp.items[itemKey(w.item)] == changeKey(w) {
		return true
	}
	return !isGuess(w.picks[0]) && !p.Store.MadeFor(ctx, w.picks[0], p.base)
}

// isGuess reports whether a pick has only the paths of an item that a dry run takes as done.
func isGuess(pick gitstore.Pick) bool { return pick.To == "" }

// shareFiles groups the items that are connected by a file. It keeps their order within a group.
func shareFiles(items []*work) [][]*work {
	leaders := make([]int, len(items))
	leader := func(i int) int {
		for leaders[i] != i {
			leaders[i] = leaders[leaders[i]]
			i = leaders[i]
		}
		return i
	}
	firstWith := map[string]int{}
	for i, w := range items {
		leaders[i] = i
		for _, file := range w.paths() {
			if first, ok := firstWith[file]; ok {
				leaders[leader(i)] = leader(first)
			} else {
				firstWith[file] = i
			}
		}
	}
	groups := map[int][]*work{}
	for i, w := range items {
		groups[leader(i)] = append(groups[leader(i)], w)
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b []*work) int { return strings.Compare(firstName(a), firstName(b)) })
}

// firstName does not depend on the order in which items have landed.
func firstName(group []*work) string {
	return slices.MinFunc(group, func(a, b *work) int { return strings.Compare(a.item, b.item) }).item
}

// fillNumbered makes new parts of at most size items, with the lowest numbers that are free.
func (p *pass) fillNumbered(groups [][]*work, size int) {
	var last *part
	number := 0
	for _, group := range groups {
		for last == nil || len(last.work) > 0 && len(last.work)+len(group) > size {
			number++
			next := p.part(p.Branch + "/" + strconv.Itoa(number))
			unused := len(next.log) == 0 && next.pull.Number == 0
			if unused || p.mayRegroup(next) {
				last = next
			}
		}
		last.work = append(last.work, group...)
		if len(group) > size {
			p.notify("%s has %d items, since they change the same files", last.branch, len(group))
		}
	}
}

// fillNamed gives each group to the part of its owners or its folder, or to the only one.
func (p *pass) fillNamed(groups [][]*work) {
	byKey := map[string][]*work{}
	for _, group := range groups {
		key := p.keyOf(group)
		byKey[key] = append(byKey[key], group...)
	}
	taken := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		name := p.Branch
		if p.Split != "" {
			name += "/" + p.nameOf(key)
		}
		if taken[name] {
			name += "-" + text.Digest(key)[:6]
		}
		taken[name] = true
		part := p.part(name)
		for generation := 2; part.ended() && !part.declined(); generation++ {
			part = p.part(Successor(name, generation))
		}
		part.work = append(part.work, byKey[key]...)
	}
}

// keyOf returns the owners or the folder that most of a group's files have. An item's own files count for more than others that it changed.
func (p *pass) keyOf(group []*work) string {
	votes := map[string]int{}
	for _, w := range group {
		changed := w.paths()
		own := slices.DeleteFunc(slices.Clone(changed), func(file string) bool {
			return !slices.Contains(p.items[w.item].Paths, p.Store.Relative(file))
		})
		if len(own) == 0 {
			own = changed
		}
		for _, file := range own {
			switch p.Split {
			case byOwners:
				votes[strings.Join(p.codeowners.Of(file), " ")]++
			case byDir:
				votes[path.Dir(p.Store.Relative(file))]++
			}
		}
	}
	best := ""
	for i, key := range slices.Sorted(maps.Keys(votes)) {
		if i == 0 || votes[key] > votes[best] {
			best = key
		}
	}
	return best
}

// maxName keeps a branch's name readable, and within what file systems take.
const maxName = 60

var notInName = text.Regexp(`[^a-z0-9_]+`)

// nameOf makes the last part of a branch's name of a key. It is in lower case, since some file systems do not tell the cases apart.
func (p *pass) nameOf(key string) string {
	switch {
	case key == "" && p.Split == byOwners:
		return "unowned"
	case key == "" || key == ".":
		return "root"
	}
	name := strings.Trim(notInName().ReplaceAllString(strings.ToLower(key), "-"), "-")
	if name == "" || len(name) > maxName {
		return strings.TrimLeft(name[max(0, len(name)-maxName):]+"-"+text.Digest(key)[:6], "-")
	}
	return name
}

// compareNames puts the part 2 before the part 10.
func compareNames(a, b string) int {
	numberA, _ := strconv.Atoi(path.Base(a)) // a word counts as 0
	numberB, _ := strconv.Atoi(path.Base(b))
	return cmp.Or(numberA-numberB, strings.Compare(a, b))
}
