//go:build unix

package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/text/secret"
)

func TestMain(m *testing.M) {
	if line := os.Getenv("PROC_TEST_RUN"); line != "" {
		c := Command{Line: line}
		if os.Getenv("PROC_TEST_SANDBOX") != "" {
			c.Sandbox = &sandbox.Policy{Writable: []string{"."}}
		}
		_, _ = new(Group).Run(context.Background(), c)
		return
	}
	goleak.VerifyTestMain(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newGroup(t *testing.T) *Group {
	g := new(Group)
	t.Cleanup(func() { must(t, g.Close()) })
	return g
}

func run(t *testing.T, g *Group, c Command) Outcome {
	t.Helper()
	out, err := g.Run(t.Context(), c)
	must(t, err)
	return out
}

// watch makes a FIFO named alive in dir. The channels close when a process
// has opened it for writing, and when no process holds it any more.
func watch(t *testing.T, dir string) (opened, gone chan struct{}) {
	name := filepath.Join(dir, "alive")
	must(t, syscall.Mkfifo(name, 0o600))
	opened, gone = make(chan struct{}), make(chan struct{})
	go func() {
		defer close(gone)
		fd, err := syscall.Open(name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		close(opened)
		if err != nil {
			t.Error(err)
			return
		}
		f := os.NewFile(uintptr(fd), name)
		_, _ = io.Copy(io.Discard, f)
		_ = f.Close()
	}()
	return opened, gone
}

func TestRun(t *testing.T) {
	g := newGroup(t)
	for line, want := range map[string]Outcome{
		"echo a; echo b >&2; echo c; exit 3":           {ExitCode: 3, Output: "a\nb\nc\n"},
		"cat; echo $PAGER $TERM $GIVEN":                {Output: "cat dumb yes\n"},
		"(: </dev/tty) 2>/dev/null || echo none":       {Output: "none\n"},
		`printf '1%%\r99%%\r\n\033[1mdone\033[0m\377'`: {Output: "99%\ndone?"},
		"kill -9 $$":             {ExitCode: 137},
		"sleep 1000 & echo left": {Output: "left\n"},
	} {
		got := run(t, g, Command{Line: line, Env: []string{"PATH=" + os.Getenv("PATH"), "GIVEN=yes", "PAGER=less"}})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
	if _, err := g.Run(t.Context(), Command{Line: "true", Dir: filepath.Join(t.TempDir(), "missing")}); err == nil {
		t.Error("a missing folder is no error")
	}
	run(t, g, Command{Line: "yes &"})
}

func TestServerLivesUntilClose(t *testing.T) {
	g, dir := newGroup(t), t.TempDir()
	_, gone := watch(t, dir)
	run(t, g, Command{Dir: dir, Line: "mkfifo ask answer; exec 3>alive; (read x <ask; seq 100000; echo $x >answer; sleep 1000) &"})
	if out := run(t, g, Command{Line: "sleep 1000", Timeout: time.Millisecond}); !out.TimedOut || out.ExitCode == 0 {
		t.Errorf("timeout: %+v", out)
	}
	if out := run(t, g, Command{Dir: dir, Line: "echo hello >ask; cat answer"}); out.Output != "hello\n" {
		t.Errorf("answer: %+v", out)
	}
	must(t, g.Close())
	<-gone
	if out := run(t, g, Command{Line: "echo again"}); out.Output != "again\n" {
		t.Errorf("after Close: %+v", out)
	}
}

func TestCloseFindsWhatEscaped(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	other, otherDir := newGroup(t), t.TempDir()
	for _, line := range []string{
		"nohup sleep 1000 >/dev/null 2>&1 &",
		"(setsid sleep 1000 &)",
		"set -m; env -i sleep 1000 &",
		"mkfifo up; (env -i setsid sh -c ': >up; sleep 1000'; :) & cat up",
		"trap '' TERM; sleep 1000 &",
	} {
		g, dir := newGroup(t), t.TempDir()
		_, gone := watch(t, dir)
		run(t, g, Command{Dir: dir, Line: "exec 3>alive; " + line})
		run(t, other, Command{Dir: otherDir, Line: "mkfifo ask; (cat ask >/dev/null) &"})
		must(t, g.Close())
		<-gone
		// This would block if Close had killed the other group's reader.
		run(t, other, Command{Dir: otherDir, Line: "echo >ask; rm ask"})
	}
}

func TestCancelKillsAndKeepsOutput(t *testing.T) {
	g, dir := newGroup(t), t.TempDir()
	opened, gone := watch(t, dir)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-opened; cancel() }()
	out, err := g.Run(ctx, Command{Dir: dir, Line: "trap '' TERM; echo began; exec 3>alive; sleep 1000 & sleep 1000"})
	if !errors.Is(err, context.Canceled) || out.Output != "began\n" || out.TimedOut {
		t.Errorf("got %+v, %v", out, err)
	}
	<-gone
}

func TestCommandsDieWithTheirOwner(t *testing.T) {
	dir := t.TempDir()
	opened, gone := watch(t, dir)
	self, err := os.Executable()
	must(t, err)
	owner := exec.Command(self)
	// The first command fills the pipe, so it ends only once its owner is reading.
	owner.Dir, owner.Env = dir, append(os.Environ(), "PROC_TEST_RUN=seq 100000; exec 3>alive; sleep 1000 & sleep 1000")
	must(t, owner.Start())
	<-opened
	must(t, owner.Process.Kill())
	_ = owner.Wait()
	<-gone
}

func TestLongOutput(t *testing.T) {
	for _, c := range []struct {
		line, note string
		saved      int
	}{
		{"echo first; yes | head -c 100000; echo last", "The full output is in ", 100011},
		{"echo first; yes | head -c 16777216; echo last", "The full output is in ", maxSpillBytes + 11},
		{"echo first; yes | head -c 20000000; echo last", "The first 16 MB and the end are in ", maxSpillBytes + tailBytes + 32},
	} {
		out := run(t, newGroup(t), Command{Line: c.line, SpillDir: filepath.Join(t.TempDir(), "new")}).Output
		_, after, _ := strings.Cut(out, c.note)
		name, _, _ := strings.Cut(after, "]")
		saved, err := os.ReadFile(name)
		must(t, err)
		for _, s := range []string{out, string(saved)} {
			if !strings.HasPrefix(s, "first\ny\n") || !strings.HasSuffix(s, "y\nlast\n") {
				t.Errorf("%s: lost the head or the tail", c.line)
			}
		}
		if len(out) > 12_000 || len(saved) != c.saved {
			t.Errorf("%s: %d bytes shown, %d saved", c.line, len(out), len(saved))
		}
	}
	out := run(t, newGroup(t), Command{Line: "seq 10000"}).Output
	if want := "1021\n[Cut 37900 bytes, in lines 1022-8601. The rest was not saved: there is no folder for it]\n8602\n"; !strings.Contains(out, want) {
		t.Errorf("got %q", out[3980:4120])
	}
}

func TestLongOutputKeepsTheFailures(t *testing.T) {
	line := `seq 50000; echo 'a.c:3:1: error: no such type'; seq 50000; echo 'not ok 7 - adds'; seq 50000`
	out := run(t, newGroup(t), Command{Line: line, SpillDir: t.TempDir()})
	for _, want := range []string{
		"-49994]\n49995\n", "50000\na.c:3:1: error: no such type\n1\n", "24\n[Cut lines 50026-99995]\n49995\n",
		"50000\nnot ok 7 - adds\n1\n", " bytes, in lines 100027-", ". The full output is in " + out.Log + "]\n",
	} {
		if !strings.Contains(out.Output, want) {
			t.Errorf("no %q in the output", want)
		}
	}
	if !strings.HasPrefix(out.Output, "1\n2\n") || !strings.HasSuffix(out.Output, "\n50000\n") || len(out.Output) > 12_000 {
		t.Errorf("lost the head or the tail, or is too long at %d bytes", len(out.Output))
	}
}

func TestManyFailuresStayWithinTheRoom(t *testing.T) {
	out := run(t, newGroup(t), Command{Line: `echo began; for i in $(seq 5000); do echo "ok $i"; echo "not ok $i - case $i"; done; echo ended`}).Output
	if !strings.HasPrefix(out, "began\n") || !strings.HasSuffix(out, "ended\n") || !strings.Contains(out, "case 100\n") || len(out) > 12_000 {
		t.Errorf("got %d bytes:\n%s", len(out), out)
	}
}

func TestFailuresInTheHeadAndTailChangeNothing(t *testing.T) {
	cutAround := func(word string) string {
		line := "seq 500; echo " + word + " a; seq 10000; echo " + word + " b; seq 1000"
		return strings.ReplaceAll(run(t, newGroup(t), Command{Line: line}).Output, word, "")
	}
	if diff := cmp.Diff(cutAround("CALM:"), cutAround("FAIL:")); diff != "" {
		t.Error(diff)
	}
}

func TestTeeAndSave(t *testing.T) {
	const token = "tok-0123456789abcdef"
	for _, count := range []int{1, 50000} {
		var tee bytes.Buffer
		line := fmt.Sprintf("yes %s | head -n %d; printf end", token, count)
		out := run(t, newGroup(t), Command{Line: line, Tee: &tee, Save: true, SpillDir: t.TempDir(), Secrets: []string{token}})
		want := strings.Repeat(secret.Redactor([]string{token})(token)+"\n", count) + "end"
		saved, err := os.ReadFile(out.Log)
		must(t, err)
		if tee.String() != want || string(saved) != want || strings.Contains(want, token) {
			t.Errorf("%d lines: Tee has %d bytes and the file %d, want %d", count, tee.Len(), len(saved), len(want))
		}
		if count == 1 && out.Output != want {
			t.Errorf("short output: %q", out.Output)
		}
	}
	for _, c := range []Command{{Line: "echo a", SpillDir: t.TempDir()}, {Line: "echo a", Save: true}} {
		if out := run(t, newGroup(t), c); out != (Outcome{Output: "a\n"}) {
			t.Errorf("%+v: got %+v", c, out)
		}
	}
}

func TestKeepEnv(t *testing.T) {
	env := []string{"PATH=" + os.Getenv("PATH"), "TERM=xterm"}
	if out := run(t, newGroup(t), Command{Line: "echo $TERM ${NO_COLOR-unset}", Env: env, KeepEnv: true}); out.Output != "xterm unset\n" {
		t.Errorf("got %q", out.Output)
	}
}

func TestMarkerIsFoundAcrossReads(t *testing.T) {
	var got bytes.Buffer
	readUntil(iotest.OneByteReader(strings.NewReader("one EN two END three")), []byte("END"), func(p []byte) { got.Write(p) })
	if got.String() != "one EN two " {
		t.Errorf("got %q", got.String())
	}
}
