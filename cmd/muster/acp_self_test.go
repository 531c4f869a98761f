//go:build linux

package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// withInnerMuster returns a run whose type "inner" is muster acp with flags. Only that one has a model, which is server.
func withInnerMuster(t *testing.T, server *s.Server, files fixture.Files, flags string, args ...string) *process {
	if !sandbox.Probe().Hosts {
		t.Skip("this system cannot confine a program to its hosts")
	}
	address, err := url.Parse(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	home := fixture.Dir(t, fixture.Files{".config/muster/config.yaml": fmt.Sprintf(`
agents:
  inner:
    description: Another muster.
    command: [muster, acp%s]
    hosts: [%q]
    env: [MUSTER_MODEL=m, "OPENAI_BASE_URL=%s"]
`, flags, address.Host, address)})
	p := command(t, server, nil, append([]string{"run", "--agent", "inner"}, args...)...)
	p.Dir = fixture.Repo(t, files)
	p.Env = fixture.Env(home, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	return p
}

func TestMusterIsItsOwnOutsideAgent(t *testing.T) {
	t.Parallel()
	outside := filepath.Join(t.TempDir(), "outside")
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		switch {
		case strings.HasPrefix(r.Task(), "DRAFT"):
			return []s.Reply{s.Use(s.Bash("echo wrong >a.txt; cat .env; touch " + outside)), s.Say("Drafted.")}[r.Turn()]
		case strings.HasPrefix(r.Task(), "REPAIR"):
			return []s.Reply{s.Use(s.Read("a.txt")), s.Use(s.Edit("a.txt", "wrong", "right")), s.Say("Repaired.")}[r.Turn()]
		case r.Turn() == 2: // the same conversation hears why
			fixture.Contains(t, r.Last().Text, "it says wrong")
		}
		return []s.Reply{s.Use(s.Task("code", "DRAFT")), s.Say("A first try."), s.Use(s.Task("code", "REPAIR")), s.Say("It is right now.")}[r.Turn()]
	})
	p := withInnerMuster(t, server, fixture.Files{
		"a.txt":       "old\n",
		".env":        "KEY=not-for-any-model\n",
		"check.sh":    "echo it says $(cat a.txt); ! grep -q wrong a.txt\n",
		"muster.yaml": "verify: {command: sh check.sh}\nhooks: {after_run: [touch trusted]}\n",
	}, "", "--output", "json", "Make it right").exits(0)

	result := p.object()
	if result["summary"] != "It is right now." || result["verify"] != "passed" || fixture.Read(p.Dir, "a.txt") != "right\n" {
		t.Errorf("a.txt holds %q after %s", fixture.Read(p.Dir, "a.txt"), &p.stdout)
	}
	if n := strings.Count(p.stderr.String(), "sent back"); n != 1 {
		t.Errorf("the change was sent back %d times:\n%s", n, &p.stderr)
	}
	// The inner one has left no state in the project, and has not been told to trust it.
	if status := fixture.Git(t, p.Dir, "status", "--short", "--ignored"); status != " M a.txt" {
		t.Errorf("git status shows %q", status)
	}
	if _, err := os.Stat(outside); err == nil {
		t.Error("a command wrote outside the slot")
	}
	for _, r := range server.Requests() {
		fixture.Lacks(t, string(r.Body), "not-for-any-model")
	}
	t.Log(&p.stderr, &p.stdout)
}
