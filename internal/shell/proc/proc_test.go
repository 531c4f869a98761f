//go:build unix

package proc

import (
	"bytes"
	"context"
	"errors"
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

func TestMarkerIsFoundAcrossReads(t *testing.T) {
	var got bytes.Buffer
	readUntil(iotest.OneByteReader(strings.NewReader("one EN two END three")), []byte("END"), func(p []byte) { got.Write(p) })
	if got.String() != "one EN two " {
		t.Errorf("got %q", got.String())
	}
}
