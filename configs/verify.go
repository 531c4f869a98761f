package configs

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// NoVerify is the command that turns verification off.
const NoVerify = "none"

// Verify is the check that changes must pass.
type Verify struct {
	Command       string        `yaml:"command,short" doc:"A shell command that exits 0 when the project is in order. The default is the project's own, and none turns it off."`
	Rules         []VerifyRule  `yaml:"rules" doc:"Commands by path. All that match a change run, and command covers the other paths."`
	Protect       []string      `yaml:"protect" doc:"Globs of the files that no change may touch."`
	Strict        *bool         `yaml:"strict" doc:"Refuse a pass that is blind to the change, or that comes from a weaker check. It is true if unset."`
	KnownFailures string        `yaml:"known_failures" enum:"allow|refuse" doc:"Whether a change may pass while tests fail that failed before it, and that the request is not about. It is allow if unset."`
	When          string        `yaml:"when" enum:"each|end" doc:"Run it on each change, or once all are made."`
	Parallel      int           `yaml:"parallel" json:",omitzero" min:"1" max:"64" doc:"How many verifications may run at once, each in a copy of its own. It is 1 if unset."`
	Timeout       time.Duration `yaml:"timeout" doc:"The longest that it may take."`
	Always        bool          `yaml:"always" doc:"Run it even if no writing worker ran. --verify sets this."`
	Network       bool          `yaml:"network" doc:"Let it use the network, this machine's own servers included."`
}

// VerifyRule is the check for some of the project's paths.
type VerifyRule struct {
	Paths   []string `yaml:"paths" doc:"Globs, relative to the project. One that matches a folder covers all in it."`
	Command string   `yaml:"command" doc:"The shell command for a change to those paths, or none."`
}

func (c *Config) checkVerify() error {
	globs := map[string][]string{"verify.protect": c.Verify.Protect}
	for _, rule := range c.Verify.Rules {
		if len(rule.Paths) == 0 || strings.TrimSpace(rule.Command) == "" {
			return fmt.Errorf(`%s: verify.rules: each rule needs paths and a command, as in {paths: ["web/**"], command: npm test}`, c.Origins["verify.rules"])
		}
		globs["verify.rules"] = slices.Concat(globs["verify.rules"], rule.Paths)
	}
	for key, list := range globs {
		for _, glob := range list {
			// A pattern that can never match would protect or check nothing, and nobody would know.
			if !doublestar.ValidatePattern(glob) || strings.HasPrefix(glob, "!") || strings.Contains(glob, `\`) {
				return fmt.Errorf("%s: %s: %q is not a glob; do not begin it with !, separate folders with /, and close each [ and { in it", c.Origins[key], key, glob)
			}
		}
	}
	return nil
}
