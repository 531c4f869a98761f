package gitstore

import (
	"context"
	"encoding/binary"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/text"
)

// maxCompared bounds the reading of build output in the search for moved files to about a second.
const maxCompared = 256 << 20

// minShared is more bytes than two files have in common by chance.
const minShared = 8

// minStem is more letters than two words begin with by chance.
const minStem = 4

// movedOutOfSight returns the files to which deleted ones have been moved, and which a change would otherwise lack.
// commit is the slot's checkout, and others are its new files that git does not ignore.
func (s *Store) movedOutOfSight(ctx context.Context, sl slot, f sieve, commit string, changed []delta, others []string) ([]string, error) {
	m := moveFinder{store: s, slot: sl, gone: map[string]version{}}
	for _, d := range changed {
		if !d.to.exists() || d.to.mode == modeSymlink && d.from.mode != modeSymlink {
			m.gone[d.path] = d.from
		}
	}
	if len(m.gone) == 0 {
		return nil, nil
	}
	ignored, err := s.IgnoredPaths(ctx, sl.dir)
	if err != nil {
		return nil, err
	}
	var seen, unseen []string
	for _, p := range others {
		if f.stops(p) {
			unseen = append(unseen, p)
		} else {
			seen = append(seen, p)
		}
	}
	names := pathSet{}
	for p := range m.gone {
		names[path.Base(p)] = true
	}
	inDependencies := func(p string) bool { return f.dependencies.covering(path.Dir(p)) != "" }
	unseen = slices.DeleteFunc(append(unseen, sl.filesIn(ignored, nil)...), func(p string) bool {
		return inDependencies(p) && !names[path.Base(p)] || f.isCopy(sl, p)
	})
	if len(unseen) == 0 {
		return nil, nil
	}
	m.take(seen, m.sameFile())
	moved := m.take(unseen, m.sameFile())

	// A package may well have a file like the project's, and Python's cache one of the same name.
	unseen = slices.DeleteFunc(unseen, func(p string) bool { return inDependencies(p) || strings.Contains(p, bytecode) })
	for _, test := range []func(string) string{m.sameLines(ctx), m.sameName} {
		m.take(seen, test)
		moved = append(moved, m.take(unseen, m.unlessBuilt(test))...)
	}

	converted := m.converted(ctx, seen, slices.DeleteFunc(unseen, func(p string) bool { return f.stops(p) || exists(filepath.Join(s.top, p)) }))

	// Nothing links a file that got a new name and a new text to the old one, nor the second part of
	// one that was split. But it is of the same kind, and no build made it.
	if len(m.gone)+len(moved) == 0 {
		return nil, nil
	}
	written, err := s.ownWriting(ctx, sl, f, ignored, commit)
	for _, p := range written {
		isNew := !slices.Contains(moved, p) && !f.stops(p) && !exists(filepath.Join(s.top, p))
		besideMoved := slices.ContainsFunc(moved, func(other string) bool { return path.Dir(other) == path.Dir(p) && path.Ext(other) == path.Ext(p) })
		if isNew && (besideMoved || m.replacesOne(p)) && !sl.isGenerated(ctx, p) {
			moved = append(moved, p)
		}
	}
	return setOf(append(moved, converted...)).sorted(), err
}

// generatedHeader matches what tools put at the start of their output.
var generatedHeader = text.Regexp(`^(?is:.{0,300}(do not edit|@generated|generated (by|from)))`)

// isGenerated reports whether the file at p says that a tool made it, or has a third of its text from tracked files, as a bundle does.
func (sl slot) isGenerated(ctx context.Context, p string) bool {
	data := sl.readSmall(p, maxWorkSize)
	lines := slices.DeleteFunc(distinctLines(data).sorted(), func(line string) bool { return len(line) < minShared })
	if len(lines) == 0 || generatedHeader().Match(data) {
		return len(lines) > 0
	}
	own := terminated(lines, "\n")
	found, _, _ := sl.git.input(own).output(ctx, "grep", "-h", "-o", "-I", "-F", "-f", "-") // it fails if there are none
	return 3*len(terminated(distinctLines([]byte(found)).sorted(), "\n")) > len(own)
}

