package testlog

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/shellword"
)

// Ask returns env with the variables that make go test and pytest name their tests. The user's own values
// are kept, and win where the two disagree. A nil env stands for that of this process.
//
// pytest writes a report into reportDir, which must be absolute and writable. The report's name holds
// $MUSTER_STAGE, so give each command that shares the folder a value of its own.
//
// Three kinds of command can fail only with these variables: "go build $GOFLAGS" and its like, "pytest -p no:junitxml",
// and one that reads a report for which pytest's settings file asks. Try a failing command without them before blaming it.
func Ask(env []string, reportDir string) []string {
	if env == nil {
		env = os.Environ()
	}
	// Only go test knows this spelling of -v, so the other go commands ignore it.
	goFlags := "-test.v=true " + cmp.Or(lookup(env, "GOFLAGS"), savedGoFlags(env))
	report := filepath.Join(reportDir, "pytest-${MUSTER_STAGE}.xml")
	// The newer family of reports warns of record_property, which fails a test where warnings are errors.
	pytestOptions := "-o junit_family=xunit1 --junitxml=" + shellword.Quote(report) + " " + lookup(env, "PYTEST_ADDOPTS")

	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return strings.HasPrefix(entry, "GOFLAGS=") || strings.HasPrefix(entry, "PYTEST_ADDOPTS=")
	})
	return append(env, "GOFLAGS="+strings.TrimSpace(goFlags), "PYTEST_ADDOPTS="+strings.TrimSpace(pytestOptions))
}

// savedGoFlags returns what "go env -w" has stored, which the variable would hide.
func savedGoFlags(env []string) string {
	home := lookup(env, "HOME")
	config := cmp.Or(lookup(env, "XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	switch runtime.GOOS {
	case "darwin":
		config = filepath.Join(home, "Library/Application Support")
	case "windows":
		config = lookup(env, "APPDATA")
	}
	settings, _ := os.ReadFile(cmp.Or(lookup(env, "GOENV"), filepath.Join(config, "go", "env"))) // go ignores a file that it cannot read
	return lookup(strings.Split(string(settings), "\n"), "GOFLAGS")
}

// lookup returns the last value that entries give to name.
func lookup(entries []string, name string) string {
	for _, entry := range slices.Backward(entries) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
