package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/model/hub"
	"github.com/muster/muster/internal/model/local/smollm"
)

func TestIs(t *testing.T) {
	for model, want := range map[string]bool{
		"local": true, "local/o/r": true, "local//m.gguf": true, "local/": true,
		"": false, "localai/m": false, "openai/local": false,
	} {
		if got := Is(model); got != want {
			t.Errorf("Is(%q) = %v", model, got)
		}
	}
}

func TestCheck(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "m.gguf", "GGUF")
	writeFile(t, "pointer.gguf", "version https://git-lfs")
	writeFile(t, "dir.gguf/m.GGUF", "GGUF")
	o := options(t, "GGUF")
	for _, o.Model = range []string{o.Model, "local", "local/o/r", "local/o/r:Q8_0", "local/m.gguf", "local/./m.gguf", "local/dir.gguf/m.GGUF"} {
		if err := Check(o); err != nil {
			t.Error(err)
		}
	}
	for model, want := range map[string]string{
		"local/":             "want local, local/OWNER/REPO",
		"local/qwen":         "want local, local/OWNER/REPO",
		"local/../r":         "want local, local/OWNER/REPO",
		"local/home/m.gguf":  "two slashes",
		"local/pointer.gguf": "not a GGUF file",
		"local/dir.gguf":     "not a GGUF file",
	} {
		o.Model = model
		wantError(t, Check(o), model, want)
	}
	wantError(t, Check(Options{Model: "local"}), "no cache folder")
	wantError(t, Check(Options{Model: "local", Context: -1}), "negative")
}

func TestFindServer(t *testing.T) {
	name := "llama-server"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	t.Chdir(t.TempDir())
	writeFile(t, filepath.Join("bin", name), "")
	e := env{"PATH": "bin"}
	o := Options{CacheDir: t.TempDir(), Getenv: e.get}
	_, err := findServer(o)
	wantError(t, err, "brew install llama.cpp", "MUSTER_LLAMA_SERVER")

	finds := func(want string) {
		t.Helper()
		if got, err := findServer(o); got != want {
			t.Errorf("findServer = %q, %v; want %q", got, err, want)
		}
	}
	finds(writeFile(t, filepath.Join(o.CacheDir, "llama.cpp", "bin", name), ""))
	e["PATH"] = t.TempDir()
	finds(writeFile(t, filepath.Join(e["PATH"], name), ""))
	e["MUSTER_LLAMA_SERVER"] = self(t)
	finds(self(t))

	e["MUSTER_LLAMA_SERVER"] = filepath.Join(t.TempDir(), "missing")
	_, err = findServer(o)
	wantError(t, err, "MUSTER_LLAMA_SERVER", "missing")
}

func TestStartAndClose(t *testing.T) {
	o := options(t, "GGUF")
	o.Context = 1000
	ctx, cancel := context.WithCancel(t.Context())
	s, err := Start(ctx, o)
	cancel() // the server outlives it
	if err != nil {
		t.Fatal(err)
	}
	var got map[string]string
	if err := get(s, "/flags", &got); err != nil {
		t.Error(err)
	}
	want := map[string]string{
		"model": strings.TrimPrefix(o.Model, "local/"), "alias": "tiny",
		"host": "127.0.0.1", "port": got["port"], "parallel": "1", "ctx-size": "1000", "chat-template": "",
	}
	if diff := cmp.Diff(want, got); diff != "" || s.Name != "tiny" || s.Key == "" {
		t.Errorf("name %q, key %q, flags (-want +got):\n%s", s.Name, s.Key, diff)
	}
	if err := errors.Join(s.Close(), s.Close()); err != nil {
		t.Error(err)
	}
	if s.cmd.ProcessState == nil {
		t.Error("the server outlived Close")
	}
}

