package report

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// runnerVariables are set by the CI services whose runners take commands from a job's output.
var runnerVariables = []string{"GITHUB_ACTIONS", "GITEA_ACTIONS", "FORGEJO_ACTIONS", "TF_BUILD", "TEAMCITY_VERSION", "GITLAB_CI"}

// Guard returns a [Log] on w if the environment is that of such a service, and otherwise w.
func Guard(w io.Writer, getenv func(string) string) io.Writer {
	if slices.ContainsFunc(runnerVariables, func(name string) bool { return getenv(name) != "" }) {
		return &Log{out: w}
	}
	return w
}

// lookBehind is longer than any marker, so that one which is split among writes is found.
const lookBehind = 32

// Log is a stream that a runner reads. It breaks up each command in what is written to it, but for those
// of [Annotations]. A line of JSON keeps its value. It holds nothing back, and is safe for concurrent use.
type Log struct {
	mu  sync.Mutex
	out io.Writer
	// lineEnd is the last bytes of an unfinished line, and inJSON says that the line began as an object or a list of them.
	lineEnd []byte
	inJSON  bool
}

// Write implements [io.Writer].
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var safe bytes.Buffer
	for line := range bytes.Lines(p) {
		l.escape(&safe, line)
	}
	if _, err := l.out.Write(safe.Bytes()); err != nil {
		return 0, err
	}
	return len(p), nil
}

// escape adds to safe the next part of a line, with the last byte of each command escaped.
func (l *Log) escape(safe *bytes.Buffer, part []byte) {
	if len(l.lineEnd) == 0 {
		l.inJSON = bytes.HasPrefix(part, []byte(`{"`)) || bytes.HasPrefix(part, []byte(`[{"`))
	}
	line := slices.Concat(l.lineEnd, part)
	written := len(l.lineEnd)
	for _, found := range command.FindAllIndex(line, -1) {
		last := found[1] - 1
		if last < written {
			continue
		}
		safe.Write(line[written:last])
		if l.inJSON {
			fmt.Fprintf(safe, `\u%04x`, line[last])
		} else {
			fmt.Fprintf(safe, `\%c`, line[last])
		}
		written = last + 1
	}
	safe.Write(line[written:])

	l.lineEnd = nil
	if !bytes.HasSuffix(part, []byte("\n")) {
		l.lineEnd = line[max(0, len(line)-lookBehind):]
	}
}

// writeCommands writes whole lines for the runner to obey.
func (l *Log) writeCommands(lines string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lineEnd) > 0 {
		lines = "\n" + lines
		l.lineEnd = nil
	}
	_, err := io.WriteString(l.out, lines)
	return err
}

var (
	fileHeader = regexp.MustCompile(`(?m)^diff --git `)
	indexLine  = regexp.MustCompile(`(?m)^index ([0-9a-f]+)\.\.([0-9a-f]+).*\n`)
)

// PatchFor returns a patch of git's, which has full ids and no renames, in a form that still applies once it has
// passed through w. A patch has no escapes, so for a [Log], each file whose part holds a command gets a binary
// hunk, with its lines before it as comments. binary returns the hunk that leads from one blob to another.
func PatchFor(w io.Writer, patch string, binary func(from, to string) (string, error)) (string, error) {
	if _, guarded := w.(*Log); !guarded {
		return patch, nil
	}
	var safe strings.Builder
	for _, part := range fileHeader.Split(patch, -1)[1:] {
		if !command.MatchString(part) {
			safe.WriteString("diff --git " + part)
			continue
		}
		names, rest, _ := strings.Cut(part, "\n")
		if index := indexLine.FindStringSubmatchIndex(rest); index != nil {
			for line := range strings.Lines(rest[index[1]:]) {
				safe.WriteString("# " + line)
			}
			hunk, err := binary(rest[index[2]:index[3]], rest[index[4]:index[5]])
			if err != nil {
				return "", err
			}
			rest = rest[:index[1]] + hunk
		}
		safe.WriteString("diff --git " + escapeNames(names) + "\n" + rest)
	}
	return safe.String(), nil
}

// escapeNames takes the two equal names of a file's header, and hides the markers in them by git's own quoting.
func escapeNames(names string) string {
	if !marker.MatchString(names) {
		return names
	}
	if !strings.HasPrefix(names, `"`) {
		middle := len(names) / 2
		names = `"` + names[:middle] + `" "` + names[middle+1:] + `"`
	}
	return strings.NewReplacer("[", `\133`, ":", `\072`).Replace(names)
}
