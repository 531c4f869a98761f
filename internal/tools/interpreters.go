package tools

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// askOwnPath has the arguments with which an interpreter prints where it is.
var askOwnPath = map[string][]string{
	"python3": {"-I", "-S", "-c", "import sys; print(sys.executable)"},
	"node":    {"-p", "process.execPath"},
	"ruby":    {"--disable=gems,rubyopt", "-rrbconfig", "-e", "puts RbConfig.ruby"},
	"php":     {"-n", "-r", "echo PHP_BINARY;"},
}

// Interpreters remembers the programs behind the shims of version managers such as pyenv. A shim takes
// several times as long as a syntax check. The zero value is ready, and is safe for concurrent use.
type Interpreters struct {
	mu     sync.Mutex
	byShim map[string]string
}

// behindShim returns the interpreter that program starts, if it is a shim, and otherwise program.
func (v *view) behindShim(ctx context.Context, program string) string {
	known := v.config.Interpreters
	question := askOwnPath[filepath.Base(program)]
	if known == nil || question == nil || !isScript(program) {
		return program
	}
	known.mu.Lock()
	defer known.mu.Unlock()
	if found, ok := known.byShim[program]; ok {
		return found
	}
	ownPath := func(program string) string {
		out, err := v.runOutside(ctx, program, question, os.DevNull)
		if err != nil || out.ExitCode != 0 {
			return ""
		}
		return strings.TrimSpace(out.Output)
	}
	found := ownPath(program)
	// An interpreter may not start without the variables that its shim sets.
	if !v.isOutside(found) || ownPath(found) != found {
		found = program
	}
	if known.byShim == nil {
		known.byShim = map[string]string{}
	}
	if ctx.Err() == nil {
		known.byShim[program] = found
	}
	return found
}

func isScript(program string) bool {
	f, err := os.Open(program)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	var start [2]byte
	_, err = io.ReadFull(f, start[:])
	return err == nil && string(start[:]) == "#!"
}
