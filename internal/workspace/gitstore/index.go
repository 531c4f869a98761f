package gitstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The layout of version 2 of git's index: a header, entries, extensions and a checksum.
// An entry is ten numbers from lstat, an id, two bytes of flags, and a path padded with zeros.
const (
	indexMagic  = "DIRC\x00\x00\x00\x02"
	indexHeader = len(indexMagic) + 4
	statSize    = 40
	modeOffset  = 24
	// maxIndexPath is the first length that the flags cannot hold. Higher bits mark unusual entries.
	maxIndexPath = 0xfff
)

// index is a slot's index in memory. It keeps no extension: muster's have only caches.
type index struct {
	*Store
	entries [][]byte // sorted by path
	// written is when the entries were true. Git reads the files that are not older.
	written time.Time
}

func entrySize(pathOffset, pathLength int) int { return (pathOffset + pathLength + 8) &^ 7 }

func (s *Store) readIndex(file string) (*index, error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	end := len(data) - s.idSize()
	if end < indexHeader || !bytes.HasPrefix(data, []byte(indexMagic)) || !bytes.Equal(s.checksum(data[:end]), data[end:]) {
		return nil, errUnusual
	}
	count, offset := int(binary.BigEndian.Uint32(data[len(indexMagic):])), statSize+s.idSize()+2
	x := &index{s, make([][]byte, 0, min(count, end/offset)), info.ModTime()}
	for data = data[indexHeader:end]; len(x.entries) < count; {
		if len(data) < offset {
			return nil, errUnusual
		}
		length := int(binary.BigEndian.Uint16(data[offset-2:]))
		size := entrySize(offset, length)
		if length >= maxIndexPath || size > len(data) {
			return nil, errUnusual
		}
		x.entries, data = append(x.entries, data[:size]), data[size:]
	}
	return x, nil
}

func (s *Store) checksum(data []byte) []byte {
	h := s.newHash()
	h.Write(data)
	return h.Sum(nil)
}

func (x *index) path(entry []byte) []byte {
	rest := entry[statSize+x.idSize():]
	return rest[2:][:binary.BigEndian.Uint16(rest)]
}

func (x *index) id(entry []byte) []byte { return entry[statSize:][:x.idSize()] }

func entryMode(entry []byte) string {
	mode := binary.BigEndian.Uint32(entry[modeOffset:])
	if mode == 0o100644 {
		return modeRegular
	}
	return strconv.FormatUint(uint64(mode), 8)
}

func (x *index) version(entry []byte) version {
	return version{entryMode(entry), hex.EncodeToString(x.id(entry))}
}

func (x *index) search(p string) (int, bool) {
	return slices.BinarySearchFunc(x.entries, []byte(p), func(entry, p []byte) int { return bytes.Compare(x.path(entry), p) })
}

// get returns the zero version for a path that is not tracked.
func (x *index) get(p string) version {
	if i, ok := x.search(p); ok {
		return x.version(x.entries[i])
	}
	return version{}
}

// hasFolder reports whether some tracked file lies below p.
func (x *index) hasFolder(p string) bool {
	i, _ := x.search(p + "/")
	return i < len(x.entries) && bytes.HasPrefix(x.path(x.entries[i]), []byte(p+"/"))
}

// set records that p is v, and has the given numbers from lstat.
func (x *index) set(p string, v version, stat [10]uint32) error {
	i, found := x.search(p)
	if found {
		x.entries = slices.Delete(x.entries, i, i+1)
	}
	if !v.exists() {
		return nil
	}
	mode, err := strconv.ParseUint(v.mode, 8, 32)
	if err != nil || len(p) >= maxIndexPath {
		return errUnusual
	}
	stat[modeOffset/4] = uint32(mode)
	entry := make([]byte, 0, entrySize(statSize+x.idSize()+2, len(p)))
	for _, n := range stat {
		entry = binary.BigEndian.AppendUint32(entry, n)
	}
	entry, err = hex.AppendDecode(entry, []byte(v.id))
	entry = append(binary.BigEndian.AppendUint16(entry, uint16(len(p))), p...)
	x.entries = slices.Insert(x.entries, i, entry[:cap(entry)])
	return err
}

// save replaces file. It is missing for a moment, since a file system may flush what is renamed over another.
func (x *index) save(file string) error {
	size := indexHeader + x.idSize()
	for _, entry := range x.entries {
		size += len(entry)
	}
	data := binary.BigEndian.AppendUint32(append(make([]byte, 0, size), indexMagic...), uint32(len(x.entries)))
	for _, entry := range x.entries {
		data = append(data, entry...)
	}
	temp := file + ".new"
	if err := cmp.Or(os.WriteFile(temp, append(data, x.checksum(data)...), 0o666), os.Chtimes(temp, x.written, x.written)); err != nil {
		return err
	}
	return cmp.Or(os.RemoveAll(file), os.Rename(temp, file))
}

// route returns the deltas from the index to commit. A walk of a tree meets paths in the index's order.
func (x *index) route(ctx context.Context, commit string) (deltas []delta, err error) {
	rest := x.entries
	leave := func() {
		deltas, rest = append(deltas, delta{path: string(x.path(rest[0])), from: x.version(rest[0])}), rest[1:]
	}
	var walk func(p []byte, tree string) error
	walk = func(p []byte, tree string) error {
		c, folder := x.readTree(ctx, tree), len(p)
		for ; c.raw != nil; c.next() {
			if p = append(p[:folder], c.name...); c.mode == modeFolder {
				if err := walk(append(p, '/'), c.version().id); err != nil {
					return err
				}
				continue
			}
			for len(rest) > 0 && bytes.Compare(x.path(rest[0]), p) < 0 {
				leave()
			}
			if len(rest) == 0 || !bytes.Equal(x.path(rest[0]), p) {
				deltas = append(deltas, delta{path: string(p), to: c.version()})
				continue
			}
			if !bytes.Equal(x.id(rest[0]), c.id) || entryMode(rest[0]) != c.mode {
				deltas = append(deltas, delta{path: string(p), from: x.version(rest[0]), to: c.version()})
			}
			rest = rest[1:]
		}
		return c.err
	}
	err = walk(make([]byte, 0, 256), commit)
	for len(rest) > 0 {
		leave()
	}
	return deltas, err
}

func (x *index) paths() []string {
	paths := make([]string, len(x.entries))
	for i, entry := range x.entries {
		paths[i] = string(x.path(entry))
	}
	return paths
}

// ordinary reports whether git takes a path as it is. Some names that begin like .git are aliases of it.
func ordinary(p string) bool {
	for part := range strings.SplitSeq(strings.ToLower(p), "/") {
		if part == "" || part == "." || part == ".." || strings.Contains(part, `\`) || strings.HasPrefix(part, "git~") {
			return false
		}
		if rest, ok := strings.CutPrefix(part, ".git"); ok && (rest == "" || rest[0] < 'a' || rest[0] > 'z') {
			return false
		}
	}
	return true
}
