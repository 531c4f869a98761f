// Package hub downloads models from Hugging Face into a cache folder.
//
// A file gets its final name only after its SHA-256 has been checked, so a
// cached model is used as it is: with no request, and without being read again.
package hub

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	defaultEndpoint = "https://huggingface.co"
	// A minute of silence is a dead connection; a slow one still sends something.
	defaultStallTimeout = time.Minute
	// Long enough for a blip to pass, short enough to fail soon when offline.
	defaultRetryDelay = time.Second
	// The wait for a lock lasts as long as a download, so this need not be finer.
	lockPoll = 100 * time.Millisecond
)

// A Ref names a model. Make one with [ParseRef].
type Ref struct {
	repo  string // OWNER/REPO
	quant string // upper case; empty lets Fetch choose
}

// No part may start with a dot, which makes each a safe path element.
var refSyntax = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?$`)

// ParseRef parses OWNER/REPO or OWNER/REPO:QUANT.
func ParseRef(s string) (Ref, error) {
	m := refSyntax.FindStringSubmatch(s)
	if m == nil {
		return Ref{}, fmt.Errorf("%q is not OWNER/REPO or OWNER/REPO:QUANT", s)
	}
	return Ref{repo: m[1], quant: strings.ToUpper(m[2])}, nil
}

// String returns the form that [ParseRef] reads.
func (r Ref) String() string {
	if r.quant == "" {
		return r.repo
	}
	return r.repo + ":" + r.quant
}

// Progress is the state of a download.
type Progress struct {
	Waiting     bool          // another process holds the repository; the other fields are zero
	Pause       time.Duration // the server limits requests, and the next comes after this; the other fields are zero
	Converting  bool          // File is being made from the downloads, whose bytes Done and Total count
	File        string        // base name
	Done, Total int64         // bytes of File; Done falls if the download has to start over
}

// A Client fetches models. Only Dir is required. Goroutines and processes may
// share a Dir. Requests honour HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
type Client struct {
	Dir          string         // the cache folder, created on demand
	Endpoint     string         // HF_ENDPOINT; empty means huggingface.co
	Token        string         // HF_TOKEN; sent to Endpoint's origin and nowhere else
	Progress     func(Progress) // called often, on the goroutine that called Fetch
	StallTimeout time.Duration  // silence after which a request is abandoned
	RetryDelay   time.Duration  // pause before the first retry; later ones are longer
}

// Fetch returns the path of ref's GGUF file, downloading it unless it is cached.
// For a split model that is the first part, and the others lie beside it. After
// an error or a cancellation, the next call continues where this one stopped.
func (c *Client) Fetch(ctx context.Context, ref Ref) (string, error) {
	cache := c.cache(ref.repo)
	cached := func() (string, bool) { return cache.lookup(ref.quant) }
	return c.obtain(ctx, cache, cached, func() (string, error) {
		m, err := c.fetchFiles(ctx, ref.repo, func(listed []file) (model, error) { return choose(listed, ref.quant) })
		if err != nil {
			return "", fmt.Errorf("download %s: %w", ref, err)
		}
		return cache.path(m, m[0]), cache.record(ref.quant, m)
	})
}

func (c *Client) cache(repo string) repoCache {
	return repoCache(filepath.Join(c.Dir, filepath.FromSlash(repo)))
}

// obtain returns the path that cached finds or else, under the repository's lock, the one that create makes.
func (c *Client) obtain(ctx context.Context, cache repoCache, cached func() (string, bool), create func() (string, error)) (string, error) {
	if path, ok := cached(); ok {
		return path, nil
	}
	lock, err := c.lock(ctx, cache)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }() // exiting releases it too
	if path, ok := cached(); ok {
		return path, nil // the lock's last holder made it
	}
	return create()
}

// fetchFiles puts in the cache the files that pick takes from the repository's listing.
func (c *Client) fetchFiles(ctx context.Context, repo string, pick func(listed []file) (model, error)) (model, error) {
	r, err := newRemote(c)
	if err != nil {
		return nil, err
	}
	defer r.transport.CloseIdleConnections()
	listed, err := r.list(ctx, repo)
	if err != nil {
		return nil, err
	}
	m, err := pick(listed)
	if err != nil {
		return nil, err
	}
	cache := c.cache(repo)
	for _, f := range m {
		if cache.has(m, f) {
			continue
		}
		progress := func(done int64) { c.report(Progress{File: f.base(), Done: done, Total: f.Size}) }
		if err := r.download(ctx, repo, f, cache.path(m, f), progress); err != nil {
			return nil, fmt.Errorf("%s: %w", f.base(), err)
		}
	}
	return m, nil
}

func (c *Client) lock(ctx context.Context, cache repoCache) (*flock.Flock, error) {
	if err := os.MkdirAll(string(cache), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(string(cache), "lock"))
	ok, err := lock.TryLock()
	if err == nil && !ok {
		c.report(Progress{Waiting: true})
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", cache, err)
	}
	return lock, nil
}

func (c *Client) report(p Progress) {
	if c.Progress != nil {
		c.Progress(p)
	}
}
