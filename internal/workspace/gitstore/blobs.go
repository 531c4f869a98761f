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
	places map[string][2]int64 // offset and size
	remove func()
}

// readBlobs fetches both versions of every delta. The caller closes the result.
func (s *Store) readBlobs(ctx context.Context, deltas []delta) (*blobs, error) {
	ids := pathSet{}
	for _, d := range deltas {
		ids[d.from.id], ids[d.to.id] = true, true
	}
	delete(ids, "")
	dir, remove, err := s.scratch()
	if err != nil {
		return nil, err
	}
	b := &blobs{places: map[string][2]int64{}, remove: remove}
	if b.spool, err = os.Create(filepath.Join(dir, "blobs")); err == nil {
		_, err = s.own.stream(ctx, strings.NewReader(terminated(ids.sorted(), "\n")), b.spool, "cat-file", "--batch")
	}
	if err == nil {
		err = b.locate(len(ids))
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *blobs) locate(count int) error {
	const maxHeader = 128 // an id, a type and a size
	var offset int64
	for range count {
		header, err := bufio.NewReaderSize(io.NewSectionReader(b.spool, offset, maxHeader), maxHeader).ReadString('\n')
		if err != nil {
			return fmt.Errorf("read an object: %w", err)
		}
		var id string
		var size int64
		if _, err := fmt.Sscanf(header, "%s blob %d", &id, &size); err != nil {
			return fmt.Errorf("read an object: %s", strings.TrimSpace(header))
		}
		offset += int64(len(header))
		b.places[id] = [2]int64{offset, size}
		offset += size + 1
	}
	return nil
}

// open returns a version's content, which is empty for no file.
func (b *blobs) open(v version) io.Reader {
	return io.NewSectionReader(b.spool, b.places[v.id][0], b.places[v.id][1])
}

func (b *blobs) text(v version) (string, error) {
	data, err := io.ReadAll(b.open(v))
	return string(data), err
}

func (b *blobs) close() {
	_ = b.spool.Close()
	b.remove()
}
