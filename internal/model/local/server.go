package local

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/shell/subprocess"
)

const (
	// Loading takes seconds at best, so nobody notices this much lateness.
	healthInterval = 50 * time.Millisecond
	// /health answers at once even while loading. This bounds one probe, not the wait.
	healthTimeout = 2 * time.Second
	// How long a stray descendant may hold the log open; well within Ctrl-C's two seconds.
	logGrace = 500 * time.Millisecond
)

// A Server is a running llama-server. Its methods are safe for concurrent use.
type Server struct {
	BaseURL string // of the chat-completions API; ends in /v1
	Key     string // the API key, which keeps other users and web pages out
	Name    string // the model's name in requests

	cmd    *exec.Cmd
	log    serverLog
	exited chan struct{} // closed once cmd and log are final
	stop   func() error
}

// Close kills the server and waits until it is gone. It returns an error, with
// the end of the log, if the server had already died. Later calls return the same.
func (s *Server) Close() error { return s.stop() }

// serve runs program on the model's file. An empty template leaves the model's own.
func serve(ctx context.Context, program, model, template string, window int) (*Server, error) {
	port, err := freePort()
	if err != nil {
		return nil, fmt.Errorf("find a port for llama-server: %w", err)
	}
	origin := "http://127.0.0.1:" + port
	s := &Server{
		BaseURL: origin + "/v1",
		Key:     rand.Text(),
		Name:    strings.TrimSuffix(filepath.Base(model), filepath.Ext(model)),
		exited:  make(chan struct{}),
	}
	s.cmd = exec.Command(program,
		"--model", model, "--alias", s.Name,
		"--host", "127.0.0.1", "--port", port,
		"--jinja", // tool calls need it, and older builds leave it off
		// Left to itself, the server lets four slots share one context, and fails
		// them all when it fills. A context for each would cost much memory, and gain a CPU little.
		"--parallel", "1", "--ctx-size", strconv.Itoa(window),
	)
	if template != "" {
		s.cmd.Args = append(s.cmd.Args, "--chat-template", template)
	}
	s.cmd.Env = slices.Concat(
		[]string{"LLAMA_LOG_VERBOSITY=4"}, // below that, newer builds do not name their features
		os.Environ(),
		[]string{"LLAMA_API_KEY=" + s.Key}, // any user can read arguments
	)
	s.cmd.Stdout = &s.log
	s.cmd.Stderr = s.cmd.Stdout
	s.cmd.WaitDelay = logGrace
	if err := s.start(); err != nil {
		return nil, fmt.Errorf("start llama-server: %w", err)
	}
	if err := s.awaitHealth(ctx, origin+"/health"); err != nil {
		_ = s.Close() // it could only repeat err
		return nil, err
	}
	return s, nil
}

func (s *Server) start() error {
	kill, err := subprocess.Start(s.cmd)
	if err != nil {
		return err
	}
	go func() {
		_ = s.cmd.Wait() // exitError reads the outcome from ProcessState
		close(s.exited)
	}()
	s.stop = sync.OnceValue(func() (err error) {
		select {
		case <-s.exited:
			err = s.exitError()
		default:
		}
		kill() // it has nothing to save, and asked nicely it would finish its batch first
		<-s.exited
		return err
	})
	return nil
}

func (s *Server) awaitHealth(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: healthTimeout}
	for {
		if resp, err := client.Do(req); err == nil {
			resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-s.exited:
			return s.exitError()
		case <-ctx.Done():
			return fmt.Errorf("wait for llama-server: %w", ctx.Err())
		case <-time.After(healthInterval):
		}
	}
}

// exitError describes an exit that nobody asked for. Call it after s.exited is closed.
func (s *Server) exitError() error {
	return fmt.Errorf("%s stopped (%s); its log ends:\n%s", s.cmd.Path, s.cmd.ProcessState, s.log.end())
}

func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), l.Close()
}

const (
	// headBytes reaches well past the line in which the server names its features.
	headBytes = 64 << 10
	// The cause of a crash is in the last few lines; the rest describes the model.
	tailLines, tailBytes = 12, 4 << 10
)

// A serverLog keeps the start and the end of what is written to it. It is safe for concurrent use.
type serverLog struct {
	mu         sync.Mutex
	head, tail []byte
}

func (l *serverLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.head = append(l.head, p[:min(len(p), headBytes-len(l.head))]...)
	l.tail = append(l.tail, p...)
	l.tail = l.tail[max(0, len(l.tail)-tailBytes):]
	return len(p), nil
}

func (l *serverLog) start() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.head)
}

// end returns the last lines, indented.
func (l *serverLog) end() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := strings.Split(strings.TrimSpace(string(l.tail)), "\n")
	return "  " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n  ")
}
