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
		ConfigFile: c.File,
		Model:      c.Model,
		BaseURL:    c.BaseURL,
		Parallel:   c.Limits.Parallel,
		Tokens:     c.Limits.Tokens,
		Cost:       c.Limits.Cost,
		Time:       c.Limits.Time,
		Flags:      map[string]string{},
		Verify:     Verify{Command: c.Verify.Command, When: c.Verify.When, Timeout: c.Verify.Timeout, Always: c.Verify.Always},
		Workspace:  Workspace{Mode: c.Workspace.Mode, Setup: c.Workspace.Setup, Copy: c.Workspace.Copy},
	}
	if len(secret.Usable(secret.InURL(c.BaseURL))) > 0 {
		s.BaseURL = ""
		s.SecretURL = true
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
	if c.BaseURL == "" && !s.switchesProvider(c) {
		c.BaseURL = s.BaseURL
		if s.SecretURL {
			return errors.New("the run's --base-url held a key, so it was not stored; pass it again")
		}
	}
	s.restoreFlags(c)
	if !isFlag(c.Origins["verify.command"]) {
		c.Verify.Command = s.Verify.Command
		c.Verify.Always = s.Verify.Always
		c.Origins["verify.command"] = "the run"
	}
	c.Model = cmp.Or(c.Model, s.Model)
	c.Verify.When = s.Verify.When
	c.Verify.Timeout = s.Verify.Timeout
	c.Workspace.Mode = s.Workspace.Mode
	c.Workspace.Setup = s.Workspace.Setup
	c.Workspace.Copy = s.Workspace.Copy
	return nil
}

// switchesProvider reports whether today's flags name another model, together with its provider.
// The run's base URL is not meant for such a model.
func (s Settings) switchesProvider(c *configs.Config) bool {
	provider, _, _ := strings.Cut(c.Model, "/")
	_, known := c.Providers[provider]
	otherModel := isFlag(c.Origins["model"]) && c.Model != s.Model
	return otherModel && (known || provider == "local")
}

// restoreFlags applies the flags that the run was given, except those that are given again today.
func (s Settings) restoreFlags(c *configs.Config) {
	setters := map[string]func(){
		"model":           func() { c.Model = s.Model },
		"limits.parallel": func() { c.Limits.Parallel = s.Parallel },
		"limits.tokens":   func() { c.Limits.Tokens = s.Tokens },
		"limits.cost":     func() { c.Limits.Cost = s.Cost },
		"limits.time":     func() { c.Limits.Time = s.Time },
	}
	for key, set := range setters {
		if s.Flags[key] != "" && !isFlag(c.Origins[key]) {
			set()
			c.Origins[key] = s.Flags[key]
		}
	}
}
