package gitstore

import (
	"context"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// unpackLimit is the number of objects from which git fetch, too, keeps them in a pack.
const unpackLimit = 100

// export copies the objects of head..last into the user's repository.
func (s *Store) export(ctx context.Context, head, last string) error {
	dir, remove, err := s.scratch()
	if err != nil {
		return err
	}
	defer remove()
	pack, err := os.Create(filepath.Join(dir, "pack"))
	if err != nil {
		return err
	}
	defer func() { _ = pack.Close() }()
	revs := last + "\n"
	if head != "" {
		revs += "^" + head + "\n"
	}
	packArgs := []string{"pack-objects", "-q", "--revs", "--window=2", "--threads=1", "--delta-base-offset", "--stdout"}
	if _, err := s.own.stream(ctx, strings.NewReader(revs), pack, packArgs...); err != nil {
		return err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	var header [12]byte // a signature, a version and the number of objects
	if _, err := pack.ReadAt(header[:], 0); err != nil {
		return err
	}
	args := []string{"unpack-objects", "-q"}
	if binary.BigEndian.Uint32(header[8:]) >= unpackLimit {
		args = []string{"index-pack", "--stdin"}
	}
	_, err = s.user.stream(ctx, pack, nil, args...)
	return err
}
