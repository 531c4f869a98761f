package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/shell/subprocess"
	"github.com/muster/muster/internal/text/secret"
)

const (
	// exitGrace is how long a server has for each step towards its end.
	exitGrace = 400 * time.Millisecond
	// maxMessageBytes bounds one message from a server.
	maxMessageBytes = 32 << 20
)

// child is a server's process.
type child struct {
	cmd      *exec.Cmd
	stdin    io.WriteCloser
	messages *io.PipeReader
	output   outputTail
	// exited is closed once the process and its descendants are gone and their output is read.
	exited chan struct{}
	kill   func()
}

func startChild(e Endpoint) (*child, error) {
	if info, err := os.Stat(e.Dir); e.Dir != "" && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("its cwd %s is not a folder", e.Dir)
	}
	program, err := findProgram(e)
	if err != nil {
		return nil, err
	}
	c := &child{cmd: exec.Command(program, e.Args...), exited: make(chan struct{})}
	stderr := secret.NewWriter(&c.output, e.Secrets) // before the tail can cut a key in two
	raw, stdout := io.Pipe()
	c.cmd.Dir, c.cmd.Env, c.cmd.Stdout, c.cmd.Stderr, c.cmd.WaitDelay = e.Dir, append([]string{}, e.Env...), stdout, stderr, exitGrace/2
	if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	kill, err := subprocess.Start(c.cmd)
	if err != nil {
		return nil, err
	}
	c.kill = sync.OnceFunc(kill)
	var messages *io.PipeWriter
	c.messages, messages = io.Pipe()
	go func() {
		_ = c.cmd.Wait() // status has it
		c.kill()
		_, _ = stderr.Close(), stdout.Close() // neither can fail
	}()
	go func() {
		defer close(c.exited)
		messages.CloseWithError(c.sift(raw, messages, secret.Redactor(e.Secrets)))
		_, _ = io.Copy(io.Discard, raw) // until the process is gone
	}()
	return c, nil
}

// findProgram looks on the server's own PATH, which need not be muster's.
func findProgram(e Endpoint) (string, error) {
	candidates := []string{e.Command}
	if filepath.Base(e.Command) == e.Command {
		for _, entry := range e.Env {
			if name, path, _ := strings.Cut(entry, "="); strings.EqualFold(name, "PATH") {
				candidates = nil
				for _, dir := range slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) }) {
					candidates = append(candidates, filepath.Join(dir, e.Command))
				}
			}
		}
	} else if !filepath.IsAbs(e.Command) {
		candidates[0] = filepath.Join(e.Dir, e.Command)
	}
	for _, candidate := range candidates {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, nil
		}
	}
	if strings.Contains(e.Command, " ") {
		return "", fmt.Errorf("there is no program %q; give its arguments under args", e.Command)
	}
	return "", fmt.Errorf("there is no program %q that can be run; install it, or give its full path", e.Command)
}

// sift passes on the protocol's messages. The banners and logs that many servers
// print among them go to the tail, since the SDK would end the session at the first.
func (c *child) sift(raw io.Reader, messages io.Writer, redact func(string) string) error {
	lines := bufio.NewScanner(raw)
	lines.Buffer(nil, maxMessageBytes)
	for lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		var message struct{ JSONRPC string }
		if json.Unmarshal(line, &message) == nil && message.JSONRPC != "" {
			_, _ = fmt.Fprintf(messages, "%s\n", line) // it fails once the session is over
		} else {
			fmt.Fprintln(&c.output, redact(string(line)))
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		fmt.Fprintf(&c.output, "(muster stopped it for a message of more than %d MiB)\n", maxMessageBytes>>20)
	}
	return lines.Err()
}

func (c *child) transport() sdk.Transport {
	return &sdk.IOTransport{Reader: c.messages, Writer: c.stdin, MaxLineLength: -1}
}

// ends reports whether the process is gone, or goes in a moment.
func (c *child) ends(ctx context.Context) bool {
	select {
	case <-c.exited:
		return true
	case <-ctx.Done():
	case <-time.After(exitGrace):
	}
	return false
}

// status and failed say how it ended, once it has.
func (c *child) status() string { return c.cmd.ProcessState.String() }
func (c *child) failed() bool   { return !c.cmd.ProcessState.Success() }

// stop closes the server's input, then asks it to end, then forces it.
func (c *child) stop() {
	_, _ = c.stdin.Close(), c.messages.Close() // the session may have closed them
	if !c.ends(context.Background()) && (c.cmd.Process.Signal(syscall.SIGTERM) != nil || !c.ends(context.Background())) {
		c.kill()
		_ = c.cmd.Process.Kill() // in case it left its group
	}
	<-c.exited
}

// outputTail keeps the last lines of what is written to it.
type outputTail struct {
	mu   sync.Mutex
	data []byte
}

func (t *outputTail) Write(p []byte) (int, error) {
	const most = 1500
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p[max(0, len(p)-most):]...)
	t.data = t.data[max(0, len(t.data)-most):]
	return len(p), nil
}

func (t *outputTail) String() string {
	const most = 20
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.FieldsFunc(strings.ToValidUTF8(string(t.data), ""), func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.TrimSpace(strings.Join(lines[max(0, len(lines)-most):], "\n"))
}
