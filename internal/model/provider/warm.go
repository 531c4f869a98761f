package provider

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/workers"
)

// cacheLife is a little under the five minutes for which a provider keeps an unused prefix.
const cacheLife = 4*time.Minute + 30*time.Second

// warmer lets the first request with a new prefix begin its reply before its siblings are sent.
// A provider that caches on request has the prefix only from then on, and charges extra for each that misses.
type warmer struct {
	// least is the smallest prefix that the model caches, in tokens. At 0, nobody waits.
	least int

	prefixes sync.Map // of *prefix
}

type prefix struct {
	// writing is held by the request that writes the prefix to the cache, until its reply begins or fails.
	writing *semaphore.Weighted
	used    atomic.Pointer[time.Time]
}

func (p *prefix) cached() bool {
	used := p.used.Load()
	return used != nil && time.Since(*used) <= cacheLife
}

// send calls request, after waiting for any sibling that is writing the same prefix to the cache.
func (w *warmer) send(ctx context.Context, req workers.Request, request func(workers.Request) error) error {
	if w.least == 0 {
		return request(req)
	}
	key, tokens := sharedPrefix(req)
	// The estimate is high by about a third, and a wait for a prefix that is never cached gains nothing.
	if tokens*3/4 < w.least {
		return request(req)
	}
	entry, _ := w.prefixes.LoadOrStore(key, &prefix{writing: semaphore.NewWeighted(1)})
	p := entry.(*prefix)
	if err := p.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	release := sync.OnceFunc(func() { p.writing.Release(1) })
	defer release()
	if p.cached() {
		release()
	}
	onStart := req.OnStart
	req.OnStart = func() {
		p.used.Store(new(time.Now()))
		release()
		if onStart != nil {
			onStart()
		}
	}
	return request(req)
}

// sharedPrefix identifies the part of req that its siblings send too, and estimates its tokens.
func sharedPrefix(req workers.Request) (key string, tokens int) {
	if len(req.Messages) == 0 || req.Messages[0].Role != workers.RoleSystem {
		return "", 0
	}
	key = req.Messages[0].Text
	if req.Shared > 0 {
		key = key[:min(req.Shared, len(key))]
	}
	size := len(key)
	for _, tool := range req.Tools {
		key += "\x00" + tool.Name
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	const bytesPerToken = 3 // errs towards more tokens
	return key, size / bytesPerToken
}
