package configs

import (
	"fmt"

	"github.com/muster/muster/internal/shell/egress"
)

// addHosts checks the entries of sandbox.hosts that a file has just set, and adds the earlier ones.
func (c *Config) addHosts(earlier []string) error {
	for i, entry := range c.Sandbox.Hosts {
		if err := egress.Check(entry); err != nil {
			return fmt.Errorf("%s: sandbox.hosts: %w", c.Origins[fmt.Sprintf("sandbox.hosts.%d", i)], err)
		}
	}
	c.Sandbox.Hosts = union(c.Sandbox.Hosts, earlier)
	return nil
}
