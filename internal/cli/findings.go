package cli

import (
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/text"
)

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
	if inv.WantsJSON() {
		inv.PrintJSON(neverNil(findings))
		return
	}
	for _, f := range findings {
		inv.Printf("%s: %s: %s\n", f.Level, f.Path, f.Message)
	}
	inv.Printf("%s, %s, %s\n", checked, text.Count(errorCount, "error"), text.Count(len(findings)-errorCount, "warning"))
}

// warnSkipped names the files that could not be loaded, and so are missing from a list.
func warnSkipped(inv *Invocation, project *app.Project) {
	for _, notice := range project.Skipped() {
		inv.Note(notice)
	}
}
