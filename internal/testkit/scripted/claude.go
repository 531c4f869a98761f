package scripted

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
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
	})
	return data
}

// finish applies the request's own cache_control, which marks the last block, and counts the breakpoints.
func (p prompt) finish(body object) error {
	if body.has("cache_control") && len(p) > 0 {
		p[len(p)-1].breakpoint = true
	}
	n := 0
	for _, at := range p {
		if at.breakpoint {
			n++
		}
	}
	if n > maxBreakpoints {
		return fmt.Errorf("a maximum of %d blocks with cache_control may be provided. Found %d", maxBreakpoints, n)
	}
	return nil
}

// cache is Claude's prompt cache, without expiry. It is safe for concurrent use.
type cache struct {
	minimum int
	entries sync.Map // of cacheKey
}

type cacheKey struct{ model, digest string }

// read returns the input counts of r, as the cache stands now.
func (c *cache) read(r *Request) Usage {
	u := Usage{Input: r.prompt.whole().tokens}
	for i, at := range r.prompt {
		if !at.breakpoint || at.tokens < c.minimum {
			continue
		}
		for _, earlier := range slices.Backward(r.prompt[max(0, i-lookBack) : i+1]) {
			if _, ok := c.entries.Load(cacheKey{model: r.Model, digest: earlier.digest}); ok {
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
		if at.breakpoint && at.tokens >= c.minimum {
			c.entries.Store(cacheKey{model: r.Model, digest: at.digest}, true)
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
