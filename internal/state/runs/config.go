package runs

import (
	"cmp"
	"errors"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/text/secret"
)

// SettingsOf returns the part of a run's settings that comes from its configuration.
func SettingsOf(c *configs.Config) Settings {
	s := Settings{
		ConfigFile: c.File, Model: c.Model, BaseURL: c.BaseURL, Parallel: c.Limits.Parallel, Tokens: c.Limits.Tokens, Cost: c.Limits.Cost, Time: c.Limits.Time,
		Flags:     map[string]string{},
		Verify:    Verify{Command: c.Verify.Command, When: c.Verify.When, Timeout: c.Verify.Timeout, Always: c.Verify.Always},
		Workspace: Workspace(c.Workspace),
	}
	if len(secret.Usable(secret.InURL(c.BaseURL))) > 0 {
		s.BaseURL, s.SecretURL = "", true
	}
	for _, grant := range c.Grants {
		if grant.Trusted {
			s.Trusted = append(s.Trusted, grant.ID)
		}
	}
	for key, origin := range c.Origins {
		if isFlag(origin) {
			s.Flags[key] = origin
		}
	}
	return s
}

func isFlag(origin string) bool { return strings.HasPrefix(origin, "--") }

// Restore lays a run's settings over today's configuration.
func (s Settings) Restore(c *configs.Config) error {
	if c.Origins == nil {
		c.Origins = map[string]string{}
	}
	prefix, _, _ := strings.Cut(c.Model, "/")
	_, routed := c.Providers[prefix]
	if movesAway := isFlag(c.Origins["model"]) && c.Model != s.Model && (routed || prefix == "local"); c.BaseURL == "" && !movesAway {
		if c.BaseURL = s.BaseURL; s.SecretURL {
			return errors.New("the run's --base-url held a key, so it was not stored; pass it again")
		}
	}
	for key, set := range map[string]func(){
		"model":           func() { c.Model = s.Model },
		"limits.parallel": func() { c.Limits.Parallel = s.Parallel },
		"limits.tokens":   func() { c.Limits.Tokens = s.Tokens },
		"limits.cost":     func() { c.Limits.Cost = s.Cost },
		"limits.time":     func() { c.Limits.Time = s.Time },
	} {
		if s.Flags[key] != "" && !isFlag(c.Origins[key]) {
			set()
			c.Origins[key] = s.Flags[key]
		}
	}
	if !isFlag(c.Origins["verify.command"]) {
		c.Verify.Command, c.Verify.Always, c.Origins["verify.command"] = s.Verify.Command, s.Verify.Always, "the run"
	}
	c.Model, c.Verify.When, c.Verify.Timeout, c.Workspace = cmp.Or(c.Model, s.Model), s.Verify.When, s.Verify.Timeout, configs.Workspace(s.Workspace)
	return nil
}