// isCopy reports whether the slot's file at p may have the content of the user's.
func (f sieve) isCopy(sl slot, p string) bool {
	users, err := os.Lstat(filepath.Join(f.store.top, p))
	if err != nil {
		return false
	}
	slots, err := os.Lstat(filepath.Join(sl.dir, p))
	return f.provided.covers(p) || err == nil && slots.ModTime().Equal(users.ModTime())
}

// moveFinder pairs the deleted files of a slot with new ones. Each of its tests returns the old path of a new file, or "".
type moveFinder struct {
	store *Store
	slot  slot
	gone  map[string]version // those that have no partner yet
	taken []string           // the new files that have one
}

// take returns the candidates for which test finds a partner.
func (m *moveFinder) take(candidates []string, test func(p string) string) (targets []string) {
	taken := setOf(m.taken)
	for _, p := range candidates {
		if len(m.gone) == 0 || taken[p] {
			continue
		}
		if source := test(p); m.gone[source].exists() {
			delete(m.gone, source)
			targets = append(targets, p)
		}
	}
	m.taken = append(m.taken, targets...)
	return targets
}

// sameFile returns the test for a file that was renamed and nothing else: it still has its inode and its time.
func (m *moveFinder) sameFile() func(string) string {
	identity := func(stat fileStat) [3]uint32 { return [3]uint32{stat[2], stat[3], stat[5]} }
	sources := map[[3]uint32]string{}
	if x, err := m.store.readIndex(m.slot.index); err == nil {
		for p := range m.gone {
			var stat fileStat
			if i, ok := x.search(p); ok {
				_, _ = binary.Decode(x.entries[i], binary.BigEndian, &stat) // an entry is longer
				sources[identity(stat)] = p
			}
		}
	}
	return func(p string) string {
		stat, err := indexStat(filepath.Join(m.slot.dir, p))
		if err != nil {
			return ""
		}
		return sources[identity(stat)]
	}
}

// sameLines returns the test for a file that has half of a deleted one's text, and is no bundle of much more.
func (m *moveFinder) sameLines(ctx context.Context) func(string) string {
	holders := map[string][]string{} // by line
	sizes := map[string]int{}
	for p, v := range m.gone {
		data, _ := m.store.content(ctx, v) // a huge file is left to the other tests
		for line := range distinctLines(data) {
			holders[line] = append(holders[line], p)
			sizes[p] += len(line)
		}
	}
	room := maxCompared
	return func(p string) (best string) {
		if room < 0 {
			return ""
		}
		data := m.slot.readSmall(p, maxObject)
		room -= len(data)
		size := 0
		shared := map[string]int{}
		for line := range distinctLines(data) {
			size += len(line)
			for _, source := range holders[line] {
				shared[source] += len(line)
			}
		}
		for source, n := range shared {
			alike := n >= minShared && 2*n >= sizes[source] && 4*n >= size
			if alike && m.gone[source].exists() && n > shared[best] {
				best = source
			}
		}
		return best
	}
}

func distinctLines(data []byte) pathSet {
	lines := pathSet{}
	for line := range strings.Lines(string(data)) {
		lines[strings.TrimSpace(line)] = true
	}
	return lines
}

// sameName is the test for a file that was moved and then rewritten.
func (m *moveFinder) sameName(p string) string {
	for source := range m.gone {
		if path.Base(source) == path.Base(p) {
			return source
		}
	}
	return ""
}

// converted returns the files of unseen that are named after a deleted file without a partner, and are no build of it.
// A file of seen that has its stem is such a partner.
func (m *moveFinder) converted(ctx context.Context, seen, unseen []string) (targets []string) {
	sources := map[string][]string{} // by stem
	for p := range m.gone {
		sources[stemOf(p)] = append(sources[stemOf(p)], p)
	}
	for _, p := range seen {
		delete(sources, stemOf(p))
	}
	for _, p := range unseen {
		name := path.Base(p)
		for end := len(name); end > 0; end-- {
			stem, rest := name[:end], name[end:]
			byChance := end < minStem && rest != "" && unicode.IsLetter(rune(rest[0]))
			isSource := func(source string) bool { return !m.isBuild(ctx, source, p, rest) }
			if !byChance && slices.ContainsFunc(sources[stem], isSource) {
				targets = append(targets, p)
				break
			}
		}
	}
	return targets
}

