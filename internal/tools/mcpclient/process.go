package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/subprocess"
	"github.com/muster/muster/internal/text/secret"
)

const (
	// exitGrace is how long a server has to exit after its input closes, and again after SIGTERM.
	// It is short, since muster's own exit waits for it.
	exitGrace = 400 * time.Millisecond
	// maxMessageBytes bounds the memory for one message from a server, and leaves room for large images.
	maxMessageBytes = 32 << 20
	// maxTailBytes and maxTailLines keep enough of a server's output to show why it failed, and fit in an error.
	maxTailBytes = 1500
	maxTailLines = 20
)

// serverProcess is a server that muster started, and speaks to over standard input and output.
type serverProcess struct {
	cmd      *exec.Cmd
	stdin    io.WriteCloser
	messages *io.PipeReader
	output   outputTail
	// exited is closed once the process and its descendants are gone and their output is read.
	exited chan struct{}
	kill   func()
}

func startProcess(e Endpoint) (*serverProcess, error) {
	if e.Dir != "" && !ondisk.IsDir(e.Dir) {
		return nil, fmt.Errorf("its cwd %s is not a folder", e.Dir)
	}
	program, err := findProgram(e)
	if err != nil {
		return nil, err
	}
	p := &serverProcess{cmd: exec.Command(program, e.Args...), exited: make(chan struct{})}
	stderr := secret.NewWriter(&p.output, e.Secrets) // keys are hidden before the tail can cut one in two
	rawOutput, stdout := io.Pipe()
	p.cmd.Dir = e.Dir
	p.cmd.Env = append([]string{}, e.Env...) // never nil, which would pass on muster's environment
	p.cmd.Stdout = stdout
	p.cmd.Stderr = stderr
	p.cmd.WaitDelay = exitGrace / 2
	p.stdin, err = p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	kill, err := subprocess.Start(p.cmd)
	if err != nil {
		return nil, err
	}
	p.kill = sync.OnceFunc(kill)
	var messages *io.PipeWriter
	p.messages, messages = io.Pipe()
	go func() {
		_ = p.cmd.Wait() // status reports the outcome
		p.kill()
		// Neither close can fail.
		_ = stderr.Close()
		_ = stdout.Close()
	}()
	go func() {
		defer close(p.exited)
		err := p.forwardMessages(rawOutput, messages, secret.Redactor(e.Secrets))
		messages.CloseWithError(err)
		_, _ = io.Copy(io.Discard, rawOutput) // until the process is gone
	}()
	return p, nil
}

// findProgram looks on the server's own PATH, which need not be muster's.
func findProgram(e Endpoint) (string, error) {
	for _, candidate := range programCandidates(e) {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, nil
		}
	}
	if strings.Contains(e.Command, " ") {
		return "", fmt.Errorf("there is no program %q; give its arguments under args", e.Command)
	}
	return "", fmt.Errorf("there is no program %q that can be run; install it, or give its full path", e.Command)
}

// programCandidates returns the paths at which the server's command may be.
func programCandidates(e Endpoint) []string {
	if filepath.IsAbs(e.Command) {
		return []string{e.Command}
	}
	if filepath.Base(e.Command) != e.Command {
		return []string{filepath.Join(e.Dir, e.Command)}
	}
	for _, entry := range slices.Backward(e.Env) { // the last PATH counts
		name, value, _ := strings.Cut(entry, "=")
		if !strings.EqualFold(name, "PATH") {
			continue
		}
		var candidates []string
		for _, dir := range filepath.SplitList(value) {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, e.Command))
			}
		}
		return candidates
	}
	return []string{e.Command} // the server has no PATH, so muster's is searched
}

// forwardMessages passes on the protocol's messages. The banners and logs that many servers
// print among them go to the tail, since the SDK would end the session at the first.
func (p *serverProcess) forwardMessages(raw io.Reader, messages io.Writer, redact func(string) string) error {
	lines := bufio.NewScanner(raw)
	lines.Buffer(nil, maxMessageBytes)
	for lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		var message struct{ JSONRPC string }
		if json.Unmarshal(line, &message) == nil && message.JSONRPC != "" {
			_, _ = fmt.Fprintf(messages, "%s\n", line) // it fails once the session is over
		} else {
			fmt.Fprintln(&p.output, redact(string(line)))
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		fmt.Fprintf(&p.output, "(muster stopped it for a message of more than %d MiB)\n", maxMessageBytes>>20)
	}
	return lines.Err()
}

// exitsSoon reports whether the process has exited, or does so within exitGrace.
func (p *serverProcess) exitsSoon(ctx context.Context) bool {
	select {
	case <-p.exited:
		return true
	case <-ctx.Done():
		return false
	case <-time.After(exitGrace):
		return false
	}
}

// status and failed say how it ended, once it has.
func (p *serverProcess) status() string { return p.cmd.ProcessState.String() }
func (p *serverProcess) failed() bool   { return !p.cmd.ProcessState.Success() }

// stop closes the server's input, then sends SIGTERM, then kills it. It returns once the process is gone.
func (p *serverProcess) stop() {
	// The session may have closed these already.
	_ = p.stdin.Close()
	_ = p.messages.Close()
	if p.exitsSoon(context.Background()) {
		return
	}
	err := p.cmd.Process.Signal(syscall.SIGTERM)
	if err == nil && p.exitsSoon(context.Background()) {
		return
	}
	p.kill()
	_ = p.cmd.Process.Kill() // in case it left its group
	<-p.exited
}

// outputTail keeps the last lines of what is written to it.
type outputTail struct {
	mu   sync.Mutex
	data []byte
}

func (t *outputTail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, lastN(p, maxTailBytes)...)
	t.data = lastN(t.data, maxTailBytes)
	return len(p), nil
}

func (t *outputTail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	output := strings.ToValidUTF8(string(t.data), "")
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.TrimSpace(strings.Join(lastN(lines, maxTailLines), "\n"))
}

func lastN[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }
