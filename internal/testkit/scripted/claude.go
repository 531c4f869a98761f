package scripted

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// bytesPerToken is the usual estimate for English and code.
	bytesPerToken = 4
	// maxBreakpoints is Anthropic's limit for one request.
	maxBreakpoints = 4
	// lookBack is how many blocks before a breakpoint Anthropic searches for a cached prefix.
	lookBack = 20
	// defaultCacheMinimum is the fewest tokens that most Claude models cache.
	defaultCacheMinimum = 1024
)

// prompt is a request as Claude sees it: tools, then system, then messages, block by block.
type prompt []prefix

// prefix is a prompt up to and including one block.
type prefix struct {
	digest     string
	tokens     int
	breakpoint bool
	// forAnHour says that the breakpoint lasts an hour, not five minutes.
	forAnHour bool
	// inMessages says that the block comes after the tools and the system prompt.
	inMessages bool
	// settings are those of the request that the cached prefix holds only with.
	settings string
}

func (p prompt) whole() prefix {
	if len(p) == 0 {
		return prefix{}
	}
	return p[len(p)-1]
}

// add appends a block, and returns it without its marker, which is no part of what is cached.
func (p *prompt) add(role string, block object) []byte {
	data := append([]byte(role+" "), block.without("cache_control")...)
	before := p.whole()
	*p = append(*p, prefix{
		digest:     sign(before.digest, string(data)),
		tokens:     before.tokens + len(data)/bytesPerToken + 1,
		breakpoint: block.has("cache_control"),
		forAnHour:  block.child("cache_control").text("ttl") == "1h",
		inMessages: before.inMessages || role == "user" || role == "assistant",
	})
	return data
}

// finish applies the request's own cache_control, which marks the last block, and checks the breakpoints.
// It ties the messages to the choice of tools and to the thinking, since a change of either drops them from the cache.
func (p prompt) finish(body object) error {
	if body.has("cache_control") && len(p) > 0 {
		p[len(p)-1].breakpoint = true
		p[len(p)-1].forAnHour = body.child("cache_control").text("ttl") == "1h"
	}
	choice := cmp.Or(body.child("tool_choice").text("type"), body.text("tool_choice"), "auto")
	n := 0
	afterShort := false
	for i, at := range p {
		if at.inMessages {
			p[i].settings = choice + string(body["thinking"])
		}
		if !at.breakpoint {
			continue
		}
		if at.forAnHour && afterShort {
			return errors.New("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block")
		}
		afterShort = !at.forAnHour
		n++
	}
	if n > maxBreakpoints {
		return fmt.Errorf("a maximum of %d blocks with cache_control may be provided. Found %d", maxBreakpoints, n)
	}
	return nil
}

// cache is Claude's prompt cache, in which time passes only by [Server.Idle]. It is safe for concurrent use.
type cache struct {
	minimum int
	entries sync.Map // from cacheKey to the entry's lifetime
}

type cacheKey struct{ model, digest, settings string }

func (p prefix) key(r *Request) cacheKey {
	return cacheKey{model: r.Model, digest: p.digest, settings: p.settings}
}

// Idle drops what Claude's cache would lose if no request came for so long.
func (s *Server) Idle(d time.Duration) {
	for key, lifetime := range s.cache.entries.Range {
		if lifetime.(time.Duration) < d {
			s.cache.entries.Delete(key)
		}
	}
}

// read returns the input counts of r, as the cache stands now.
func (c *cache) read(r *Request) Usage {
	u := Usage{Input: r.prompt.whole().tokens}
	for i, at := range r.prompt {
		if !at.breakpoint || at.tokens < c.minimum {
			continue
		}
		for _, earlier := range slices.Backward(r.prompt[max(0, i-lookBack) : i+1]) {
			if _, ok := c.entries.Load(earlier.key(r)); ok {
				u.Cached = max(u.Cached, earlier.tokens)
				break
			}
		}
		u.Written = at.tokens - u.Cached
	}
	return u
}

// write makes r's entries readable.
func (c *cache) write(r *Request) {
	for _, at := range r.prompt {
		switch {
		case !at.breakpoint || at.tokens < c.minimum:
		case at.forAnHour:
			c.entries.Store(at.key(r), time.Hour)
		default:
			c.entries.LoadOrStore(at.key(r), 5*time.Minute)
		}
	}
}

// thought is one of Claude's thinking blocks. A redacted one has only a signature.
type thought struct {
	text, signature string
	redacted        bool
}

// thoughts returns the signed thinking of a reply to r.
func thoughts(r *Request, reply Reply) []thought {
	var all []thought
	if reply.Reasoning != "" {
		all = append(all, thought{text: reply.Reasoning})
	}
	if reply.Hidden {
		all = append(all, thought{redacted: true})
		if r.Protocol == Anthropic {
			all = append(all, thought{})
		}
	}
	for i, t := range all {
		all[i].signature = sign(r.Model, t.text, t.redacted, i, len(all)) + "." + r.prompt.whole().digest
	}
	return all
}

// checkThoughts demands that one message's thinking is whole, unchanged, in order
// and the model's own, and that what came before it is unchanged too.
func checkThoughts(all []thought, model string, before prefix) error {
	for i, t := range all {
		content, history, _ := strings.Cut(t.signature, ".")
		if content != sign(model, t.text, t.redacted, i, len(all)) {
			return errors.New("invalid `signature` in `thinking` block: `thinking` or `redacted_thinking` blocks cannot be modified")
		}
		if history != before.digest {
			return errors.New("invalid `signature` in `thinking` block: the block is bound to a different conversation, or the messages before it have changed")
		}
	}
	return nil
}
