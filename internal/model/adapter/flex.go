package adapter

import (
	"cmp"
	"net/http"

	"github.com/muster/muster/configs"
)

// statusNoCapacity is Groq's, for its flex tier.
const statusNoCapacity = 498

// lacksCapacity reports whether a flex request was turned away for now. That says nothing of the account's own rate.
func (e *endpoint) lacksCapacity(s serverError) bool {
	if !e.Flex {
		return false
	}
	return s.status == statusNoCapacity || s.status == http.StatusServiceUnavailable ||
		s.says("resource_unavailable", "resource unavailable", "capacity_exceeded", "no_capacity", "sufficient resources")
}

// surcharge returns the [workers.Response.Surcharge] of a reply that names this tier. A server may serve another than was asked for.
func (e *endpoint) surcharge(tier string) float64 {
	if !e.Flex || tier == "" || tier == configs.TierFlex {
		return 0
	}
	return 1 / cmp.Or(e.FlexPrice, 1)
}
