package runs

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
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
		Review:     c.Review.Agent,
		Flags:      map[string]string{},
		Verify:     Verify{Command: c.Verify.Command, When: c.Verify.When, Timeout: c.Verify.Timeout, Always: c.Verify.Always},
		Workspace:  Workspace{Mode: c.Workspace.Mode, Setup: c.Workspace.Setup, Copy: c.Workspace.Copy},
		Check:      checkDigest(c),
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
	s.RestoreCheck(c)
	if c.BaseURL == "" && !s.switchesProvider(c) {
		c.BaseURL = s.BaseURL
		if s.SecretURL {
			return errors.New("the run's --base-url held a key, so it was not stored; pass it again")
		}
	}
	s.restoreFlags(c)
	c.Model = cmp.Or(c.Model, s.Model)
	return nil
}

// RestoreCheck lays over today's configuration how the run's changes are kept and checked. That is only its
// mode and its --verify, since the other settings are the ones that a user corrects before going on.
func (s Settings) RestoreCheck(c *configs.Config) {
	if c.Origins == nil {
		c.Origins = map[string]string{}
	}
	c.Workspace.Mode = s.Workspace.Mode
	flag := s.Flags["verify.command"]
	// A run never loses its check because nothing names one today.
	if c.Verify.Command == "" && len(c.Verify.Rules) == 0 && c.Origins["verify.command"] == "" && s.Verify.Command != "" {
		flag = cmp.Or(flag, "the run")
	}
	if flag != "" && !isFlag(c.Origins["verify.command"]) {
		c.Verify.Command = s.Verify.Command
		c.Verify.Rules = nil
		c.Verify.Always = s.Verify.Always
		c.Origins["verify.command"] = flag
	}
}

// WithCheck returns s with the way in which c verifies.
func (s Settings) WithCheck(c *configs.Config) Settings {
	now := SettingsOf(c)
	now.Verify.Detected = s.Verify.Detected
	s.Verify = now.Verify
	s.Workspace = now.Workspace
	s.Check = now.Check
	maps.Copy(now.Flags, s.Flags)
	s.Flags = now.Flags
	return s
}

// checkDigest stands for the settings that a verdict depends on.
func checkDigest(c *configs.Config) string {
	verify := c.Verify
	verify.Parallel = 0 // it changes no verdict
	settings := []any{verify, c.Workspace, c.Sandbox.Env, c.Sandbox.Writable}
	if len(c.Sandbox.Hosts) > 0 { // without any, the digests of earlier releases still hold
		settings = append(settings, c.Sandbox.Hosts)
	}
	data, _ := json.Marshal(settings) // they are plain data
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// SameCheck reports whether c verifies as the run's settings did.
func (s Settings) SameCheck(c *configs.Config) bool {
	if s.Check == "" { // an earlier release kept no more than this
		return s.Verify.Command == c.Verify.Command && s.Workspace.Setup == c.Workspace.Setup && slices.Equal(s.Workspace.Copy, c.Workspace.Copy)
	}
	return s.Check == checkDigest(c)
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
		"review.agent":    func() { c.Review.Agent = s.Review },
		"limits.time":     func() { c.Limits.Time = s.Time },
	}
	for key, set := range setters {
		if s.Flags[key] != "" && !isFlag(c.Origins[key]) {
			set()
			c.Origins[key] = s.Flags[key]
		}
	}
}
