package provider

import (
	"cmp"
	"slices"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// tune applies what the configuration says about a model to a request.
func tune(req workers.Request, settings configs.Model) workers.Request {
	req.MaxOutputTokens = cmp.Or(req.MaxOutputTokens, settings.MaxOutputTokens)
	if settings.ForceFirstCall && req.ToolChoice == workers.ChoiceAuto && len(req.Tools) > 0 &&
		!slices.ContainsFunc(req.Messages, func(m workers.Message) bool { return m.Role == workers.RoleAssistant }) {
		req.ToolChoice = workers.ChoiceRequired
	}
	return req
}
