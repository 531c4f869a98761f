package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/sandbox/confine"
	"github.com/muster/muster/internal/text"
)

// A hinter reads a failed command's output for signs of the sandbox. Programs offer nothing
// better than their wording, so it checks what it can against the layout and the machine.
type hinter struct {
	confine.Layout
	dir, networkSetting string
	whyReadOnly         string
	whyNoHosts          string
	private             []string // the Policy's, resolved
	original            string   // the Policy's, resolved
	command             string   // the program's arguments
	support             Support
	hasHosts            bool
	refusal             func() string // what the proxy has refused since the program started, or ""
}

// notExecutable is the shell's exit code for a file that lacks the right to run.
const notExecutable = 126

// failurePatterns match what programs print when the sandbox stops them.
type failurePatterns struct {
	refusal *regexp.Regexp // the reason why a file was refused
	// The path comes before the reason from C, Go and Java, and after it from Python and Node.
	before, after *regexp.Regexp
}

// patterns are compiled on need, since every start of muster would otherwise pay for them.
var patterns = sync.OnceValue(func() failurePatterns {
	const refusal = `(read-only file system|permission denied|operation not permitted|no such file or directory)`
	const quotedPath = `['"‘` + "`" + `]([^'"’` + "`" + `]+)['"’` + "`" + `]`
	return failurePatterns{
		refusal: regexp.MustCompile(`(?i)` + refusal),
		before:  regexp.MustCompile(`(?i)(?:` + quotedPath + `|([^\s:]+))(?:: (?:connect: )?| \()` + refusal),
		after:   regexp.MustCompile(`(?i)` + refusal + `[:,][\w ]* ['"]([^'"]+)['"]`),
	}
})

// crossDevice matches the error with which Landlock's first version refuses a rename.
var crossDevice = text.Regexp(`(?i)cross-device link|\bEXDEV\b|\bos error 18\b|CrossesDevices`)

func (h hinter) hint(code int, output string, withheld []string) string {
	if code == 0 {
		return ""
	}
	if hint := h.networkHint(output); hint != "" {
		return hint
	}
	if h.support.NoRenames && crossDevice().MatchString(output) {
		return "This kernel's Landlock (ABI 1) refuses to rename or link a file into another folder, which Cargo and uv need. " +
			"Linux 5.19 or later allows it (on Ubuntu 22.04, install linux-generic-hwe-22.04); `sandbox.mode: off` does too, but confines nothing."
	}
	for line := range strings.Lines(output) {
		if hint := h.fileHint(line, code); hint != "" {
			return hint
		}
	}
	words := strings.FieldsFunc(output, func(r rune) bool { return !inVariableName(r) })
	for _, name := range withheld {
		if slices.Contains(words, name) {
			return fmt.Sprintf("The sandbox withholds the variable %s; naming it in `sandbox.env` lets it through.", name)
		}
	}
	return ""
}

func inVariableName(r rune) bool {
	return r == '_' || ('0' <= r && r <= '9') || ('A' <= r && r <= 'Z') || ('a' <= r && r <= 'z')
}

// fileHint explains a line that reports a refused file, if it would not have been refused outside the sandbox.
func (h hinter) fileHint(line string, code int) string {
	p := patterns()
	if strings.HasSuffix(strings.TrimSpace(line), ": unsupported file type") && len(h.private) > 0 {
		return "Git cannot compare a tracked file that `sandbox.hide` keeps private; name the paths that you need, or leave it out with ':!PATH'."
	}
	reason := strings.ToLower(p.refusal.FindString(line))
	if reason == "" || strings.Contains(strings.ToLower(line), "warning:") { // a warning is not why it failed
		return ""
	}
	var name string
	if m := p.after.FindStringSubmatch(line); m != nil {
		name = m[2]
	} else if m := p.before.FindStringSubmatch(line); m != nil {
		name = m[1] + m[2]
	}
	if name == "" {
		if strings.Contains(line, "Read-only file system") {
			return h.writeHint("a write")
		}
		return ""
	}
	if !filepath.IsAbs(name) {
		// A bare word may be no file at all, as in "login: permission denied".
		surelyFile := strings.HasPrefix(reason, "read-only") || strings.ContainsAny(name, "./") || strings.Contains(line, "Permission denied")
		if !surelyFile {
			return ""
		}
		name = filepath.Join(h.dir, name)
	}
	source := h.Source(name)
	nearest := source
	for !ondisk.Exists(nearest) && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
	}
	missing := strings.HasPrefix(reason, "no such")
	switch path := confine.Resolve(nearest); {
	case h.Hides(path) && confine.Innermost(path, h.private) != "":
		return fmt.Sprintf("The sandbox hides %s, since it is private; a line that starts with ! in `sandbox.hide` shows a file again.", name)
	case h.Hides(path) && confine.Within(path, h.original):
		return fmt.Sprintf("This command works in a copy of %s, and the sandbox hides the original; use a relative path in place of %s.", h.original, name)
	case h.Hides(path) && (nearest == source || !missing):
		return fmt.Sprintf("The sandbox hides %s, since it may hold credentials or is muster's own; only naming it in `sandbox.writable` opens it.", name)
	case missing || h.Writes(path) || code == notExecutable || !mayWrite(path):
		return ""
	case confine.Innermost(path, h.Protected) != "":
		return fmt.Sprintf("The sandbox keeps %s read-only, and `sandbox.writable` does not change that.", confine.Innermost(path, h.Protected))
	case isSocket(path):
		return fmt.Sprintf("The sandbox refused a connection to %s; naming it in `sandbox.writable` allows that.", name)
	}
	return h.writeHint("a write to " + name + ",")
}

func (h hinter) writeHint(write string) string {
	if h.whyReadOnly != "" {
		return "The sandbox refused a write: " + h.whyReadOnly + "."
	}
	return "The sandbox refused " + write + " outside the folders that this command may change; `sandbox.writable` can add one."
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeSocket != 0
}
