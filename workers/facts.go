package workers

import "context"

// Facts are what is known about one model. Zero values are unknown.
type Facts struct {
	// Name is the model's full name, as the configuration spells it.
	Name string
	// Window holds the prompt and the reply, and MaxOutputTokens bounds the reply.
	Window, MaxOutputTokens int
	Price                   *Price
}

// Price is in US dollars for a million tokens.
type Price struct{ Input, Cached, CacheWrite, Output float64 }

// longCacheWrite is the price of writing to the hour's cache, for which Anthropic charges twice the input price.
func (p Price) longCacheWrite() float64 { return max(2*p.Input, p.CacheWrite) }

// MostForInput returns the highest price that a prompt's tokens can have, given the [Request.LongCache].
func (p Price) MostForInput(longCache bool) float64 {
	if longCache && p.CacheWrite > p.Input {
		return p.longCacheWrite()
	}
	return max(p.Input, p.CacheWrite)
}

// Times returns p with every rate multiplied by factor.
func (p Price) Times(factor float64) Price {
	return Price{Input: p.Input * factor, Cached: p.Cached * factor, CacheWrite: p.CacheWrite * factor, Output: p.Output * factor}
}

// Cost returns the dollars for u.
func (p Price) Cost(u Usage) float64 {
	uncached := u.InputTokens - u.CachedTokens - u.CacheWriteTokens
	perMillion := float64(uncached)*p.Input +
		float64(u.CachedTokens)*p.Cached +
		float64(u.CacheWriteTokens-u.LongCacheWriteTokens)*p.CacheWrite +
		float64(u.LongCacheWriteTokens)*p.longCacheWrite() +
		float64(u.OutputTokens)*p.Output
	return perMillion / 1e6
}

// Meter wraps a model so that each request is reserved, priced and charged. It belongs
// beneath any retries and fallbacks, where it sees every attempt. Calling it is cheap.
type Meter func(Model, Facts) Model

// Windowed is a [Model] that knows its context window. A [Worker] then makes room before it runs out.
type Windowed interface {
	Model
	// Window returns the tokens that the next request may take, its reply included, or 0 if that is unknown.
	Window(ctx context.Context) int
}
