package gitstore

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// errUnusual ends a shortcut. Whatever stops one, its caller has git do the work or name the fault.
var errUnusual = errors.New("this is left to git")

const (
	// maxObject is the most that a shortcut reads into memory at once.
	maxObject = 4 << 20
	// cacheSize is the bytes in each of the cache's two generations.
	cacheSize = 4 << 20
	// readerIdle is how long the reading process outlives its last request.
	readerIdle = 2 * time.Second
)

type object struct {
	kind string
	data []byte // shared, and so never changed
}

// database reads objects through one long-lived git, and remembers recent trees and commits.
type database struct {
	reading sync.Mutex
	cmd     *exec.Cmd
	in      io.Writer
	out     *bufio.Reader
	idle    *time.Timer

	caching    sync.Mutex
	young, old map[string]object
	youngSize  int
}

// Close ends the store's helper process, which otherwise ends soon after its last use. The store stays usable.
func (s *Store) Close() {
	db := &s.db
	db.reading.Lock()
	db.stop()
	db.reading.Unlock()
	db.caching.Lock()
	defer db.caching.Unlock()
	db.young, db.old = nil, nil
}

func (db *database) stop() {
	if db.cmd != nil {
		db.idle.Stop()
		_, _ = db.cmd.Process.Kill(), db.cmd.Wait() // it only reads
		db.cmd = nil
	}
}

func (db *database) start(g git) error {
	// Mapped packs and cached bases would otherwise grow with the user's history.
	g = g.config("core.deltaBaseCacheLimit=8m", "core.packedGitWindowSize=8m", "core.packedGitLimit=32m")
	cmd := exec.Command("git", slices.Concat(g.flags, []string{"cat-file", "--batch"})...)
	cmd.Dir, cmd.Env = g.dir, g.env
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	db.cmd, db.in, db.out = cmd, in, bufio.NewReader(out)
	db.idle = time.AfterFunc(readerIdle, func() {
		db.reading.Lock()
		defer db.reading.Unlock()
		db.stop()
	})
	return nil
}

func (db *database) fetch(g git, id string) (o object, err error) {
	db.reading.Lock()
	defer db.reading.Unlock()
	if db.cmd == nil {
		if err := db.start(g); err != nil {
			return o, err
		}
	}
	db.idle.Reset(readerIdle)
	var header string
	var size int
	if _, err = io.WriteString(db.in, id+"\n"); err == nil {
		header, err = db.out.ReadString('\n')
	}
	if _, scanErr := fmt.Sscanf(header, id+" %s %d", &o.kind, &size); err == nil && scanErr == nil && size <= maxObject {
		o.data = make([]byte, size+1)
		if _, err = io.ReadFull(db.out, o.data); err == nil {
			return object{o.kind, o.data[:size]}, nil
		}
	}
	db.stop() // what it has yet to say would pass for the next answer
	return object{}, cmp.Or(err, errUnusual)
}

func (db *database) recall(id string) (object, bool) {
	db.caching.Lock()
	o, young := db.young[id]
	older, old := db.old[id]
	db.caching.Unlock()
	if !young && old {
		o = older
		db.remember(id, o)
	}
	return o, young || old
}

func (db *database) remember(id string, o object) {
	if o.kind == "blob" {
		return
	}
	db.caching.Lock()
	defer db.caching.Unlock()
	if db.young == nil || db.youngSize > cacheSize {
		db.old, db.young, db.youngSize = db.young, map[string]object{}, 0
	}
	db.young[id] = o
	db.youngSize += cap(o.data) + len(id)
}

// object reads an object of at most maxObject bytes.
func (s *Store) object(ctx context.Context, id string) (object, error) {
	if err := cmp.Or(ctx.Err(), checkIDs(id)); err != nil {
		return object{}, err
	}
	if o, ok := s.db.recall(id); ok {
		return o, nil
	}
	o, err := s.db.fetch(s.own, id)
	if err == nil {
		s.db.remember(id, o)
	}
	return o, err
}

// content returns the bytes of a file, and none for no file.
func (s *Store) content(ctx context.Context, v version) ([]byte, error) {
	if !v.exists() {
		return nil, nil
	}
	o, err := s.object(ctx, v.id)
	if err == nil && o.kind != "blob" {
		err = errUnusual
	}
	return o.data, err
}

// compressors are pooled, since each takes a megabyte.
var compressors = sync.Pool{New: func() any {
	z, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // the level is valid
	return z
}}

func (s *Store) idOf(kind string, data []byte) string {
	h := s.hasher(kind, int64(len(data)))
	h.Write(data)
	return hex.EncodeToString(h.Sum(nil))
}

// put stores a loose object as git does: whole or not at all, unsynced, and renewing one that is there for Prune.
func (s *Store) put(kind string, data []byte) (string, error) {
	id := s.idOf(kind, data)
	file := filepath.Join(s.gitDir, "objects", id[:2], id[2:])
	if now := time.Now(); os.Chtimes(file, now, now) != nil {
		if err := writeLoose(file, kind, data); err != nil {
			return "", err
		}
	}
	s.db.remember(id, object{kind, data})
	return id, nil
}

func writeLoose(file, kind string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(file), "tmp_obj_")
	if err != nil {
		return err
	}
	z, w := compressors.Get().(*zlib.Writer), bufio.NewWriterSize(temp, min(len(data)+128, 64<<10))
	defer compressors.Put(z)
	z.Reset(w)
	fmt.Fprintf(z, "%s %d\x00", kind, len(data))
	_, err = z.Write(data)
	if err = cmp.Or(err, z.Close(), w.Flush(), temp.Chmod(0o444), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), file)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // err says what matters
	}
	return err
}
