package provider

import (
	"regexp"
	"strconv"
	"strings"
)

// maxSmallModel is in billions of parameters. Up to about this size, models seldom finish a task through free tool calls.
const maxSmallModel = 9

// parameterCount matches a size as model names give it: 3B, 1.7b, 135M, 8x7B or E4B.
var parameterCount = regexp.MustCompile(`(?i)(?:^|[^a-z0-9.])e?(?:(\d+)x)?(\d+(?:\.\d+)?)([bm])(?:$|[^a-z0-9])`)

// SmallAndLocal reports whether the named model runs on the user's own hardware, and its name says that it is small.
func (p *Pool) SmallAndLocal(name string) bool {
	if p.Supplied[name] != nil {
		return false
	}
	if p.isLocal(name) {
		return name == "local" || isSmall(name)
	}
	r, err := p.route(name)
	return err == nil && (r.Free || r.endpoint.Nearby()) && isSmall(name)
}

// isSmall goes by the first size in the last part of a name. A later one counts active parameters, or a window.
func isSmall(name string) bool {
	lastPart := name[strings.LastIndexAny(name, `/\`)+1:]
	match := parameterCount.FindStringSubmatch(lastPart)
	if match == nil {
		return false
	}
	billions, _ := strconv.ParseFloat(match[2], 64)
	if experts, err := strconv.Atoi(match[1]); err == nil {
		billions *= float64(experts)
	}
	if strings.EqualFold(match[3], "m") {
		billions /= 1000
	}
	return billions <= maxSmallModel
}
