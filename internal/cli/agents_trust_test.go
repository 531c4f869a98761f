//go:build unix

package cli

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAgentsCheckNamesWhatLacksTrust(t *testing.T) {
	t.Parallel()
	dir := fixture.Dir(t, fixture.Files{"muster.yaml": "agents: {other: {description: Works., command: [sh]}}"})
	env := fixture.Env(t.TempDir())
	muster := func(args ...string) string {
		var out strings.Builder
		Main(t.Context(), Process{Args: append([]string{"-C", dir}, args...), Env: env, Stdin: strings.NewReader(""), Stdout: &out, Stderr: &out})
		return out.String()
	}
	fixture.Contains(t, muster("agents", "check"), "agents.other", "muster trust", "1 warning")
	muster("trust")
	fixture.Lacks(t, muster("agents", "check"), "muster trust")
}
