package gitstore

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// blobs holds the contents of some objects in a file, since they may be large.
type blobs struct {
	spool  *os.File
	spans  map[string]span // by id
	remove func()
}

// A span is where one object's content lies in the spool.
type span struct{ offset, size int64 }

// readBlobs fetches both versions of every delta. The caller closes the result.
func (s *Store) readBlobs(ctx context.Context, deltas []delta) (*blobs, error) {
	ids := pathSet{}
	for _, d := range deltas {
		ids[d.from.id] = true
		ids[d.to.id] = true
	}
	delete(ids, "")
	dir, remove, err := s.scratch()
	if err != nil {
		return nil, err
	}
	spool, err := os.Create(filepath.Join(dir, "blobs"))
	if err != nil {
		remove()
		return nil, err
	}
	b := &blobs{spool: spool, spans: map[string]span{}, remove: remove}
	if err := b.fill(ctx, s.own, ids.sorted()); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

// fill has git write the objects to the spool, and notes where each one is.
func (b *blobs) fill(ctx context.Context, g git, ids []string) error {
	request := strings.NewReader(terminated(ids, "\n"))
	if _, err := g.stream(ctx, request, b.spool, "cat-file", "--batch"); err != nil {
		return err
	}
	const maxHeader = 128 // an id, a type and a size
	var offset int64
	for range ids {
		section := io.NewSectionReader(b.spool, offset, maxHeader)
		header, err := bufio.NewReaderSize(section, maxHeader).ReadString('\n')
		if err != nil {
			return fmt.Errorf("read an object: %w", err)
		}
		var id string
		var size int64
		if _, err := fmt.Sscanf(header, "%s blob %d", &id, &size); err != nil {
			return fmt.Errorf("read an object: %s", strings.TrimSpace(header))
		}
		offset += int64(len(header))
		b.spans[id] = span{offset: offset, size: size}
		offset += size + 1 // a newline follows the content
	}
	return nil
}

// open returns a version's content, which is empty for no file.
func (b *blobs) open(v version) io.Reader {
	at := b.spans[v.id]
	return io.NewSectionReader(b.spool, at.offset, at.size)
}

func (b *blobs) text(v version) (string, error) {
	data, err := io.ReadAll(b.open(v))
	return string(data), err
}

func (b *blobs) close() {
	_ = b.spool.Close()
	b.remove()
}
