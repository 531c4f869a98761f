//go:build unix

package main

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestSkippedRowsAreInEveryResult(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{}.Play)
	files := oldFiles("a")
	files["list.csv"] = "file,lines\na,1\nTotal,1\n"
	for _, flags := range [][]string{{"--summary", "summary.md"}, {"--dry-run"}, {"--grep", "nowhere"}} {
		args := []string{"batch", "--exec", codemod, "--verify", "true", "--items", "list.csv", "--output", "json"}
		p := command(t, server, files, append(args, flags...)...).exits(0)
		fixture.Contains(t, fmt.Sprint(p.object()["notices"]), "a total", "line 3")
		if flags[0] == "--summary" {
			fixture.Contains(t, fixture.Read(p.Dir, "summary.md"), "a total")
		}
	}
}

func TestBadInputsCostNothing(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{}.Play)
	files := fixture.Files{"list": "x\n--force\n", "s.json": "{\n\"type\": \"bool\"}"}
	p := command(t, server, files, "batch", "Do {item}", "--items", "list", "--schema", "s.json").exits(2)
	fixture.Contains(t, p.stderr.String(), "s.json: line 2", `"boolean"`)
	p = command(t, server, files, "batch", "Do {item}", "--items", "list", "--check", "cat {item}").exits(2)
	fixture.Contains(t, p.stderr.String(), "put -- before {item}")
	if n := len(server.Requests()); n > 0 {
		t.Errorf("%d requests", n)
	}
}

func TestAFailedCheckCanBePasted(t *testing.T) {
	t.Parallel()
	const secret = "it's-a-secret-12345678"
	files := oldFiles("app/(auth)/page.tsx")
	files["list.csv"] = "file,key\napp/(auth)/page.tsx," + secret + "\n"
	p := command(t, fixture.Server(t, s.Parts{}.Play), files, "batch", "--items", "list.csv", "--exec", codemod,
		"--check", "grep -q -e old -e {key} {item}", "--verify", "true", "--output", "json")
	p.Env = append(p.Env, "SERVICE_TOKEN="+secret)
	reason := fmt.Sprint(p.exits(1).object()["items"].([]any)[0].(map[string]any)["reason"])
	fixture.Lacks(t, p.stdout.String(), "a-secret-12345678")

	_, shown, _ := strings.Cut(reason, "`")
	shown, _, _ = strings.Cut(shown, "`")
	pasted := exec.CommandContext(t.Context(), "sh", "-c", shown)
	pasted.Dir = p.Dir // where the file still holds "old"
	if out, err := pasted.CombinedOutput(); err != nil || shown == "" {
		t.Errorf("%s: %s, %v", reason, out, err)
	}
}

func TestAgentsCheckFindsAMisspeltProvider(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{}.Play)
	agent := func(model string) fixture.Files {
		return fixture.Files{".agents/agents/x.md": "---\nname: x\ndescription: d\nmodel: " + model + "\n---\nWork.\n"}
	}
	command(t, server, agent("anthropic/claude-haiku-4-5"), "agents", "check").exits(0)
	p := command(t, server, agent("antropic/claude-haiku-4-5"), "agents", "check").exits(2)
	fixture.Contains(t, p.stdout.String(), "x.md", "anthropic/claude-haiku-4-5")

	p = command(t, server, nil, "agents", "check")
	p.Env = append(p.Env, "MUSTER_MODEL=antropic/claude-haiku-4-5")
	fixture.Contains(t, p.exits(2).stdout.String(), "MUSTER_MODEL", "anthropic/claude-haiku-4-5")
}

// BenchmarkMillionRows reports the peak memory of a dry run, and of a run that does one item.
func BenchmarkMillionRows(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("other systems count the peak in other units")
	}
	dir := b.TempDir()
	// A child's peak starts at its parent's, so another process writes the list.
	const write = `awk 'BEGIN { print "item,old,new,note"; for (i = 0; i < 1000000; i++) print "pkg/mod" i "/name,old_" i ",new_" i ",some note" }' >"$0"`
	if err := exec.CommandContext(b.Context(), "sh", "-c", write, dir+"/list.csv").Run(); err != nil {
		b.Fatal(err)
	}
	server := fixture.Server(b, s.Parts{}.Play)
	for name, flag := range map[string]string{"dry": "--dry-run", "start": "--limit=1"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p := command(b, server, oldFiles("a"), "batch", "--exec", "echo {old} {new} >a", "--verify", "true",
					"--items", dir+"/list.csv", "--output", "json", flag)
				p.Stdout = nil
				b.ReportMetric(float64(p.exits(0).ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
			}
		})
	}
}
