package acpclient

import (
	"context"
	"fmt"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/text"
)

// configure chooses the model and then the effort, whose choices may depend on it.
func (c *connection) configure(ctx context.Context, options []acp.SessionConfigOption) error {
	if c.config.Model != "" {
		option := findOption(options, "model")
		value, offered := findValue(option, c.config.Model)
		if len(offered) == 0 {
			return fmt.Errorf("offers no choice of model, so it cannot be given %q. Remove the type's model, and choose it in the program's own settings", c.config.Model)
		}
		if value == "" {
			return fmt.Errorf("does not offer the model %q. Set the type's model to one of these: %s", c.config.Model, listValues(c.config.Model, offered))
		}
		var err error
		options, err = c.choose(ctx, option, value)
		if err != nil {
			return err
		}
	}
	if c.config.Effort == "" {
		return nil
	}
	option := findOption(options, "thought_level")
	value, offered := findValue(option, c.config.Effort)
	if value == "" {
		notice := fmt.Sprintf("%s does not offer the effort %q, so it uses its own default.", c.config.Name, c.config.Effort)
		if len(offered) > 0 {
			notice += " It offers " + listValues(c.config.Effort, offered) + "."
		}
		c.config.Notify(notice)
		return nil
	}
	_, err := c.choose(ctx, option, value)
	return err
}

// choose returns the options as they are afterwards.
func (c *connection) choose(ctx context.Context, option *acp.SessionConfigOptionSelect, value string) ([]acp.SessionConfigOption, error) {
	request := acp.SetSessionConfigOptionValueId{SessionId: c.session, ConfigId: option.Id, Value: acp.SessionConfigValueId(value)}
	var answer acp.SetSessionConfigOptionResponse
	err := c.call(ctx, acp.AgentMethodSessionSetConfigOption, acp.SetSessionConfigOptionRequest{ValueId: &request}, &answer)
	return answer.ConfigOptions, err
}

// findOption returns the option of a category, or nil. Categories are optional, so an id of that name counts too.
func findOption(options []acp.SessionConfigOption, category string) *acp.SessionConfigOptionSelect {
	var found *acp.SessionConfigOptionSelect
	for _, option := range options {
		switch one := option.Select; {
		case one == nil:
		case string(one.Id) == category:
			return one
		case found == nil && one.Category != nil && string(*one.Category) == category:
			found = one
		}
	}
	return found
}

// findValue returns the value that wanted is, or else the only one that has it as its name, or "". It also returns all the values.
func findValue(option *acp.SessionConfigOptionSelect, wanted string) (value string, offered []string) {
	if option == nil {
		return "", nil
	}
	var choices []acp.SessionConfigSelectOption
	if option.Options.Ungrouped != nil {
		choices = *option.Options.Ungrouped
	}
	if option.Options.Grouped != nil {
		for _, group := range *option.Options.Grouped {
			choices = append(choices, group.Options...)
		}
	}
	var named []string
	for _, choice := range choices {
		offered = append(offered, string(choice.Value))
		if strings.EqualFold(choice.Name, wanted) {
			named = append(named, string(choice.Value))
		}
	}
	if slices.Contains(offered, wanted) {
		return wanted, offered
	}
	if len(named) == 1 {
		return named[0], offered
	}
	return "", offered
}

// listValues puts the likeliest value first, since an agent may offer more than a message can hold.
func listValues(wanted string, offered []string) string {
	likeliest := slices.Index(offered, text.Closest(wanted, offered))
	if likeliest > 0 {
		offered = slices.Concat(offered[likeliest:likeliest+1], offered[:likeliest], offered[likeliest+1:])
	}
	return text.Clip(text.Printable(strings.Join(offered, ", ")), excerptBytes)
}
