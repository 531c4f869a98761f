package gitstore

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/muster/muster/internal/files/wholefile"
)

// This file reads and writes the objects that have a file each, which all that a run makes do.

// compressors are pooled, since each takes a megabyte.
var compressors = zlibWriters(zlib.BestSpeed)

// wrappers leave the bytes as they are. An object of less than diskBlock takes one block of the disk either way.
var wrappers = zlibWriters(zlib.NoCompression)

const diskBlock = 4000

func zlibWriters(level int) *sync.Pool {
	return &sync.Pool{New: func() any {
		z, _ := zlib.NewWriterLevel(nil, level) // the level is valid
		return z
	}}
}

func (s *Store) loosePath(id string) string {
	return filepath.Join(s.gitDir, "objects", id[:2], id[2:])
}

func writeLoose(file, kind string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	var compressed bytes.Buffer
	pool := compressors
	if len(data) < diskBlock {
		pool = wrappers
	}
	z := pool.Get().(*zlib.Writer)
	defer pool.Put(z)
	z.Reset(&compressed)
	fmt.Fprintf(z, "%s %d\x00", kind, len(data))
	_, _ = z.Write(data) // z keeps an error for Close
	if err := z.Close(); err != nil {
		return err
	}
	// These are git's own choices. It takes a file with any other prefix for a damaged object.
	options := wholefile.Options{Perm: 0o444, NoSync: true, TempPrefix: "tmp_obj_"}
	return options.WriteBytes(file, compressed.Bytes())
}

// decompressors are pooled for their window.
var decompressors sync.Pool

// readLoose is the shortcut for [database.fetch], for a small object.
func readLoose(file string) (object, error) {
	info, err := os.Stat(file)
	if err != nil || info.Size() > maxCachedBlob {
		return object{}, errNeedsGit
	}
	compressed, err := os.ReadFile(file)
	if err != nil {
		return object{}, err
	}
	z, ok := decompressors.Get().(io.ReadCloser)
	if ok {
		err = z.(zlib.Resetter).Reset(bytes.NewReader(compressed), nil)
	} else {
		z, err = zlib.NewReader(bytes.NewReader(compressed))
	}
	if err != nil {
		return object{}, err
	}
	defer decompressors.Put(z)
	content, err := io.ReadAll(io.LimitReader(z, maxObject))
	header, data, _ := bytes.Cut(content, []byte{0})
	kind, size, _ := strings.Cut(string(header), " ")
	if err != nil || size != strconv.Itoa(len(data)) {
		return object{}, errNeedsGit
	}
	return object{kind: kind, data: data}, nil
}
