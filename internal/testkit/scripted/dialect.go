package scripted

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// dialect is what one provider demands and how it answers. Lists are separated by spaces.
type dialect struct {
	name string
	// base is the path of its base URL, and protocols are those that it serves.
	base, protocols string
	// keyHeaders may each carry the key. With none, no key is needed.
	keyHeaders string

	// fields and messageFields are what a chat request and its messages may have beyond the common ones.
	fields, messageFields string
	// needsReasoning says which assistant messages must bring reasoning_content back.
	needsReasoning func(Message) bool
	// bannedKeywords may not appear in a tool's schema.
	bannedKeywords string
	// callID is the pattern of the ids that it accepts, and newID makes those that it gives.
	callID string
	newID  func(turn, i int, name string) string
	// signsCalls demands a thought signature on the first call of each assistant message.
	signsCalls bool
	// noUserAfterTool refuses a user message straight after a tool result.
	noUserAfterTool bool
	// fixedTemperature refuses a temperature.
	fixedTemperature bool
	// ignoresModelfile demands a temperature and a top_p, since it would use 1 for each.
	ignoresModelfile bool
	// defaultCap is where a reply is cut if the request has no cap, and cachesByKey demands a prompt_cache_key for any cache hit.
	defaultCap  int
	cachesByKey bool
	// openAIModels brings the limits of OpenAI's reasoning models.
	openAIModels bool
	// claudeModels begins the names of the chat models that have Claude's cache and thinking rules.
	claudeModels string

	// reasoning is the chat field that streams reasoning; "content" is an array of parts, and "none" hides it.
	reasoning string
	// cached is the chat usage fields for the cache, with $READ and $WRITTEN.
	cached string
	// wholeCalls sends each call in one chunk with no index, and ends with "stop".
	wholeCalls bool
	// freshIDs gives each fragment of a call an id of its own.
	freshIDs bool
	// brokenFinish is the finish reason of a reply whose call it cannot read.
	brokenFinish string
	// usageUnasked sends usage always, and refuses stream_options.
	usageUnasked bool
	// usageInChoice puts usage in the last choice, not in a chunk of its own.
	usageInChoice bool
	// preamble comes before the first chat chunk.
	preamble string
	// failure is the chat event for a mid-stream error, with $MESSAGE.
	failure string
	// errorEvent makes a Responses stream fail with "error", not "response.failed".
	errorEvent bool

	// envelope is an error's body, with $MESSAGE, $CODE and $STATUS.
	envelope string
	// The text of unknown has $FIELD, and that of overflow may have $TOKENS and $WINDOW.
	unknown, overflow, rateLimit, noReasoning, noContent refusal
	// These are its forms of [Config.Key] and of the [Reply] fields. brokenCall has $WRITTEN. Without noCapacity it has no flex tier.
	wrongKey, throttle, noCapacity, brokenCall refusal
}

// refusal is an error in a provider's words. A zero status is 400.
type refusal struct {
	status     int
	code, text string
	// body, if set, stands in for the dialect's envelope.
	body string
}

func (r refusal) Error() string { return r.text }

// with fills in placeholders, given as names and values in turn.
func (r refusal) with(pairs ...string) refusal {
	fill := strings.NewReplacer(pairs...)
	r.text = fill.Replace(r.text)
	r.body = fill.Replace(r.body)
	return r
}

func (r refusal) reply(envelope string) Reply {
	status := cmp.Or(r.status, http.StatusBadRequest)
	fill := strings.NewReplacer(
		"$MESSAGE", string(quote(r.text)),
		"$CODE", cmp.Or(r.code, "invalid_request_error"),
		"$STATUS", strconv.Itoa(status),
	)
	return Reply{Status: status, Body: fill.Replace(cmp.Or(r.body, envelope))}
}

// dialectOf returns the named provider's dialect, with the common values where it has none of its own.
func dialectOf(name string) *dialect {
	d, ok := dialects[name]
	if !ok {
		panic(fmt.Sprintf("scripted: no provider is named %q", name))
	}
	d.name = name
	d.base = cmp.Or(d.base, "/v1")
	d.protocols = cmp.Or(d.protocols, Chat)
	d.reasoning = cmp.Or(d.reasoning, "reasoning_content")
	d.cached = cmp.Or(d.cached, `"prompt_tokens_details":{"cached_tokens":$READ}`)
	d.envelope = cmp.Or(d.envelope, `{"error":{"message":$MESSAGE,"type":"$CODE"}}`)
	d.failure = cmp.Or(d.failure, `data: {"error":{"message":$MESSAGE,"type":"server_error"}}`)
	d.unknown = cmp.Or(d.unknown, refusal{text: "$FIELD: unknown field"})
	d.overflow = cmp.Or(d.overflow, refusal{text: maximumContext})
	d.rateLimit = cmp.Or(d.rateLimit, refusal{code: "rate_limit_error", text: "Too Many Requests"})
	d.noContent = cmp.Or(d.noContent, refusal{text: "tool message has no content"})
	return &d
}

func (d *dialect) checkKey(header http.Header) error {
	if d.keyHeaders == "" {
		return nil
	}
	for name := range strings.FieldsSeq(d.keyHeaders) {
		key, isBearer := strings.CutPrefix(header.Get(name), "Bearer ")
		wantsBearer := name == "Authorization"
		if key != "" && isBearer == wantsBearer {
			return nil
		}
	}
	return refusal{status: http.StatusUnauthorized, code: "authentication_error", text: "no API key in the header " + d.keyHeaders}
}

// isClaude reports whether a chat model has Claude's cache and thinking rules.
func (d *dialect) isClaude(model string) bool {
	return d.claudeModels != "" && strings.HasPrefix(model, d.claudeModels)
}

// has reports whether word is in a list that is separated by spaces.
func has(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

// startsWithAny reports whether s begins with a word of the list.
func startsWithAny(s, list string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
