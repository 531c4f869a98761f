package gitstore

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// errNeedsGit says that a shortcut met a case that it does not handle. After any error from a
// shortcut, the caller runs git, which either does the work or says what is wrong.
var errNeedsGit = errors.New("this is left to git")

const (
	// maxObject is the most that a shortcut reads into memory at once. It holds any ordinary source file.
	maxObject = 4 << 20
	// cacheSize is the bytes past which the cache is emptied. It has room for the largest object beside a project's trees.
	cacheSize = 8 << 20
	// maxCachedBlob admits most source files. Each one that lands is soon written to every slot.
	maxCachedBlob = 32 << 10
	// readerIdle is how long the reading process outlives its last request. Requests come in bursts.
	readerIdle = 2 * time.Second
)

type object struct {
	kind string
	data []byte // shared, and so never changed
}

// database reads objects through one long-lived git cat-file, and caches recent trees, commits and small files.
type database struct {
	reading sync.Mutex // guards the process
	cmd     *exec.Cmd
	in      io.Writer
	out     *bufio.Reader
	idle    *time.Timer

	caching    sync.Mutex
	recent     map[string]object
	recentSize int
}

// Close ends the store's watches, and its helper process, which otherwise ends soon after its last use. The store stays usable.
func (s *Store) Close() {
	s.endWatches()
	s.watches.Clear()
	s.indexes.byFile.Clear()
	db := &s.db
	db.reading.Lock()
	db.stop()
	db.reading.Unlock()
	db.caching.Lock()
	defer db.caching.Unlock()
	db.recent = nil
}

func (db *database) stop() {
	if db.cmd != nil {
		db.idle.Stop()
		_ = db.cmd.Process.Kill() // it only reads, so nothing is lost
		_ = db.cmd.Wait()
		db.cmd = nil
	}
}

func (db *database) start(g git) error {
	// Mapped packs and cached bases would otherwise grow with the user's history.
	g = g.config("core.deltaBaseCacheLimit=8m", "core.packedGitWindowSize=8m", "core.packedGitLimit=32m")
	cmd := exec.Command("git", slices.Concat(g.flags, []string{"cat-file", "--batch"})...)
	cmd.Dir = g.dir
	cmd.Env = g.env
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		_ = in.Close()
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	db.cmd = cmd
	db.in = in
	db.out = bufio.NewReader(out)
	db.idle = time.AfterFunc(readerIdle, func() {
		db.reading.Lock()
		defer db.reading.Unlock()
		db.stop()
	})
	return nil
}

// fetch reads an object from git, which it starts if need be.
func (db *database) fetch(g git, id string) (object, error) {
	db.reading.Lock()
	defer db.reading.Unlock()
	if db.cmd == nil {
		if err := db.start(g); err != nil {
			return object{}, err
		}
	}
	db.idle.Reset(readerIdle)
	o, err := db.request(id)
	if err != nil {
		db.stop() // the unread rest of this answer would be taken for the next one
	}
	return o, err
}

func (db *database) request(id string) (object, error) {
	if _, err := io.WriteString(db.in, id+"\n"); err != nil {
		return object{}, err
	}
	header, err := db.out.ReadString('\n')
	if err != nil {
		return object{}, err
	}
	var kind string
	var size int
	if _, err := fmt.Sscanf(header, id+" %s %d", &kind, &size); err != nil || size > maxObject {
		return object{}, errNeedsGit
	}
	data := make([]byte, size+1) // a newline follows the content
	if _, err := io.ReadFull(db.out, data); err != nil {
		return object{}, err
	}
	return object{kind: kind, data: data[:size]}, nil
}

func (db *database) cached(id string) (object, bool) {
	db.caching.Lock()
	defer db.caching.Unlock()
	o, ok := db.recent[id]
	return o, ok
}

func (db *database) cache(id string, o object) {
	if o.kind == "blob" && len(o.data) > maxCachedBlob {
		return
	}
	db.caching.Lock()
	defer db.caching.Unlock()
	if db.recent == nil || db.recentSize > cacheSize {
		db.recent = map[string]object{}
		db.recentSize = 0
	}
	db.recent[id] = o
	db.recentSize += cap(o.data) + len(id)
}

// object reads an object of at most maxObject bytes.
func (s *Store) object(ctx context.Context, id string) (object, error) {
	if err := ctx.Err(); err != nil {
		return object{}, err
	}
	if err := checkIDs(id); err != nil {
		return object{}, err
	}
	if o, ok := s.db.cached(id); ok {
		return o, nil
	}
	o, err := readLoose(s.loosePath(id))
	if err != nil {
		o, err = s.db.fetch(s.own, id)
	}
	if err != nil {
		return object{}, err
	}
	s.db.cache(id, o)
	return o, nil
}

// content returns the bytes of a file of at most maxObject bytes, and none for no file.
func (s *Store) content(ctx context.Context, v version) ([]byte, error) {
	if !v.exists() {
		return nil, nil
	}
	o, err := s.object(ctx, v.id)
	if err != nil {
		return nil, err
	}
	if o.kind != "blob" {
		return nil, errNeedsGit
	}
	return o.data, nil
}

// copyContent writes the bytes of a file of any size to w.
func (s *Store) copyContent(ctx context.Context, w io.Writer, v version) error {
	data, err := s.content(ctx, v)
	if err != nil {
		_, err = s.own.stream(ctx, nil, w, "cat-file", "blob", v.id)
		return err
	}
	_, err = w.Write(data)
	return err
}

// text returns the content of a file of any size, which is empty for no file.
func (s *Store) text(ctx context.Context, v version) (string, error) {
	var text strings.Builder
	err := s.copyContent(ctx, &text, v)
	return text.String(), err
}

func (s *Store) idOf(kind string, data []byte) string {
	h := s.hasher(kind, int64(len(data)))
	h.Write(data)
	return hex.EncodeToString(h.Sum(nil))
}

// put stores a loose object as git does, and returns its id. If the object is there already, it
// renews the file's time, which keeps Prune from freeing it.
func (s *Store) put(kind string, data []byte) (string, error) {
	id := s.idOf(kind, data)
	file := s.loosePath(id)
	now := time.Now()
	if err := os.Chtimes(file, now, now); err != nil {
		if err := writeLoose(file, kind, data); err != nil {
			return "", err
		}
	}
	s.db.cache(id, object{kind: kind, data: data})
	return id, nil
}
