package provider

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/workers"
)

// tune applies what is known about a model to a request.
func (m *member) tune(req workers.Request) workers.Request {
	settings := m.settings
	if known.FixedTemperature(m.route.endpoint.Model) && req.Effort != "none" {
		req.Temperature = nil
	}
	req.MaxOutputTokens = cmp.Or(req.MaxOutputTokens, settings.MaxOutputTokens)
	if settings.ForceFirstCall && req.ToolChoice == workers.ChoiceAuto && len(req.Tools) > 0 &&
		!slices.ContainsFunc(req.Messages, func(m workers.Message) bool { return m.Role == workers.RoleAssistant }) {
		req.ToolChoice = workers.ChoiceRequired
	}
	return req
}
