package configs_test

import (
	"fmt"
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
)

// To YAML an unquoted ! is a tag, and without it the command would pass when it should fail.
func TestACommandNeverLosesItsLeadingBang(t *testing.T) {
	c := configs.Default()
	fixture.Contains(t, fmt.Sprint(c.Merge("f.yaml", "verify: ! grep TODO a.go")), "f.yaml:1", "put quotes around")
	if err := c.Merge("f.yaml", "verify: '! grep TODO a.go'"); err != nil || c.Verify.Command != "! grep TODO a.go" {
		t.Errorf("got %q, %v", c.Verify.Command, err)
	}
}