func TestStartDownloadsTheDefaultOnce(t *testing.T) {
	published := defaultModel
	t.Cleanup(func() { defaultModel = published })
	defaultModel = hub.Recipe{Repo: "o/r", Sources: []string{"weights"}, File: "m.gguf", Convert: copyWeights}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/models/o/r/tree/main", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"type":"file","path":"weights","size":4,"lfs":{"oid":"%x"}}]`, sha256.Sum256([]byte("GGUF")))
	})
	mux.HandleFunc("/o/r/resolve/main/weights", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer secret" {
			fmt.Fprint(w, "GGUF")
		}
	})
	remote := httptest.NewServer(mux)
	defer remote.Close()
	var progress strings.Builder
	e := env{"HF_ENDPOINT": remote.URL, "HF_TOKEN": "secret"}
	o := Options{Model: "local", CacheDir: t.TempDir(), Getenv: e.get, Progress: &progress}

	_, err := Start(t.Context(), o)
	wantError(t, err, "needs llama-server")
	if progress.Len() > 0 {
		t.Errorf("downloaded a model that nothing can run:\n%s", &progress)
	}

	e["MUSTER_LLAMA_SERVER"] = self(t)
	for range 2 {
		s, err := Start(t.Context(), o)
		if err != nil {
			t.Fatal(err)
		}
		var flags map[string]string
		if err := errors.Join(get(s, "/flags", &flags), s.Close()); err != nil {
			t.Error(err)
		}
		if flags["chat-template"] != smollm.Template {
			t.Errorf("the server got the template %q", flags["chat-template"])
		}
	}
	want := "Downloading weights (0 MB)\n  100%     0 MB\nConverting the download to m.gguf\n  100%     0 MB\nLoading m.gguf\nLoading m.gguf\n"
	if diff := cmp.Diff(want, progress.String()); diff != "" {
		t.Errorf("progress (-want +got):\n%s", diff)
	}
}

func copyWeights(_ context.Context, dir string, w io.Writer, progress func(done, total int64)) error {
	weights, err := os.ReadFile(filepath.Join(dir, "weights"))
	if err != nil {
		return err
	}
	progress(1, 1)
	_, err = w.Write(weights)
	return err
}

func TestCrashWhileLoading(t *testing.T) {
	_, err := Start(t.Context(), options(t, "GGUF crash"))
	wantError(t, err, "exit status 1", "unknown model architecture")
	if n := strings.Count(fmt.Sprint(err), "\n"); n != tailLines {
		t.Errorf("the error has %d lines of log, want %d", n, tailLines)
	}
}

func TestCloseReportsAnEarlierCrash(t *testing.T) {
	s, err := Start(t.Context(), options(t, "GGUF"))
	if err != nil {
		t.Fatal(err)
	}
	_ = get(s, "/crash", nil)
	<-s.exited
	wantError(t, s.Close(), "out of memory")
}

func TestCancelWhileLoading(t *testing.T) {
	content, awaitStart := hangingModel(t)
	o := options(t, content)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := Start(ctx, o)
		done <- err
	}()
	awaitDeath := awaitStart()
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want a cancellation", err)
	}
	awaitDeath()
}

func TestServerDiesWithItsParent(t *testing.T) {
	program := self(t)
	if runtime.GOOS != "windows" { // a wrapper makes the server a grandchild
		program = writeFile(t, filepath.Join(t.TempDir(), "wrapper"), fmt.Sprintf("#!/bin/sh\n%q \"$@\"\nexit\n", program))
	}
	content, awaitStart := hangingModel(t)
	parent := exec.Command(self(t), "--host-model", options(t, content).Model)
	parent.Env = append(os.Environ(), "MUSTER_LLAMA_SERVER="+program)
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	awaitDeath := awaitStart()
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()
	awaitDeath()
}

func TestMeter(t *testing.T) {
	const head = "Waiting for another muster to finish its download\nDownloading m.gguf (100 MB)\n"
	for terminal, want := range map[bool]string{
		false: head + "   50%    50 MB\n  100%   100 MB\n",
		true: head +
			"\r  [==                      ]  10%    10 MB" +
			"\r  [============            ]  50%    50 MB" +
			"\r  [========================] 100%   100 MB\n",
	} {
		var got strings.Builder
		m := meter{w: &got, terminal: terminal}
		m.update(hub.Progress{Waiting: true})
		for _, done := range []int64{0, 10e6, 10e6 + 1, 50e6, 100e6} {
			m.update(hub.Progress{File: "m.gguf", Done: done, Total: 100e6})
		}
		m.endLine()
		if diff := cmp.Diff(want, got.String()); diff != "" {
			t.Errorf("terminal=%v (-want +got):\n%s", terminal, diff)
		}
	}
}
