package campaign

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/text"
)

// ConfineTokens keeps a token, which is good on one server, from the other hosts of a list, such as a misspelt one.
// Where several would get it, only those do that a variable or a forge_url names. It marks the others among chosen.
// The whole file counts, so that to choose a stray repository does not give it the token.
func (f *File) ConfineTokens(ctx context.Context, chosen []Repository, env configs.Env) {
	hosts := map[string][]string{}
	for _, r := range slices.Concat(f.Repositories, chosen) {
		use := r.tokenUse(ctx, env)
		if !slices.Contains(hosts[use.Variable], use.Host) {
			hosts[use.Variable] = append(hosts[use.Variable], use.Host)
		}
	}
	for i, r := range chosen {
		use := r.tokenUse(ctx, env)
		if use.Unset != "" && len(hosts[use.Variable]) > 1 {
			chosen[i].withheld = fmt.Errorf("%s is not sent to %s, since the campaign has the servers %s; set %s to the one that the token is for",
				use.Variable, use.Host, text.List(hosts[use.Variable]), use.Unset)
		}
	}
}

func (r Repository) tokenUse(ctx context.Context, env configs.Env) forge.TokenUse {
	address, err := r.address(ctx, env)
	if err != nil { // its own turn reports that
		return forge.TokenUse{}
	}
	return forge.TokenFor(r.forgeConfig(address, env))
}
