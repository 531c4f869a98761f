//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// hostOf returns a server's address and port.
func hostOf(server *s.Server) string { return strings.Split(server.URL(), "/")[2] }

// withInnerMuster returns a run whose type "inner" has these keys. Only that one has a model, which is server.
func withInnerMuster(t *testing.T, server *s.Server, files fixture.Files, keys string, args ...string) *process {
	if !sandbox.Probe().Hosts {
		t.Skip("this system cannot confine a program to its hosts")
	}
	home := fixture.Dir(t, fixture.Files{".config/muster/config.yaml": fmt.Sprintf(`
permissions: {deny: [touch denied]}
agents:
  inner:
    description: Another muster.
    %s
    hosts: [%q]
    env: [MUSTER_MODEL=m, "OPENAI_BASE_URL=%s"]
`, keys, hostOf(server), server.URL())})
	p := command(t, server, nil, append([]string{"run", "--agent", "inner"}, args...)...)
	p.Dir = fixture.Repo(t, files)
	p.Env = fixture.Env(home, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	return p
}

func TestMusterIsItsOwnOutsideAgent(t *testing.T) {
	t.Parallel()
	outside := filepath.Join(t.TempDir(), "outside")
	var server *s.Server
	server = fixture.Server(t, func(r *s.Request) s.Reply {
		switch {
		case strings.HasPrefix(r.Task(), "DRAFT"):
			// The change is made only if a command may use the loopback, as tests do.
			draft := s.Bash("true >/dev/tcp/" + strings.Replace(hostOf(server), ":", "/", 1) + " && echo wrong >a.txt")
			refused := []s.Call{s.Bash("cat .env; touch " + outside), s.Bash("touch denied"), s.Bash("touch denied # \x1b[m")}
			return []s.Reply{s.Use(draft), s.Use(refused...), s.Say("Drafted.")}[r.Turn()]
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
	}, "command: [muster, acp]", "--output", "json", "Make it right").exits(0)

	result := p.object()
	if result["summary"] != "It is right now." || result["verify"] != "passed" || fixture.Read(p.Dir, "a.txt") != "right\n" {
		t.Errorf("a.txt holds %q after %s", fixture.Read(p.Dir, "a.txt"), &p.stdout)
	}
	if n := strings.Count(p.stderr.String(), "sent back"); n != 1 {
		t.Errorf("the change was sent back %d times:\n%s", n, &p.stderr)
	}
	fixture.Lacks(t, p.stderr.String(), "error: ```")
	// The inner one has left no state in the project, has not trusted its hook, and has kept the outer one's rules.
	if status := fixture.Git(t, p.Dir, "status", "--short", "--ignored"); status != " M a.txt" {
		t.Errorf("git status shows %q", status)
	}
	if _, err := os.Stat(outside); err == nil {
		t.Error("a command wrote outside the slot")
	}
	for _, r := range server.Requests() {
		fixture.Lacks(t, string(r.Body), "not-for-any-model")
	}
}

func TestAnInnerMustersEditsOutliveAnInterruption(t *testing.T) {
	t.Parallel()
	var stalled atomic.Bool
	edited := make(chan struct{})
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if r.Turn() == 0 {
			return s.Use(s.Write("b.txt", "kept\n"))
		}
		if !stalled.Swap(true) {
			close(edited)
			return s.Reply{Stall: true}
		}
		return s.Say("Added it.")
	})
	p := withInnerMuster(t, server, fixture.Files{"a.txt": "old\n"}, "command: [muster, acp, --agent, code]", "Add a file").start()
	fixture.Await(t, edited)
	if err := p.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	p.exits(130)
	resumed := sibling(p, server, "resume").exits(0)
	fixture.Contains(t, resumed.stdout.String(), "Added it.", "1 file changed")
	fixture.Lacks(t, resumed.stderr.String(), "could not load")
	fixture.Contains(t, fixture.Read(p.Dir, "b.txt"), "kept")
}

func TestAnInnerMusterThatDoesNotWriteAnswers(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if r.Turn() == 0 {
			return s.Use(s.Read("a.txt"), s.Bash("cat a.txt; touch b.txt"))
		}
		fixture.Contains(t, r.Results()[1], "old", "Read-only file system")
		return s.Say("It says old.")
	})
	p := withInnerMuster(t, server, fixture.Files{"a.txt": "old\n"}, "command: [muster, acp, --agent, explore]\n    writes: false", "--output", "json", "Look")
	if result := p.exits(0).object(); !strings.HasPrefix(fmt.Sprint(result["summary"]), "It says old.") || fixture.Read(p.Dir, "b.txt") != "<missing>" {
		t.Errorf("the result is %s", &p.stdout)
	}
}
