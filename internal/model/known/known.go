// Package known is a small table of the main hosted models: window, output limit and list price.
package known

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// model is one row. A zero is unknown, except that a zero cache price is the input price.
type model struct {
	id                             string
	window, maxOutput              int
	input, cached, written, output float64 // US dollars for a million tokens
}

// Lookup returns what the table says of the model that host calls id, without a Name.
// Sizes match on any host and under any prefix, such as a router's "openai/".
func Lookup(host, id string) workers.Facts {
	if facts, ok := lookupCloud(host, id); ok {
		return facts
	}
	var facts workers.Facts
	for vendor, models := range vendors {
		for _, m := range models {
			if !strings.EqualFold(path.Base(id), path.Base(m.id)) {
				continue
			}
			facts = workers.Facts{Window: m.window, MaxOutputTokens: m.maxOutput}
			if strings.EqualFold(host, vendor) && id == m.id {
				facts.Price = m.price()
				return facts
			}
		}
	}
	return facts
}

func (m model) price() *workers.Price {
	if m.input == 0 {
		return nil
	}
	return &workers.Price{
		Input:      m.input,
		Cached:     cmp.Or(m.cached, m.input),
		CacheWrite: cmp.Or(m.written, m.input),
		Output:     m.output,
	}
}

// Models returns the ids of the table's models at host.
func Models(host string) (ids []string) {
	for _, m := range vendors[strings.ToLower(host)] {
		ids = append(ids, m.id)
	}
	return ids
}

// LeastCached returns the fewest tokens that a model which caches on request will cache.
func LeastCached(id string) int {
	id = strings.ReplaceAll(id, ".", "-")
	for _, row := range leastCached {
		if strings.Contains(id, row.name) {
			return row.tokens
		}
	}
	return 1024 // the usual minimum
}

// FixedTemperature reports whether id is one of OpenAI's models that refuse a temperature while they reason.
func FixedTemperature(id string) bool {
	families := []string{"o1", "o3", "o4", "gpt-5", "gpt-6"}
	return slices.ContainsFunc(families, func(family string) bool { return strings.HasPrefix(id, family) })
}

// Host returns the host of the vendor whose model has exactly this id, or "".
func Host(id string) string {
	for host, models := range vendors {
		if slices.ContainsFunc(models, func(m model) bool { return m.id == id }) {
			return host
		}
	}
	return ""
}

var openaiName = text.Regexp(`^(?:ft:)?(?:gpt-|o\d|chat-|chatgpt-|codex-|computer-use-)[^/]*$`)

// MayServe reports whether host could have a model with this id. Only a vendor's own host is ever known not to.
func MayServe(host, id string) bool {
	host = strings.ToLower(host)
	if host == "api.openai.com" {
		return openaiName().MatchString(id)
	}
	hasPublisher := func(id string) bool { return strings.Contains(id, "/") }
	ids := Models(host)
	if len(ids) == 0 || slices.ContainsFunc(ids, hasPublisher) {
		return true
	}
	return !hasPublisher(strings.TrimPrefix(id, "models/")) // as Gemini lists its own
}

var gptName = regexp.MustCompile(`(?:^|[/:])gpt-(\d+)(?:\.(\d+))?`)

// GPTVersion returns 506 for gpt-5.6-sol, 400 for gpt-4o, and 0 for a name without such a number.
func GPTVersion(id string) int {
	match := gptName.FindStringSubmatch(strings.Replace(id, "gpt-35", "gpt-3.5", 1)) // Azure's spelling
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2]) // 0 if there is none
	return major*100 + minor
}
