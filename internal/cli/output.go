package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

const (
	// maxListDescription keeps a row of a list on one line.
	maxListDescription = 80
	// maxLongDescription is for lists in which a row may take two lines.
	maxLongDescription = 2 * maxListDescription
)

// rawControl matches what a terminal obeys and the JSON encoder leaves as it is.
var rawControl = regexp.MustCompile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// WantsJSON reports whether --output is json or jsonl.
func (inv *Invocation) WantsJSON() bool {
	return inv.output.value != outputText
}

// Note writes a line to standard error. The message may hold text from anybody's files.
func (inv *Invocation) Note(message string) {
	fmt.Fprintf(inv.Stderr, "muster: %s\n", report.Inert(message))
}

// closeAndNote is for a close whose failure does not change the exit code.
func (inv *Invocation) closeAndNote(c io.Closer) {
	if err := c.Close(); err != nil {
		inv.Note(err.Error())
	}
}

// textOut is standard output, for a result as text. It drops what it gets if JSON is wanted.
func (inv *Invocation) textOut() io.Writer {
	if inv.WantsJSON() {
		return io.Discard
	}
	return inv.Stdout
}

// PrintText writes text that may come from anybody's files to standard output, unless JSON is wanted.
func (inv *Invocation) PrintText(format string, args ...any) {
	fmt.Fprint(inv.textOut(), text.Printable(fmt.Sprintf(format, args...)))
}

// PrintTable is [Invocation.PrintText] for rows in aligned columns, each on one line. It changes rows.
func (inv *Invocation) PrintTable(rows [][]string) {
	table := tabwriter.NewWriter(inv.textOut(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.OneLine(text.Printable(cell))
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // Exit reports lost output
}

// PrintList writes entries if JSON is wanted, and otherwise rows, of which the first is the heading.
// ifEmpty, if set, is a note that takes the place of a table which has only its heading.
func (inv *Invocation) PrintList(entries any, rows [][]string, ifEmpty string) {
	switch {
	case inv.WantsJSON():
		inv.PrintJSON(entries)
	case len(rows) == 1 && ifEmpty != "":
		inv.Note(ifEmpty)
	default:
		inv.PrintTable(rows)
	}
}

// PrintJSON writes v on one line of standard output, if JSON is wanted.
func (inv *Invocation) PrintJSON(v any) {
	if !inv.WantsJSON() {
		return
	}
	line, err := marshalInert(v)
	if err != nil {
		fmt.Fprintf(inv.Stderr, "muster: write the result: %v\n", err)
		return
	}
	fmt.Fprintf(inv.Stdout, "%s\n", line)
}

// marshalInert returns v as JSON in which nothing is left for a terminal to obey.
func marshalInert(v any) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	escaped := rawControl.ReplaceAllFunc(bytes.TrimSpace(line.Bytes()), func(control []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(control)[0])
	})
	return escaped, err
}

// PrintResult writes a result to standard output, in the form that --output asks for.
func (inv *Invocation) PrintResult(result orchestrator.Result) {
	began := result.Run != ""
	switch inv.output.value {
	case outputJSON:
		inv.PrintJSON(result)
	case outputJSONL:
		if !began { // a run's own last event holds its result
			inv.PrintJSON(orchestrator.Event{Time: time.Now().UTC(), Type: orchestrator.EventRunFinished, Result: &result})
		}
	case outputText:
		if began {
			printPlainResult(inv.Stdout, result)
		}
	}
}

func printPlainResult(out io.Writer, result orchestrator.Result) {
	if result.Items != nil {
		ui.PrintBatchResult(out, result)
	} else {
		ui.PrintResult(out, result)
	}
}

// neverNil makes an empty list print as [] in JSON, and not as null.
func neverNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// indent puts prefix before each line of s but the first.
func indent(s, prefix string) string {
	return strings.ReplaceAll(s, "\n", "\n"+prefix)
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// checkedWriter keeps a stream's first failure, so that a result cut short by a full disk does not exit 0.
// It ignores a closed pipe, since a reader such as head closes it on purpose.
type checkedWriter struct {
	io.Writer
	err atomic.Pointer[error]
}

func (c *checkedWriter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		c.err.CompareAndSwap(nil, &err)
	}
	return n, err
}

// The levels of a [finding], and of a [diagnosis].
const (
	levelOK       = "ok"
	levelShadowed = "shadowed"
	levelWarning  = "warning"
	levelError    = "error"
)

// finding is one line of agents check or skills check.
type finding struct {
	// Level is "error" for a file that was left out, "shadowed" or "warning".
	Level   string `json:"level"`
	Path    string `json:"path"`
	Message string `json:"message"`
}

func warning(path, message string) finding {
	return finding{Level: levelWarning, Path: path, Message: message}
}

// printFindings ends a check, which fails only if a file was left out. checked says what was looked at.
func printFindings(inv *Invocation, findings []finding, checked string) {
	errorCount := 0
	for _, f := range findings {
		if f.Level == levelError {
			errorCount++
			inv.exitCode = exitIncomplete
		}
	}
	inv.PrintJSON(neverNil(findings))
	for _, f := range findings {
		inv.PrintText("%s: %s: %s\n", f.Level, f.Path, f.Message)
	}
	inv.PrintText("%s, %s, %s\n", checked, text.Count(errorCount, "error"), text.Count(len(findings)-errorCount, "warning"))
}

// warnSkipped names the files that could not be loaded, and so are missing from a list.
func warnSkipped(inv *Invocation, project *app.Project) {
	for _, notice := range project.Skipped() {
		inv.Note(notice)
	}
}
