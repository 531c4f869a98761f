// Package known is a small table of the main hosted models: window, output limit and list price.
package known

import (
	"cmp"
	"path"
	"strings"

	"github.com/muster/muster/workers"
)

// vendor is the models that one host serves. Prices hold only there.
type vendor struct {
	host   string
	models []model
}

// model is one row. A zero is unknown, except that a zero cache price is the input price.
type model struct {
	id                             string
	window, maxOutput              int
	input, cached, written, output float64 // US dollars for a million tokens
}

// Lookup returns what the table says of the model that host calls id, without a Name.
// Sizes match on any host and under any prefix, such as a router's "openai/".
func Lookup(host, id string) workers.Facts {
	var facts workers.Facts
	for _, v := range vendors {
		for _, m := range v.models {
			if !strings.EqualFold(path.Base(id), path.Base(m.id)) {
				continue
			}
			facts = workers.Facts{Window: m.window, MaxOutputTokens: m.maxOutput}
			if strings.EqualFold(host, v.host) && id == m.id {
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
	return &workers.Price{Input: m.input, Cached: cmp.Or(m.cached, m.input), CacheWrite: cmp.Or(m.written, m.input), Output: m.output}
}
