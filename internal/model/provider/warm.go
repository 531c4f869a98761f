package provider

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/workers"
)

// cacheLife is a little under the five minutes for which a provider keeps an unused prefix.
const cacheLife = 4*time.Minute + 30*time.Second

// warmer lets the first request with a new prefix begin its reply before its siblings are sent.
// A provider that caches on request has the prefix only from then on, and charges extra for each that misses.
type warmer struct {
	// least is the smallest prefix that the model caches, in tokens. At 0, nobody waits.
	least int

	mu       sync.Mutex
	prefixes map[string]*prefix
}

type prefix struct {
	used time.Time
	// warming is closed when the request that writes the prefix begins or fails.
	warming chan struct{}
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
	done, err := w.wait(ctx, key)
	if err != nil {
		return err
	}
	defer done(false)
	onStart := req.OnStart
	req.OnStart = func() {
		done(true)
		if onStart != nil {
			onStart()
		}
	}
	return request(req)
}

// wait returns once the prefix is cached, or the caller is the one to cache it.
// The caller must call done when its reply begins or fails, and may call it again.
func (w *warmer) wait(ctx context.Context, key string) (done func(cached bool), err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.prefixes == nil {
		w.prefixes = map[string]*prefix{}
	}
	if w.prefixes[key] == nil {
		w.prefixes[key] = new(prefix)
	}
	p := w.prefixes[key]
	for p.warming != nil && ctx.Err() == nil {
		warming := p.warming
		w.mu.Unlock()
		select {
		case <-warming:
		case <-ctx.Done():
		}
		w.mu.Lock()
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var own chan struct{} // set while others wait for this caller
	if time.Since(p.used) > cacheLife {
		own = make(chan struct{})
		p.warming = own
	}
	return func(cached bool) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if cached {
			p.used = time.Now()
		}
		if own != nil {
			close(own)
			own = nil
			p.warming = nil
		}
	}, nil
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
