package gitstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The layout of version 2 of git's index: a header, entries, extensions and a checksum.
// An entry is ten numbers from lstat, an id, two bytes of flags, and a path padded with zeros.
const (
	indexMagic  = "DIRC\x00\x00\x00\x02"
	indexHeader = len(indexMagic) + 4
	statSize    = 40
	modeOffset  = 24
	flagsSize   = 2
	// maxIndexPath is the first length that the flags cannot hold. Higher bits mark unusual entries.
	maxIndexPath = 0xfff
)

// fileStat is the ten numbers from lstat that begin an entry.
type fileStat [10]uint32

// describes reports whether an entry has these numbers. Like git, it leaves out the device, and the mode is compared apart.
func (stat fileStat) describes(entry []byte) bool {
	const device, mode = 4, modeOffset / 4
	for i, n := range stat {
		if i != device && i != mode && n != binary.BigEndian.Uint32(entry[4*i:]) {
			return false
		}
	}
	return true
}

// index is a slot's index in memory. It drops the extensions, which in muster's indexes are only caches.
type index struct {
	*Store
	entries [][]byte // sorted by path
	// shared says that others have the slice of entries too.
	shared bool
	// written is a time at which the entries were true. Git reads a file again unless it is older.
	written time.Time
	// newMode is the mode that a new regular file gets, as the index file did.
	newMode os.FileMode
}

// pathOffset is where the path begins in an entry.
func (s *Store) pathOffset() int { return statSize + s.idSize() + flagsSize }

// entrySize includes the one to eight zeros that pad an entry to a multiple of eight bytes.
func entrySize(pathOffset, pathLength int) int { return (pathOffset + pathLength + 8) &^ 7 }

func (s *Store) readIndex(file string) (*index, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if entries, ok := s.indexes.recall(f, info.Size()); ok {
		return &index{Store: s, entries: entries, shared: true, written: info.ModTime(), newMode: info.Mode()}, nil
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, err
	}
	end := len(data) - s.idSize()
	if end < indexHeader || !bytes.HasPrefix(data, []byte(indexMagic)) {
		return nil, errNeedsGit
	}
	if !bytes.Equal(s.checksum(data[:end]), data[end:]) {
		return nil, errNeedsGit
	}
	count := int(binary.BigEndian.Uint32(data[len(indexMagic):]))
	offset := s.pathOffset()
	x := &index{
		Store:   s,
		entries: make([][]byte, 0, min(count, end/offset)),
		written: info.ModTime(),
		newMode: info.Mode(),
	}
	rest := data[indexHeader:end]
	for range count {
		if len(rest) < offset {
			return nil, errNeedsGit
		}
		length := int(binary.BigEndian.Uint16(rest[offset-flagsSize:]))
		size := entrySize(offset, length)
		if length >= maxIndexPath || size > len(rest) {
			return nil, errNeedsGit
		}
		x.entries = append(x.entries, rest[:size])
		rest = rest[size:]
	}
	s.indexes.remember(file, x, info.Size(), data[end:])
	return x, nil
}

func (s *Store) checksum(data []byte) []byte {
	h := s.algorithm().New()
	h.Write(data)
	return h.Sum(nil)
}

func (x *index) path(entry []byte) []byte {
	offset := x.pathOffset()
	length := int(binary.BigEndian.Uint16(entry[offset-flagsSize:]))
	return entry[offset : offset+length]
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
	return version{mode: entryMode(entry), id: hex.EncodeToString(x.id(entry))}
}