// stemOf returns a file's name without its extensions.
func stemOf(p string) string {
	name := path.Base(p)
	rest, _, _ := strings.Cut(name[1:], ".")
	return name[:1] + rest
}

// These match a packed file, a compiler's output, and what goes into a web build and comes out of it.
var (
	packed    = text.Regexp(`\.(gz|tgz|bz2|xz|zst|lz4|br|zip|7z|tar)$`)
	compiled  = text.Regexp(`\.(a|lo|la|ko|obj|so|dll|dylib|lib|exe|pdb|class|jar|py[do]|beam|elc|hi|mo|mod|gch|pch|gc(no|da|ov)|rlib|rmeta|cm[iox]|wasm|aux|toc|test)$`)
	webSource = text.Regexp(`\.([cm]?[jt]sx?|vue|svelte|coffee|s?css|sass|less)$`)
	webOutput = text.Regexp(`\.([cm]?js|d\.[cm]?ts|css)$`)
)

// isBuild reports whether p, whose name is the stem of source and then rest, is what a build would make of source.
func (m *moveFinder) isBuild(ctx context.Context, source, p, rest string) bool {
	sourceExt := strings.TrimPrefix(path.Base(source), stemOf(source))
	switch {
	case m.mirrors(path.Dir(source), path.Dir(p), sourceExt, rest):
		return true
	case packed().MatchString(p):
		return false
	case byproduct().MatchString(p) || compiled().MatchString(p) || webSource().MatchString(source) && webOutput().MatchString(p):
		return true
	}
	return m.slot.isProgram(p) || looksWritten(m.slot.readSmall(p, maxWorkSize)) && m.slot.isGenerated(ctx, p)
}

// replacesOne reports whether a deleted file without a partner has the extension of p, and p's folder is no build of that file's.
func (m *moveFinder) replacesOne(p string) bool {
	ext := path.Ext(p)
	for source := range m.gone {
		if path.Ext(source) == ext && !m.mirrors(path.Dir(source), path.Dir(p), ext, ext) {
			return true
		}
	}
	return false
}

// unlessBuilt keeps test from taking what a build made of a file, before that was deleted, for the file itself.
func (m *moveFinder) unlessBuilt(test func(string) string) func(string) string {
	return func(p string) string {
		source := test(p)
		if source == "" || m.mirrors(path.Dir(source), path.Dir(p), path.Ext(source), path.Ext(p)) {
			return ""
		}
		return source
	}
}

// mirrors reports whether most of the files that remain in the folder from have a counterpart in the folder to.
func (m *moveFinder) mirrors(from, to, fromExt, toExt string) bool {
	var remaining, mirrored int
	entries, _ := os.ReadDir(filepath.Join(m.slot.dir, from)) // it may be gone
	for _, entry := range entries {
		stem, alike := strings.CutSuffix(entry.Name(), fromExt)
		if info, err := entry.Info(); err != nil || !alike || !info.Mode().IsRegular() || info.Size() == 0 {
			continue
		}
		remaining++
		counterpart := path.Join(to, stem+toExt)
		if counterpart != path.Join(from, entry.Name()) && exists(filepath.Join(m.slot.dir, counterpart)) {
			mirrored++
		}
	}
	if remaining == 0 && from != "." && path.Base(from) == path.Base(to) {
		return m.mirrors(path.Dir(from), path.Dir(to), fromExt, toExt)
	}
	return 2*mirrored > remaining
}

// staged returns the new files that the worker has added to the index of the slot's own repository, as git mv and git add -f do.
func (sl slot) staged(ctx context.Context, base string) []string {
	given, givenErr := os.Stat(sl.index)
	info, err := newDisk(sl.dir).stat(".git/index")
	if givenErr != nil || err != nil || !info.Mode().IsRegular() || info.ModTime().Equal(given.ModTime()) {
		return nil
	}
	g := sl.git.index(filepath.Join(sl.dir, ".git", "index"))
	added, _ := g.list(ctx, "diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", base, "--") // the worker may have broken it
	return slices.DeleteFunc(added, func(p string) bool {
		return !ordinaryPath(p) || strings.Contains(p, bytecode) || !exists(filepath.Join(sl.dir, p))
	})
}
