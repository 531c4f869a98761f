package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/shell/shellword"
)

const (
	// extractTimeout and maxPDFTextBytes are enough for thousands of pages.
	extractTimeout  = 30 * time.Second
	maxPDFTextBytes = 16 << 20
)

// pdfText returns the text of each page of a PDF, by way of Poppler's pdftotext.
func (v *view) pdfText(ctx context.Context, data []byte) ([]string, error) {
	program := v.installed("pdftotext")
	if program == "" {
		return nil, errors.New("its text needs the program pdftotext, from the package poppler-utils or poppler, which is not installed")
	}
	var output cappedBuffer
	out, err := v.runParser(ctx, shellword.Quote(program)+" -q -layout -enc UTF-8 -eol unix - -", data, &output)
	switch {
	case err != nil:
		return nil, fmt.Errorf("pdftotext could not be run (%s)", v.hideRoot(err.Error()))
	case out.TimedOut || output.overflowed:
		return nil, errors.New("it has too much text. Take out some pages with pdftotext -f FIRST -l LAST")
	case out.ExitCode != 0:
		return nil, fmt.Errorf("pdftotext could not read it (exit code %d), so it may be damaged or need a password", out.ExitCode)
	}
	return strings.Split(strings.TrimSuffix(strings.ToValidUTF8(string(output.data), ""), "\f"), "\f"), nil
}

// runParser gives a stranger's file to a program. That gets the agent's sandbox, but with nothing
// to write to and no network. It shares no temporary folder with the agent's own commands.
func (v *view) runParser(ctx context.Context, line string, data []byte, output *cappedBuffer) (proc.Outcome, error) {
	input, err := v.saveInput(data)
	if err != nil {
		return proc.Outcome{}, err
	}
	defer os.Remove(input) //nolint:errcheck // it goes with the run's folder
	prepared := proc.Command{Dir: v.root, SpillDir: v.config.SpillDir}
	if v.config.Prepare != nil {
		v.config.Prepare(&prepared)
	}
	if box := prepared.Sandbox; box != nil {
		box.Writable = nil
		box.CacheDir = ""
		box.Network = false
		box.Hosts = nil
	}
	// It has no Secrets, since the caller must see whether the file holds one, and no SpillDir to save them in.
	command := proc.Command{
		Line:    line + " < " + shellword.Quote(input),
		Dir:     v.root,
		Env:     prepared.Env,
		Sandbox: prepared.Sandbox,
		Timeout: extractTimeout,
		Tee:     output,
	}
	var group proc.Group
	out, err := group.Run(ctx, command)
	return out, errors.Join(err, group.Close())
}

// saveInput returns the path of a new file with data, for a program in the sandbox to read. The caller removes it.
func (v *view) saveInput(data []byte) (string, error) {
	_ = os.MkdirAll(v.config.SpillDir, 0o700) // CreateTemp reports a failure
	input, err := os.CreateTemp(v.config.SpillDir, "input-")
	if err != nil {
		return "", err
	}
	_, err = input.Write(data)
	err = errors.Join(err, input.Close())
	if err != nil {
		return "", errors.Join(err, os.Remove(input.Name()))
	}
	return input.Name(), nil
}

// cappedBuffer is a writer that keeps at most maxPDFTextBytes.
type cappedBuffer struct {
	data       []byte
	overflowed bool
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	b.overflowed = b.overflowed || len(b.data)+len(p) > maxPDFTextBytes
	if !b.overflowed {
		b.data = append(b.data, p...)
	}
	return len(p), nil
}
