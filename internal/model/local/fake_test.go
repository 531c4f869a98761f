package local

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
)

// TestMain lets the test binary stand in for llama-server, and for muster.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 1 && os.Args[1] == "--model":
		fakeServer()
	case len(os.Args) > 2 && os.Args[1] == "--host-model":
		fakeMuster(os.Args[2])
	default:
		goleak.VerifyTestMain(m)
	}
}

// fakeServer answers /v1/flags with its flags, given the key. A model file may
// tell it to be a "plain" build, to "crash", or to "hang ADDR": connect there and never become ready.
func fakeServer() {
	flags := flag.NewFlagSet("llama-server", flag.ExitOnError)
	values := make(map[string]*string)
	for _, name := range []string{"model", "alias", "host", "port", "parallel", "ctx-size", "chat-template"} {
		values[name] = flags.String(name, "", "")
	}
	flags.Bool("jinja", false, "")
	_ = flags.Parse(os.Args[1:])
	model, err := os.ReadFile(*values["model"])
	if err != nil {
		log.Fatal(err)
	}
	switch order, addr, _ := strings.Cut(strings.TrimPrefix(string(model), "GGUF "), " "); order {
	case "plain":
		fmt.Println(plainBuild)
	case "crash":
		fmt.Print(strings.Repeat("loading tensor\n", 1000))
		log.Fatal("unknown model architecture")
	case "hang":
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			_, err = conn.Read(make([]byte, 1))
		}
		log.Fatal(err)
	}

	var loaded atomic.Bool
	http.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) {
		if !loaded.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	http.HandleFunc("/v1/crash", func(http.ResponseWriter, *http.Request) { log.Fatal("out of memory") })
	http.HandleFunc("/v1/flags", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+os.Getenv("LLAMA_API_KEY") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_ = json.NewEncoder(w).Encode(values)
	})
	log.Fatal(http.ListenAndServe(net.JoinHostPort(*values["host"], *values["port"]), nil))
}

// fakeMuster starts a server for model, and never closes it.
func fakeMuster(model string) {
	_, err := Start(context.Background(), Options{Model: model, Getenv: os.Getenv})
	log.Fatal(err)
}

// options returns Options that run the fake server on a file with the given content.
func options(t *testing.T, content string) Options {
	t.Helper()
	return Options{
		Model:    "local/" + writeFile(t, filepath.Join(t.TempDir(), "tiny.gguf"), content),
		CacheDir: t.TempDir(),
		Getenv:   env{"MUSTER_LLAMA_SERVER": self(t)}.get,
	}
}

type env map[string]string

func (e env) get(key string) string { return e[key] }

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// hangingModel returns a model that makes the fake server hang, and a function
// that waits until it does. The function that this returns waits for its death.
func hangingModel(t *testing.T) (content string, awaitStart func() (awaitDeath func())) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return "GGUF hang " + l.Addr().String(), func() func() {
		conn, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return func() { _, _ = io.Copy(io.Discard, conn) }
	}
}

func get(s *Server, path string, into any) error {
	req, err := http.NewRequest(http.MethodGet, s.BaseURL+path, nil)
	if err != nil {
		return err
	}
	req.Close = true
	req.Header.Set("Authorization", "Bearer "+s.Key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return json.NewDecoder(resp.Body).Decode(into)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, want it to contain %q", err, part)
		}
	}
}
