package scripted

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// efforts are the levels that models take, for those that do not take all. Without "none" a model cannot stop reasoning.
var efforts = map[string]string{
	"gpt-6.2-sol":           "low medium high xhigh max",
	"gemini-3.8-flash":      "low medium high",
	"deepseek-v4-pro":       "none high max",
	"deepseek-flash":        "none low high max",
	"glm-5.4":               "low high max",
	"kimi-k2.7-code":        "",
	"kimi-k3":               "low high max",
	"mistral-medium-latest": "none high",
	"openai/gpt-oss-120b":   "low medium high",
	"grok-4.7":              "low medium high xhigh",
}

// checkService checks the rules of a named provider that chat and Responses share.
func (d *dialect) checkService(r *Request, body object, effort string) error {
	levels, limited := efforts[r.Model]
	thinking := body.child("thinking").text("type")
	switch {
	case d.name == "":
	case limited && effort != "" && !has(levels, effort):
		return fmt.Errorf("%s does not support the reasoning effort %q", r.Model, effort)
	case limited && thinking == "disabled" && !has(levels, "none"):
		return fmt.Errorf("%s always thinks, and thinking cannot be disabled", r.Model)
	case r.Model == "kimi-k3" && thinking != "":
		return d.unknown.with("$FIELD", "thinking")
	case body.has("service_tier") && d.noCapacity.text == "":
		return d.unknown.with("$FIELD", "service_tier")
	case d.ignoresModelfile && (!body.has("temperature") || !body.has("top_p")):
		return errors.New("a temperature or top_p that is left out becomes 1, whatever the model's own is")
	}
	return nil
}

// checkKeyValue refuses any key but the configured one, if there is one.
func (s *Server) checkKeyValue(header http.Header) (refusal, bool) {
	key := strings.TrimPrefix(cmp.Or(header.Get(bearer), header.Get("api-key"), header.Get("x-api-key")), "Bearer ")
	why := cmp.Or(s.dialect.wrongKey, refusal{status: http.StatusUnauthorized, code: "authentication_error", text: "invalid key"})
	return why, s.config.Key == "" || key == s.config.Key
}

// admit returns the refusal of a well-formed request that this account or model cannot take. It is no violation.
func (s *Server) admit(r *Request) (why refusal, ok bool) {
	if why, ok := s.checkKeyValue(r.Header); !ok {
		return why, false
	}
	if s.config.Alternate && !alternates(r.Messages) {
		const text = "Jinja Exception: After the optional system message, conversation roles must alternate user and assistant roles except for tool calls and results."
		return refusal{status: http.StatusInternalServerError, code: "server_error", text: text}, false
	}
	if s.config.Affordable == 0 && s.config.MinuteLimit == 0 {
		return refusal{}, true
	}
	const modelLimit = 65536
	limit := cmp.Or(r.outputCap(), s.dialect.defaultCap, modelLimit)
	requested := len(r.Body)/bytesPerToken + limit
	switch {
	case s.config.Affordable > 0 && limit > s.config.Affordable:
		const text = "This request requires more credits, or fewer max_tokens. You requested up to %d tokens, but can only afford %d."
		return refusal{status: http.StatusPaymentRequired, text: fmt.Sprintf(text, limit, s.config.Affordable)}, false
	case s.config.MinuteLimit > 0 && requested > s.config.MinuteLimit:
		const text = "Request too large for model `%s` service tier `on_demand` on tokens per minute (TPM): Limit %d, Requested %d, please reduce your message size and try again."
		return refusal{status: http.StatusRequestEntityTooLarge, code: "rate_limit_exceeded", text: fmt.Sprintf(text, r.Model, s.config.MinuteLimit, requested)}, false
	}
	return refusal{}, true
}

// alternates applies the rule of Mistral's templates, which pass over calls and their results.
func alternates(messages []Message) bool {
	userIsDue := true
	for _, m := range messages {
		if m.Role == "system" || m.Role == "tool" || len(m.Calls) > 0 {
			continue
		}
		if (m.Role == "user") != userIsDue {
			return false
		}
		userIsDue = !userIsDue
	}
	return true
}

// outputCap returns the cap of a chat request, or 0.
func (r *Request) outputCap() int {
	return int(cmp.Or(gjson.GetBytes(r.Body, "max_tokens").Int(), gjson.GetBytes(r.Body, "max_completion_tokens").Int()))
}

// serve returns what this provider makes of the script's reply to r.
func (d *dialect) serve(r *Request, reply Reply) Reply {
	if d.cachesByKey && !gjson.GetBytes(r.Body, "prompt_cache_key").Exists() {
		usage := *reply.Usage
		usage.Cached = 0
		reply.Usage = &usage
	}
	if d.defaultCap > 0 && reply.Usage.Output > cmp.Or(r.outputCap(), d.defaultCap) {
		reply.Finish = "length"
	}
	var why refusal
	switch {
	case reply.Throttled:
		why = cmp.Or(d.throttle, d.rateLimit)
		why.status = cmp.Or(why.status, http.StatusTooManyRequests)
	case reply.NoCapacity:
		why = d.noCapacity
	case reply.BrokenCall != "" && d.brokenFinish != "":
		reply.Finish = d.brokenFinish
		return reply
	case reply.BrokenCall != "":
		why = d.brokenCall.with("$WRITTEN", string(quote(reply.BrokenCall)))
	default:
		return reply
	}
	worded := why.reply(d.envelope)
	reply.Status = worded.Status
	reply.Body = worded.Body
	return reply
}

// tierField returns the JSON member, with its comma, that names the tier on which a reply was served.
func (r Reply) tierField() string {
	if r.Tier == "" {
		return ""
	}
	return fmt.Sprintf(`"service_tier":%s,`, quote(r.Tier))
}

// showModelfile answers Ollama's /api/show.
func (s *Server) showModelfile(w http.ResponseWriter) {
	fmt.Fprintf(w, `{"parameters":%s}`, quote(s.config.Modelfile))
}
