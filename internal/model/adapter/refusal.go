package adapter

import (
	"strconv"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// Refusal is a failure that the same request would meet again, but a changed one may not. Its fields say what to change.
type Refusal struct {
	*workers.ModelError
	// Discarded, if set, is why the model's reply cannot be used, in words that may be shown to the model.
	Discarded string
	// Broken is what there is of a reply whose call the server could not read.
	Broken workers.Response
	// MaxCap, if set, is the largest output cap that the server would take now.
	MaxCap int
	// MinuteLimit, if set, is the account's tokens a minute. Requested, the prompt and the cap together, is above it.
	MinuteLimit, Requested int

	// misordered says that the model's chat template wants roles to alternate, or call IDs of nine characters.
	misordered bool
}

// Unwrap returns the failure as it stands if nothing is changed.
func (r *Refusal) Unwrap() error { return r.ModelError }

var (
	maxCapInText      = text.Regexp(`(?:can only afford|max_(?:completion_)?tokens\W* must be less than or equal to)\W*(\d+)`)
	minuteLimitInText = text.Regexp(`request too large.*tokens per min.*limit (\d+), requested (\d+)`)
)

// refusal returns fault with what s says about changing the request, or nil if it says nothing.
func (s serverError) refusal(fault *workers.ModelError) *Refusal {
	if s.misordered() {
		return &Refusal{ModelError: fault, misordered: true}
	}
	if match := maxCapInText().FindStringSubmatch(s.words); match != nil {
		return &Refusal{ModelError: fault, MaxCap: count(match[1])}
	}
	if match := minuteLimitInText().FindStringSubmatch(s.words); match != nil {
		return &Refusal{ModelError: fault, MinuteLimit: count(match[1]), Requested: count(match[2])}
	}
	return nil
}

// count reads a server's digits as a number of tokens.
func count(digits string) int {
	n, _ := strconv.Atoi(digits) // too many digits give the largest int
	return min(n, maxCount)
}

func (s serverError) misordered() bool {
	return s.says("roles must alternate", "unexpected role 'user' after role 'tool'", "alphanumeric strings with length 9")
}

// brokenCall reports whether the server could not read a call that its model wrote: Groq, Ollama or llama-server.
func (s serverError) brokenCall() bool {
	return s.says("code=tool_use_failed;", "code=output_parse_failed;", "error parsing tool call",
		"failed to parse tool call arguments", "failed to parse input at pos")
}

// brokenCall is the failure of a reply whose call the server could not read. why is in the server's words.
func (e *endpoint) brokenCall(why string, reply workers.Response) *Refusal {
	fault := failure(workers.KindRefused, "%s wrote a tool call that %s could not use; split the task, or choose another model", e.Model, e.base)
	fault.Message += serverSaid(e.quote(why))
	fault.Billed = true
	return &Refusal{ModelError: fault, Discarded: "its tool call was not valid (" + e.quote(why) + ")", Broken: reply}
}

// endedEarly is the failure of a reply that the server stopped before the model did.
func (e *endpoint) endedEarly(reason string) *Refusal {
	reason = e.quote(reason)
	fault := failure(workers.KindRefused, "%s ended its reply early (%s); try another model", e.base, reason)
	return &Refusal{ModelError: fault, Discarded: "the server ended it early (" + reason + ")"}
}
