package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/workers"
)

const (
	// describeTime is short because a worker waits, and can do without the answer.
	describeTime = 3 * time.Second
	// minWindow rules out a number that cannot be a window.
	minWindow = 256
)

// windowInText matches the overflow messages that name the window, in lower case.
var windowInText = regexp.MustCompile(strings.ReplaceAll(strings.Join([]string{
	`n_ctx\\?"?: ?N`,
	`context (?:length|size|window)(?: is| of)?(?: only)? \(?N`,
	`N maximum\b`,
	`maximum (?:number of tokens allowed|allowed input length|prompt length)(?: is| of)? \(?N`,
	`(?:model token limit:?|configured limit of) N`,
	`input length should be \[1, ?N`,
	`exceed context limit: \d+ \+ \d+ > N`, // older Claude models count max_tokens against the window
}, "|"), "N", `(\d+(?:,\d{3})*)`))

// windowIn returns the window that the body of an overflow error names, or 0.
func windowIn(body []byte) int {
	for _, match := range windowInText.FindAllStringSubmatch(strings.ToLower(string(body)), -1) {
		number := cmp.Or(match[1:]...) // from the one pattern that matched
		n, err := strconv.Atoi(strings.ReplaceAll(number, ",", ""))
		if err == nil && n >= minWindow {
			return n
		}
	}
	return 0
}

// listing is an entry of GET /models, with each server's name for the window.
type listing struct {
	ID               string
	MaxModelLen      int `json:"max_model_len"`
	ContextLength    int `json:"context_length"`
	ContextWindow    int `json:"context_window"`
	MaxContextLength int `json:"max_context_length"`
	MaxInputTokens   int `json:"max_input_tokens"`
	MaxOutput        int `json:"max_completion_tokens"`
	TopProvider      struct {
		MaxOutput int `json:"max_completion_tokens"`
	} `json:"top_provider"`
	// Pricing is OpenRouter's, in dollars a token.
	Pricing struct {
		Prompt, Completion json.Number
		Read               json.Number `json:"input_cache_read"`
		Write              json.Number `json:"input_cache_write"`
	}
}

// price returns nil unless every rate is known.
func (m listing) price() *workers.Price {
	known := true
	perMillion := func(perToken json.Number) float64 {
		rate, err := perToken.Float64()
		if err != nil || rate < 0 || rate > 1 { // a router's own price varies, and no token costs a dollar
			known = false
		}
		return math.Round(rate*1e12) / 1e6
	}
	p := m.Pricing
	price := &workers.Price{
		Input:      perMillion(p.Prompt),
		Cached:     perMillion(cmp.Or(p.Read, p.Prompt)),
		CacheWrite: perMillion(cmp.Or(p.Write, p.Prompt)),
		Output:     perMillion(p.Completion),
	}
	if !known {
		return nil
	}
	price.CacheWrite = max(price.CacheWrite, price.Input)
	return price
}

// Describe asks the server for the model's window and output limit. What it does not say, for any reason, is zero.
func (e *endpoint) Describe(ctx context.Context) workers.Facts {
	var facts workers.Facts
	if e.invalid != nil || e.url.Hostname() == openaiHost { // its list has no sizes
		return facts
	}
	ctx, cancel := context.WithTimeout(ctx, describeTime)
	defer cancel()
	var list struct{ Data []listing }
	_ = e.get(ctx, e.base+"/models", &list) // what is missing stays zero
	for _, m := range list.Data {
		if m.ID == e.Model || len(list.Data) == 1 { // a server of one model may answer to any name
			facts.Window = cmp.Or(m.MaxModelLen, m.ContextLength, m.ContextWindow, m.MaxContextLength, m.MaxInputTokens)
			facts.MaxOutputTokens = max(0, cmp.Or(m.MaxOutput, m.TopProvider.MaxOutput))
			facts.Price = m.price()
		}
	}
	if facts.Window < minWindow {
		facts.Window = 0
	}
	return facts
}
