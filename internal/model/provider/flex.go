package provider

import (
	"fmt"
	"time"

	"github.com/muster/muster/configs"
)

const (
	// flexPatience is how long a flex request waits for capacity, which comes and goes over minutes.
	flexPatience = 15 * time.Minute
	// flexAttempts is enough to last that long.
	flexAttempts = 100
)

func (p *Pool) wantsFlex(name string) bool { return p.Config.Models[name].Tier == configs.TierFlex }

// checkTier returns an error if the named model is to use a flex tier that it does not have.
func (p *Pool) checkTier(name string) error {
	if !p.wantsFlex(name) {
		return nil
	}
	const refusal = "the model %s has no flex tier; remove models.%[1]s.tier"
	if p.Supplied[name] != nil || p.isLocal(name) {
		return fmt.Errorf(refusal, name)
	}
	r, err := p.route(name)
	switch {
	case err != nil:
		return err
	case r.API != "" && r.API != configs.APIChat && r.API != configs.APIResponses:
		return fmt.Errorf(refusal, name)
	case r.FlexPrice == 0:
		return fmt.Errorf(refusal+", or set its provider's flex_price if that does take service_tier", name)
	default:
		return nil
	}
}