func (x *index) search(p string) (int, bool) {
	return slices.BinarySearchFunc(x.entries, []byte(p), func(entry, p []byte) int {
		return bytes.Compare(x.path(entry), p)
	})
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

// below returns the entries of the files below folder, which is empty or ends in a slash.
func (x *index) below(folder string) [][]byte {
	if folder == "" {
		return x.entries
	}
	first, _ := x.search(folder)
	end, _ := x.search(strings.TrimSuffix(folder, "/") + "0") // this byte follows the slash
	return x.entries[first:end]
}

// set records that p is v, and has the given numbers from lstat.
func (x *index) set(p string, v version, stat fileStat) error {
	if x.shared {
		x.entries = slices.Clone(x.entries)
		x.shared = false
	}
	i, found := x.search(p)
	if !v.exists() {
		if found {
			x.entries = slices.Delete(x.entries, i, i+1)
		}
		return nil
	}
	mode, err := strconv.ParseUint(v.mode, 8, 32)
	if err != nil || len(p) >= maxIndexPath {
		return errNeedsGit
	}
	stat[modeOffset/4] = uint32(mode)
	entry := make([]byte, 0, entrySize(x.pathOffset(), len(p)))
	for _, n := range stat {
		entry = binary.BigEndian.AppendUint32(entry, n)
	}
	entry, err = hex.AppendDecode(entry, []byte(v.id))
	if err != nil {
		return err
	}
	entry = binary.BigEndian.AppendUint16(entry, uint16(len(p)))
	entry = append(entry, p...)
	padded := entry[:cap(entry)]
	if found {
		x.entries[i] = padded
	} else {
		x.entries = slices.Insert(x.entries, i, padded)
	}
	return nil
}

// indexBuffers spare each save the making of a buffer, which is as large as the file.
var indexBuffers = sync.Pool{New: func() any { return new([]byte) }}

// encode returns the content of the index file. It uses the room of data, which is empty.
func (x *index) encode(data []byte) []byte {
	data = append(data, indexMagic...)
	data = binary.BigEndian.AppendUint32(data, uint32(len(x.entries)))
	for _, entry := range x.entries {
		data = append(data, entry...)
	}
	return append(data, x.checksum(data)...)
}

// save replaces file.
func (x *index) save(file string) error {
	buffer := indexBuffers.Get().(*[]byte)
	defer indexBuffers.Put(buffer)
	data := x.encode((*buffer)[:0])
	*buffer = data
	x.indexes.remember(file, x, int64(len(data)), bytes.Clone(data[len(data)-x.idSize():]))
	return writeIndex(file, bytes.NewReader(data), x.written)
}

// writeIndex replaces an index file, which is absent meanwhile. It writes over the old one under another name, since
// that spares the file system a new file of that size, and the flush of one that is renamed over another.
func writeIndex(file string, content io.Reader, written time.Time) error {
	temp := file + ".new"
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	if isOrdinary(file) {
		_ = os.Rename(file, temp) // otherwise a new one is made
	}
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|openAsIs, 0o666)
	if err != nil {
		return err
	}
	size, err := io.Copy(f, content)
	if err := errors.Join(err, f.Truncate(size), f.Close()); err != nil {
		return err
	}
	if err := errors.Join(os.Chtimes(temp, written, written), os.RemoveAll(file)); err != nil {
		return err
	}
	return os.Rename(temp, file)
}

// isOrdinary reports whether file is a regular file with one name, which its owner can read and write.
func isOrdinary(file string) bool {
	info, err := os.Lstat(file)
	if err != nil {
		return false
	}
	_, links := statOf(info)
	return info.Mode().IsRegular() && info.Mode()&0o600 == 0o600 && links == 1
}

// deltasTo returns the deltas from the index to commit.
func (x *index) deltasTo(ctx context.Context, commit string) ([]delta, error) {
	diff := indexDiff{index: x, rest: x.entries}
	pathBuffer := make([]byte, 0, 256) // it grows for a longer path
	if err := diff.walk(ctx, pathBuffer, commit); err != nil {
		return nil, err
	}
	for len(diff.rest) > 0 {
		diff.deleteNext()
	}
	return diff.deltas, nil
}

// indexDiff compares an index with a tree in one pass, since a walk of a tree meets paths in the index's order.
type indexDiff struct {
	*index
	rest   [][]byte // the entries that the walk has not reached
	deltas []delta
}

// walk compares the files below folder, which is empty or ends in a slash. It reuses folder's spare capacity.
func (d *indexDiff) walk(ctx context.Context, folder []byte, tree string) error {
	c := d.readTree(ctx, tree)
	p := folder
	for ; c.raw != nil; c.next() {
		p = append(p[:len(folder)], c.name...)
		if c.mode != modeFolder {
			d.compareFile(p, c)
			continue
		}
		if err := d.walk(ctx, append(p, '/'), c.version().id); err != nil {
			return err
		}
	}
	return c.err
}

// compareFile compares the file at the cursor, whose path is p, and passes the entries that come before it.
func (d *indexDiff) compareFile(p []byte, c *cursor) {
	for len(d.rest) > 0 && bytes.Compare(d.path(d.rest[0]), p) < 0 {
		d.deleteNext()
	}
	if len(d.rest) == 0 || !bytes.Equal(d.path(d.rest[0]), p) {
		d.deltas = append(d.deltas, delta{path: string(p), to: c.version()})
		return
	}
	entry := d.rest[0]
	d.rest = d.rest[1:]
	if !bytes.Equal(d.id(entry), c.id) || entryMode(entry) != c.mode {
		d.deltas = append(d.deltas, delta{path: string(p), from: d.version(entry), to: c.version()})
	}
}

// deleteNext records that the tree lacks the next entry.
func (d *indexDiff) deleteNext() {
	entry := d.rest[0]
	d.rest = d.rest[1:]
	d.deltas = append(d.deltas, delta{path: string(d.path(entry)), from: d.version(entry)})
}

func (x *index) paths() []string {
	paths := make([]string, len(x.entries))
	for i, entry := range x.entries {
		paths[i] = string(x.path(entry))
	}
	return paths
}

// ordinaryPath reports whether git takes a path as it is. Some names that begin like .git are aliases of it.
func ordinaryPath(p string) bool {
	for part := range strings.SplitSeq(strings.ToLower(p), "/") {
		if part == "" || part == "." || part == ".." || strings.Contains(part, `\`) || strings.HasPrefix(part, "git~") {
			return false
		}
		rest, likeGit := strings.CutPrefix(part, ".git")
		letterFollows := rest != "" && 'a' <= rest[0] && rest[0] <= 'z' // as in .gitignore
		if likeGit && !letterFollows {
			return false
		}
	}
	return true
}
