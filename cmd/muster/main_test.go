//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// binary is muster, built as a user would build it.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "muster-binary-")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "muster")
	code := 1
	if out, err := build(".", binary); err != nil {
		fmt.Fprintf(os.Stderr, "build: %v\n%s", err, out)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func build(source, program string) (output []byte, err error) {
	cmd := exec.Command("go", "build", "-o", program, source)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return cmd.CombinedOutput()
}

// TestScripts runs testdata/*.txtar, in which no model may be called.
// "exits N ARGS" runs muster and checks its exit code.
func TestScripts(t *testing.T) {
	server := fixture.Server(t, s.Parts{}.Play)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("OPENAI_BASE_URL", server.URL())
			env.Setenv("MUSTER_MODEL", "m")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "0"
				if exit, ok := ts.Exec(binary, args[1:]...).(*exec.ExitError); ok { //nolint:errorlint // Exec does not wrap
					got = fmt.Sprint(exit.ExitCode())
				}
				if got != args[0] {
					ts.Fatalf("exit code %s, want %s", got, args[0])
				}
			},
		},
	})
}

// process is one run of the binary in a project of its own.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
}

func command(t testing.TB, server *s.Server, files fixture.Files, args ...string) *process {
	p := &process{t: t, Cmd: exec.CommandContext(t.Context(), binary, args...)}
	p.Dir = fixture.Dir(t, files)
	p.Env = fixture.Env(t.TempDir(), "OPENAI_BASE_URL="+server.URL(), "MUSTER_MODEL=m")
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// exits starts the process if need be, and checks how it ends.
func (p *process) exits(want int) *process {
	p.t.Helper()
	if p.Process == nil {
		p.start()
	}
	_ = p.Wait() // judged by the code
	if got := p.ProcessState.ExitCode(); got != want {
		p.t.Fatalf("exit code %d, want %d\nstdout: %s\nstderr: %s", got, want, &p.stdout, &p.stderr)
	}
	return p
}

// object decodes standard output, which must be exactly one JSON object.
func (p *process) object() map[string]any {
	p.t.Helper()
	var object map[string]any
	if err := json.Unmarshal(p.stdout.Bytes(), &object); err != nil {
		p.t.Fatalf("%v in %s", err, &p.stdout)
	}
	return object
}
