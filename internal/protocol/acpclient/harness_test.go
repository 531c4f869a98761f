package acpclient

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/muster/muster/internal/shell/subprocess"
	"github.com/muster/muster/internal/testkit/acptest"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

func TestMain(m *testing.M) {
	acptest.ServeIfAsked()
	goleak.VerifyTestMain(m)
}

type (
	script = acptest.Script
	steps  = []acptest.Step
)

// playing returns a script with one turn for each list of steps.
func playing(turns ...steps) script {
	var s script
	for _, turn := range turns {
		s.Turns = append(s.Turns, acptest.Turn{Steps: turn})
	}
	return s
}

// trial is a client of a real process, with all that it has told its caller.
type trial struct {
	*client
	t        *testing.T
	command  []string
	dir, log string
	starts   int
	notices  []string
	said     strings.Builder
	calls    []orchestrator.OutsideCall
}

func newTrial(t *testing.T, s script) *trial {
	t.Helper()
	r := &trial{t: t, dir: t.TempDir(), log: filepath.Join(t.TempDir(), "log")}
	s.Log = r.log
	r.command = s.Command()
	r.client = New(Config{Name: "fake", Start: r.start, Notify: func(text string) { r.notices = append(r.notices, text) }}).(*client)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

func (r *trial) start(context.Context) (*Process, error) {
	r.starts++
	cmd := exec.Command(r.command[0], r.command[1:]...)
	// Wait would close the pipes that exec makes before they have been read.
	var readers, writers [3]*os.File
	for i := range readers {
		var err error
		readers[i], writers[i], err = os.Pipe()
		check(r.t, err)
	}
	cmd.Stdin = readers[0]
	cmd.Stdout = writers[1]
	cmd.Stderr = writers[2]
	kill, err := subprocess.Start(cmd)
	check(r.t, errors.Join(err, readers[0].Close(), writers[1].Close(), writers[2].Close()))
	return &Process{
		Dir: r.dir, Stdin: writers[0], Stdout: readers[1], Stderr: readers[2],
		Wait: func() int {
			_ = cmd.Wait()
			return cmd.ProcessState.ExitCode()
		},
		Kill: sync.OnceValue(func() error {
			kill()
			return errors.Join(readers[1].Close(), readers[2].Close())
		}),
		Hint: func(output string) string {
			if strings.Contains(output, "EROFS") {
				return "Add it to the writable paths."
			}
			return ""
		},
	}, nil
}

func (r *trial) open(session string) string {
	r.t.Helper()
	id, err := r.Open(r.t.Context(), session)
	check(r.t, err)
	return id
}

func (r *trial) prompt(text string) orchestrator.OutsidePrompt {
	return orchestrator.OutsidePrompt{
		Text:   text,
		OnText: func(fragment string) { r.said.WriteString(fragment) },
		OnCall: func(call orchestrator.OutsideCall) { r.calls = append(r.calls, call) },
	}
}

// ask opens the program if need be, and has it answer.
func (r *trial) ask(text string) orchestrator.OutsideAnswer {
	r.t.Helper()
	if r.starts == 0 {
		r.open("")
	}
	answer, err := r.Prompt(r.t.Context(), r.prompt(text))
	check(r.t, err)
	return answer
}

// sent returns what the program has read.
func (r *trial) sent() string {
	data, err := os.ReadFile(r.log)
	check(r.t, err)
	return string(data)
}

// wantFailure also checks that the program has ended.
func (r *trial) wantFailure(err error, kind workers.ErrorKind, parts ...string) {
	r.t.Helper()
	failure, ok := errors.AsType[*workers.ModelError](err)
	if !ok || failure.Kind != kind || r.conn != nil || len(failure.Message) > 5*excerptBytes {
		r.t.Fatalf("got %#v, want a short error of the kind %s, and no process", err, kind)
	}
	wantText(r.t, failure.Message, parts...)
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// brief is a limit that a test means to reach.
const brief = 200 * time.Millisecond
