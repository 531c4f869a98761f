package provider

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/workers"
)

// tune applies what is known about a model to a request.
func (m *member) tune(req workers.Request) workers.Request {
	if known.FixedTemperature(m.route.endpoint.Model) && req.Effort != "none" {
		req.Temperature = nil
	}
	req.MaxOutputTokens = cmp.Or(req.MaxOutputTokens, m.settings.MaxOutputTokens)
	mayCall := req.ToolChoice == workers.ChoiceAuto && len(req.Tools) > 0
	if m.settings.ForceFirstCall && mayCall && !hasReply(req.Messages) {
		req.ToolChoice = workers.ChoiceRequired
	}
	return req
}

func hasReply(messages []workers.Message) bool {
	return slices.ContainsFunc(messages, func(m workers.Message) bool { return m.Role == workers.RoleAssistant })
}
