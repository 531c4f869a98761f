package configs

import (
	"slices"
	"strings"
	"testing"
)

func TestHostsAddUpAndAreChecked(t *testing.T) {
	c := Default()
	for _, source := range []string{"sandbox: {hosts: [a.test]}", `sandbox: {hosts: ["*.b.test:443", a.test]}`, "limits: {parallel: 2}"} {
		if err := c.Merge("muster.yaml", source); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(c.Sandbox.Hosts, []string{"*.b.test:443", "a.test"}) {
		t.Error(c.Sandbox.Hosts)
	}
	err := c.Merge("muster.yaml", "sandbox:\n  hosts:\n    - https://a.test/")
	if err == nil || !strings.Contains(err.Error(), "muster.yaml:3: sandbox.hosts") {
		t.Error(err)
	}
}
