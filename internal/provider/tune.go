package provider

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// tune applies what the configuration says about a model to its requests.
func tune(model workers.Model, facts configs.Model) workers.Model {
	return workers.ModelFunc(func(ctx context.Context, req workers.Request) (workers.Response, error) {
		req.MaxOutputTokens = cmp.Or(req.MaxOutputTokens, facts.MaxOutputTokens)
		if facts.ForceFirstCall && req.ToolChoice == workers.ChoiceAuto && len(req.Tools) > 0 &&
			!slices.ContainsFunc(req.Messages, func(m workers.Message) bool { return m.Role == workers.RoleAssistant }) {
			req.ToolChoice = workers.ChoiceRequired
		}
		return model.Generate(ctx, req)
	})
}
