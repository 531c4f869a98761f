// Package local runs a GGUF model on this machine, behind a private
// llama-server that speaks the chat-completions protocol.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/model/hub"
	"github.com/muster/muster/internal/model/local/smollm"
)

// defaultContext is room for a worker to read a dozen files. The default model needs 2.3 GiB for it.
const defaultContext = 32768

// defaultModel is what "local" stands for. It is Apache-2.0, and comes from its makers' own repository.
var defaultModel = hub.Recipe{Repo: smollm.Repo, Sources: smollm.Sources(), File: smollm.File, Convert: smollm.Convert}

// Options says which model to run, and how.
type Options struct {
	// Model is "local", "local/OWNER/REPO", "local/OWNER/REPO:QUANT" or
	// "local/PATH.gguf". A relative path starts at the working directory.
	Model string
	// CacheDir is muster's cache folder. Downloads go to its "models" folder.
	CacheDir string
	// Context is the tokens that one conversation may hold. Zero means the default.
	Context int
	// Getenv reads MUSTER_LLAMA_SERVER, PATH, HF_ENDPOINT and HF_TOKEN.
	Getenv func(string) string
	// Progress gets a bar if it is a terminal, else a few lines. Nil is silent.
	Progress io.Writer
}

// Is reports whether model is this package's to run. It may still be misspelt.
func Is(model string) bool {
	return model == "local" || strings.HasPrefix(model, "local/")
}

// Window returns the tokens that one conversation may hold on the server that [Start] starts.
func Window(o Options) int { return cmp.Or(o.Context, defaultContext) }

// Check reports what would stop [Start] and can be known without the network:
// a misspelt model, a missing file, or no llama-server.
func Check(o Options) error {
	_, _, err := resolve(o)
	return err
}

// Start downloads the model if need be, starts llama-server and returns once it
// is ready. ctx bounds only that; the server then runs until it is closed or
// this process ends. After an error nothing is left running.
func Start(ctx context.Context, o Options) (*Server, error) {
	src, program, err := resolve(o)
	if err != nil {
		return nil, err
	}
	m := newMeter(o.Progress)
	path, err := src.fetch(ctx, o, m)
	m.endLine()
	if err != nil {
		return nil, err
	}
	m.printf("Loading %s\n", filepath.Base(path))
	var template string
	if src.isDefault {
		template = smollm.Template // the file may hold that of an earlier release
	}
	s, err := serve(ctx, program, path, template, Window(o))
	if err != nil {
		return nil, err
	}
	if advice := slowBuild(program, s.log.start(), vectorFeature()); advice != "" {
		m.printf("%s\n", advice)
	}
	return s, nil
}

// A source is the default model, a file on disk, or a model to download.
type source struct {
	isDefault bool
	path      string
	ref       hub.Ref
}

// fetch returns the path of the model's file.
func (s source) fetch(ctx context.Context, o Options, m *meter) (string, error) {
	client := hub.Client{
		Dir:      filepath.Join(o.CacheDir, "models"),
		Endpoint: o.Getenv("HF_ENDPOINT"),
		Token:    o.Getenv("HF_TOKEN"),
		Progress: m.update,
	}
	switch {
	case s.isDefault:
		return client.Make(ctx, defaultModel)
	case s.path != "":
		return s.path, nil
	}
	return client.Fetch(ctx, s.ref)
}

func resolve(o Options) (src source, program string, err error) {
	if o.Context < 0 {
		return source{}, "", fmt.Errorf("model %s: context cannot be negative", o.Model)
	}
	src, err = parseSource(o.Model)
	if err != nil {
		return source{}, "", fmt.Errorf("model %s: %w", o.Model, err)
	}
	if src.path == "" && o.CacheDir == "" {
		return source{}, "", fmt.Errorf("model %s: there is no cache folder to download to; set XDG_CACHE_HOME", o.Model)
	}
	program, err = findServer(o)
	return src, program, err
}

func parseSource(model string) (source, error) {
	if model == "local" {
		return source{isDefault: true}, nil
	}
	if name, ok := strings.CutPrefix(model, "local/"); ok {
		if strings.EqualFold(filepath.Ext(name), ".gguf") {
			path, err := filepath.Abs(name)
			if err != nil {
				return source{}, err
			}
			return source{path: path}, checkGGUF(path)
		}
		if ref, err := hub.ParseRef(name); err == nil {
			return source{ref: ref}, nil
		}
	}
	return source{}, errors.New("want local, local/OWNER/REPO, local/OWNER/REPO:QUANT or local/FILE.gguf")
}

// checkGGUF catches a Git LFS pointer or a saved error page before llama-server does.
func checkGGUF(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s does not exist (an absolute path takes two slashes: local//dir/model.gguf)", path)
	}
	if err != nil {
		return err
	}
	var magic [4]byte
	if info.Mode().IsRegular() { // opening a FIFO would block
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		_, _ = io.ReadFull(f, magic[:]) // a short read fails the comparison
		_ = f.Close()
	}
	if string(magic[:]) != "GGUF" {
		return fmt.Errorf("%s is not a GGUF file", path)
	}
	return nil
}

func findServer(o Options) (string, error) {
	if name := o.Getenv("MUSTER_LLAMA_SERVER"); name != "" {
		path, err := exec.LookPath(name)
		if err != nil {
			return "", fmt.Errorf("MUSTER_LLAMA_SERVER: %w", err)
		}
		return path, nil
	}
	for _, dir := range append(filepath.SplitList(o.Getenv("PATH")), filepath.Join(o.CacheDir, "llama.cpp", "bin")) {
		if !filepath.IsAbs(dir) {
			continue // it would run a program out of the project
		}
		if path, err := exec.LookPath(filepath.Join(dir, "llama-server")); err == nil {
			return path, nil
		}
	}
	return "", errors.New(`a local model needs llama-server, which was not found. Install it with one of
  brew install llama.cpp
  winget install llama.cpp
  scripts/build-llama-server.sh, in muster's source
or set MUSTER_LLAMA_SERVER to its path`)
}
