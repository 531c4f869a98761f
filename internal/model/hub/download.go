package hub

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// download stores f at dest, which appears only once it is whole and checked.
func (r *remote) download(ctx context.Context, repo string, f file, dest string, progress func(done int64)) error {
	p, err := openPartial(ctx, dest+".part", progress)
	if err != nil {
		return err
	}
	u := r.endpoint.JoinPath(repo, "resolve/main", (&url.URL{Path: f.Path}).EscapedPath())
	err = r.retry(ctx, func() int64 { return p.size }, func() error {
		if p.size >= f.Size {
			return nil
		}
		return r.get(ctx, u, p.size, func(resp *http.Response, src io.Reader) error {
			return p.receive(resp, src, f.Size)
		})
	})
	if err == nil {
		err = p.file.Sync() // or a crash could leave unwritten blocks under the trusted name
	}
	err = errors.Join(err, p.file.Close())
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w; free some space for the file's %d MB and run again to continue, or move the cache with XDG_CACHE_HOME", err, f.Size/1e6)
	}
	if err != nil {
		return err
	}
	if got := hex.EncodeToString(p.hash.Sum(nil)); got != f.LFS.SHA256 {
		err := fmt.Errorf("the download is damaged (SHA-256 %s, want %s); run again to fetch it afresh", got, f.LFS.SHA256)
		return errors.Join(err, os.Remove(p.file.Name()))
	}
	return os.Rename(p.file.Name(), dest)
}

// A partial is an unfinished download, with the hash of the bytes that it has.
type partial struct {
	file     *os.File
	hash     hash.Hash
	size     int64
	progress func(done int64)
}

func openPartial(ctx context.Context, path string, progress func(done int64)) (*partial, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	p := &partial{file: f, hash: sha256.New(), progress: progress}
	if err := p.rehash(ctx); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	progress(p.size)
	return p, nil
}

// rehash takes in what an earlier attempt left. That can be gigabytes, so it
// watches ctx.
func (p *partial) rehash(ctx context.Context) error {
	info, err := p.file.Stat()
	if err != nil {
		return err
	}
	p.size, err = io.CopyN(p.hash, readerFunc(func(b []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return p.file.Read(b)
	}), info.Size())
	return err
}

// receive appends a response's body, up to total bytes in all.
func (p *partial) receive(resp *http.Response, src io.Reader, total int64) error {
	if resp.StatusCode == http.StatusOK { // the whole file, whatever range was asked for
		if err := p.reset(); err != nil {
			return err
		}
	} else if got := resp.Header.Get("Content-Range"); !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", p.size)) {
		wrong := transientError{fmt.Errorf("asked for byte %d on, got %q", p.size, got)}
		if err := p.reset(); err != nil {
			return err
		}
		return wrong
	}
	_, err := io.CopyN(p, src, total-p.size)
	if errors.Is(err, io.EOF) {
		return transientError{io.ErrUnexpectedEOF}
	}
	return err
}

func (p *partial) Write(b []byte) (int, error) {
	n, err := p.file.WriteAt(b, p.size)
	p.hash.Write(b[:n])
	p.size += int64(n)
	p.progress(p.size)
	return n, err
}

func (p *partial) reset() error {
	if p.size == 0 {
		return nil
	}
	p.hash.Reset()
	p.size = 0
	return p.file.Truncate(0)
}
