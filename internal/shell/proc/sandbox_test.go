//go:build unix

package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/text/secret"
)

func confined(t testing.TB, dir string) *sandbox.Policy {
	if s := sandbox.Probe(); !s.Files {
		t.Skip(s.Mechanism)
	}
	return &sandbox.Policy{Writable: []string{dir}, Home: t.TempDir(), CacheDir: t.TempDir()}
}

func TestSandboxedCommand(t *testing.T) {
	g, dir, outside := newGroup(t), t.TempDir(), t.TempDir()
	c := Command{Dir: dir, Sandbox: confined(t, dir), Withheld: []string{"CORP_KEY"}}
	for line, want := range map[string]Outcome{
		"cat; echo a >f; cat f; echo $PAGER >/dev/stderr; exit 3": {ExitCode: 3, Output: "a\ncat\n"},
		"kill -9 $$":             {ExitCode: 137},
		"sleep 1000 & echo left": {Output: "left\n"},
		"echo set CORP_KEY; false": {ExitCode: 1, Output: "set CORP_KEY\n",
			Hint: "The sandbox withholds the variable CORP_KEY; naming it in `sandbox.env` lets it through."},
	} {
		c.Line = line
		if diff := cmp.Diff(want, run(t, g, c)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
	c.Line = "echo x >" + outside + "/f"
	if out := run(t, g, c); ondisk.Exists(outside+"/f") || !strings.Contains(out.Hint, "sandbox.writable") {
		t.Errorf("write outside: %+v", out)
	}
	c.Line, c.Timeout = "sleep 1000", time.Millisecond
	if out := run(t, g, c); !out.TimedOut || out.ExitCode != stoppedCode {
		t.Errorf("timeout: %+v", out)
	}
}

func TestCommandDoesNotRunWithoutItsSandbox(t *testing.T) {
	dir := t.TempDir()
	policy := &sandbox.Policy{Writable: []string{dir}, CacheDir: filepath.Join(os.DevNull, "cache")}
	if _, err := newGroup(t).Run(t.Context(), Command{Line: "touch ran", Dir: dir, Sandbox: policy}); err == nil || ondisk.Exists(dir+"/ran") {
		t.Errorf("error %v, ran %t", err, ondisk.Exists(dir+"/ran"))
	}
}

func TestSandboxedDaemonDiesWithItsOwner(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a keeper")
	}
	dir := t.TempDir()
	confined(t, dir)
	opened, gone := watch(t, dir)
	self, err := os.Executable()
	must(t, err)
	owner := exec.Command(self)
	owner.Dir = dir
	owner.Env = append(os.Environ(), "PROC_TEST_SANDBOX=1", "PROC_TEST_RUN=(env -i setsid sh -c 'exec 3>alive; sleep 1000' &); sleep 1000")
	must(t, owner.Start())
	<-opened
	must(t, owner.Process.Kill())
	_ = owner.Wait()
	<-gone
}

func TestSecretsAreHidden(t *testing.T) {
	g := newGroup(t)
	c := Command{Secrets: []string{"sk-12345678"}, SpillDir: t.TempDir(), Line: `printf 'sk-1234\033[1m5678'`}
	if out := run(t, g, c); out.Output != secret.Mark {
		t.Errorf("got %q", out.Output)
	}
	c.Line = "yes sk-12345678 | head -10000 | tr -d '\n'"
	out := run(t, g, c).Output
	_, name, _ := strings.Cut(out, "The full output is in ")
	name, _, _ = strings.Cut(name, "]")
	saved, err := os.ReadFile(name)
	must(t, err)
	if string(saved) != strings.Repeat(secret.Mark, 10000) || strings.Contains(out, "sk-1") || strings.Contains(strings.ReplaceAll(out, name, ""), "5678") {
		t.Errorf("a secret was saved or shown: %q", out)
	}
}

// BenchmarkRun shows what the sandbox adds to a command, and to the first one of a group.
func BenchmarkRun(b *testing.B) {
	dir := b.TempDir()
	policy := confined(b, dir)
	policy.Home = "" // the real one, with all that there is to hide
	for _, c := range []struct {
		name   string
		policy *sandbox.Policy
		fresh  bool
	}{{"plain", nil, false}, {"sandboxed", policy, false}, {"plain group", nil, true}, {"sandboxed group", policy, true}} {
		b.Run(c.name, func(b *testing.B) {
			g := new(Group)
			for b.Loop() {
				out, err := g.Run(b.Context(), Command{Line: "true", Dir: dir, Sandbox: c.policy})
				if err == nil && c.fresh {
					err = g.Close()
				}
				if err != nil || out.ExitCode != 0 {
					b.Fatal(out, err)
				}
			}
			if err := g.Close(); err != nil {
				b.Fatal(err)
			}
		})
	}
}
