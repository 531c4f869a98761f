package campaign

import (
	"context"
	"fmt"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/batch/forge"
)

// ConfineTokens keeps a token, which is good on one server, from going to every host of a list, such as a misspelt one.
// Where several would get it, only the one with the most repositories does, and any that a forge_url names.
func ConfineTokens(ctx context.Context, repositories []Repository, env configs.Env) {
	type use struct{ variable, host string }
	uses := make([]use, len(repositories))
	counts := map[use]int{}
	for i, r := range repositories {
		address, err := r.address(ctx, env)
		if err != nil { // its own turn reports that
			continue
		}
		uses[i].variable, uses[i].host = forge.TokenFor(r.forgeConfig(address, env))
		counts[uses[i]]++
	}
	for i, own := range uses {
		if own.variable == "" || repositories[i].ForgeURL != "" {
			continue
		}
		for _, other := range uses {
			if other.variable == own.variable && other.host != own.host && counts[other] >= counts[own] {
				repositories[i].withheld = fmt.Errorf("%s is not sent to %s, since it may be for %s; correct the URL, or choose one server's repositories with --only",
					own.variable, own.host, other.host)
				break
			}
		}
	}
}
