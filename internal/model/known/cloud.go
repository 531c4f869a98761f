package known

import (
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	anthropicHost = "api.anthropic.com"
	// regionalFactor is what both clouds charge to keep requests in one place, against Anthropic's price.
	regionalFactor = 1.1
)

var (
	// bedrockID captures the area and the model of an id such as us.anthropic.claude-haiku-4-5-20251001-v1:0, or of its ARN.
	bedrockID   = text.Regexp(`(?:^|/)(?:([a-z-]+)\.)?anthropic\.(claude-.+?)(?:-v\d+(?::\d+)?)?$`)
	bedrockHost = text.Regexp(`^bedrock-runtime\.[a-z]+-[a-z]+-\d+\.amazonaws\.com$`) // not GovCloud, which has its own prices
	vertexHost  = text.Regexp(`^([a-z0-9-]+-aiplatform|aiplatform(\.[a-z]+\.rep)?)\.googleapis\.com$`)
	datedID     = text.Regexp(`-(\d{8})$`)
)

// lookupCloud is [Lookup] for Claude on Bedrock or Vertex. It reports whether host or id is one of theirs.
func lookupCloud(host, id string) (workers.Facts, bool) {
	var priced, global bool
	switch match := bedrockID().FindStringSubmatch(id); {
	case match != nil:
		id = match[2]
		priced = bedrockHost().MatchString(host)
		global = match[1] == "global"
	case strings.HasPrefix(id, "claude-") && (strings.Contains(id, "@") || vertexHost().MatchString(host)):
		id = strings.Replace(strings.TrimSuffix(id, "@default"), "@", "-", 1)
		priced = vertexHost().MatchString(host)
		global = host == "aiplatform.googleapis.com"
	default:
		return workers.Facts{}, false
	}
	if !slices.Contains(Models(anthropicHost), id) {
		return workers.Facts{}, true
	}
	facts := Lookup(anthropicHost, id)
	switch {
	case !priced:
		facts.Price = nil
	case facts.Price != nil && !global:
		for _, price := range []*float64{&facts.Price.Input, &facts.Price.Cached, &facts.Price.CacheWrite, &facts.Price.Output} {
			*price = math.Round(*price*regionalFactor*1e6) / 1e6 // or 3.3 would show as 3.3000000000000003
		}
	}
	return facts, true
}

// BedrockModels returns the ids of the table's Claude models on Bedrock, in their global form.
func BedrockModels() (ids []string) {
	for _, id := range fixedClaudeIDs() {
		switch {
		case datedID().MatchString(id):
			id += "-v1:0"
		case id == "claude-opus-4-6":
			id += "-v1"
		}
		ids = append(ids, "global.anthropic."+id)
	}
	return ids
}

// VertexModels returns the ids of the table's Claude models on Vertex.
func VertexModels() (ids []string) {
	for _, id := range fixedClaudeIDs() {
		ids = append(ids, datedID().ReplaceAllString(id, "@$1"))
	}
	return ids
}

// fixedClaudeIDs leaves out the aliases of dated models, which only Anthropic is sure to know.
func fixedClaudeIDs() []string {
	all := Models(anthropicHost)
	return slices.DeleteFunc(slices.Clone(all), func(alias string) bool {
		return slices.ContainsFunc(all, func(id string) bool { return id != alias && datedID().ReplaceAllString(id, "") == alias })
	})
}
