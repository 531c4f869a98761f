package walk

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// This file reads the names in git's index, as gitformat-index(5) describes it. It does not ask git, because a worker
// can rewrite the configuration of its slot's repository, and so have git run a program outside the sandbox.

const (
	// maxIndexBytes holds about two million files.
	maxIndexBytes = 256 << 20
	// statBytes is the size of the numbers from lstat that begin an entry.
	statBytes = 40
	// extendedFlag says that an entry has two more bytes of flags.
	extendedFlag = 0x4000
)

// An index is the files that one repository tracks.
type index struct {
	dir string // the repository's top, as a path of [folder.fromTop]
	// names are sorted. They are read only when a walk meets something that is ignored.
	names func() []string
}

func newIndex(abs, fromTop string) *index {
	return &index{dir: fromTop, names: sync.OnceValue(func() []string { return readIndex(abs) })}
}

// holds reports whether the repository tracks the entry called name in dir, or something below it. A nil index holds nothing.
func (x *index) holds(dir, name string, isDir bool) bool {
	if x == nil {
		return false
	}
	file := strings.TrimPrefix(join(dir, name), x.dir+"/")
	names := x.names()
	_, found := slices.BinarySearch(names, file)
	if !isDir {
		return found
	}
	next, _ := slices.BinarySearch(names, file+"/")
	return found || next < len(names) && strings.HasPrefix(names[next], file+"/")
}

// readIndex returns the sorted names in the index of the repository at top. An index that git could not read either has none.
func readIndex(top string) []string {
	idSize := sha1.Size
	config := GitConfig{Text: readSmall(filepath.Join(commonDir(top), "config"), os.Stat)}
	if slices.Contains(config.values("extensions", "objectformat"), "sha256") {
		idSize = sha256.Size
	}
	read := func(name string) string { return readUpTo(maxIndexBytes, filepath.Join(gitDir(top), name), os.Stat) }
	names, link := parseIndex(read("index"), idSize)
	if link == "" {
		return names
	}
	// A split index holds only what differs from a shared one.
	r := indexReader{rest: link}
	base, _ := parseIndex(read("sharedindex."+hex.EncodeToString([]byte(r.take(idSize)))), idSize)
	names = append(names, r.withoutDeleted(base)...)
	slices.Sort(names)
	return names
}

// parseIndex returns the names in an index file, and the content of its extension "link", if it has that.
func parseIndex(data string, idSize int) (names []string, link string) {
	r := indexReader{rest: data}
	signature := r.take(4)
	version := r.number(4)
	if signature != "DIRC" || version < 2 || version > 4 {
		return nil, ""
	}
	name := ""
	room := maxIndexBytes // in version 4, a few bytes can repeat a long name
	for range r.number(4) {
		name = r.entry(version, idSize, name)
		room -= len(name)
		if r.failed || room < 0 {
			return nil, ""
		}
		names = append(names, name)
	}
	for len(r.rest) > idSize { // a checksum ends the file
		extension := r.take(4)
		content := r.take(int(r.number(4)))
		if extension == "link" {
			return names, content
		}
	}
	return names, ""
}

// An indexReader takes an index apart. Once it has failed, it has nothing left.
type indexReader struct {
	rest   string
	failed bool
}

func (r *indexReader) take(size int) string {
	if size < 0 || size > len(r.rest) {
		*r = indexReader{failed: true}
		return ""
	}
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

// number reads an unsigned number of at most eight bytes.
func (r *indexReader) number(size int) uint64 {
	var padded [8]byte
	copy(padded[8-size:], r.take(size))
	return binary.BigEndian.Uint64(padded[:])
}

// entry reads an entry and returns its name, given that of the one before.
func (r *indexReader) entry(version uint64, idSize int, previous string) string {
	before := len(r.rest)
	r.take(statBytes + idSize)
	if r.number(2)&extendedFlag != 0 {
		r.take(2)
	}
	if version < 4 {
		name := r.take(strings.IndexByte(r.rest, 0))
		r.take(8 - (before-len(r.rest))%8) // zeros pad the entry
		return name
	}
	// A name is the previous one with some bytes dropped, and a new ending.
	b := r.number(1)
	dropped := b & 0x7f
	for b&0x80 != 0 {
		b = r.number(1)
		dropped = (dropped+1)<<7 | b&0x7f
	}
	ending := r.take(strings.IndexByte(r.rest, 0))
	r.take(1)
	return previous[:len(previous)-int(min(dropped, uint64(len(previous))))] + ending
}

// withoutDeleted reads a compressed bitmap, and returns the names whose bits are not set.
func (r *indexReader) withoutDeleted(names []string) (kept []string) {
	apply := func(word uint64) {
		for bit := 0; bit < 64 && len(names) > 0; bit++ {
			if word>>bit&1 == 0 {
				kept = append(kept, names[0])
			}
			names = names[1:]
		}
	}
	r.take(4) // the number of bits
	words := indexReader{rest: r.take(8 * int(r.number(4)))}
	for words.rest != "" {
		// A marker has a bit, the number of words that are filled with it, and the number of plain words that follow.
		marker := words.number(8)
		for run := uint32(marker >> 1); run > 0 && len(names) > 0; run-- {
			apply(-(marker & 1))
		}
		for plain := marker >> 33; plain > 0 && words.rest != ""; plain-- {
			apply(words.number(8))
		}
	}
	return append(kept, names...)
}
