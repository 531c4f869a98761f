package ui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	nonEmpty := slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" })
	return strings.Join(nonEmpty, separator)
}

// FirstLine returns s up to its first newline.
func FirstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}

// Clock writes a duration as m:ss or h:mm:ss.
func Clock(d time.Duration) string {
	s := int(d.Round(time.Second).Seconds())
	if s >= 3600 {
		return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%d:%02d", s/60, s%60)
}

// CallDetail picks the argument that says most about a call.
func CallDetail(args json.RawMessage) string {
	var in struct{ Command, Cwd, Pattern, Path, Name, URL, Patch, Input, Title string }
	_ = json.Unmarshal(args, &in) // the tool reports bad arguments
	if in.Command != "" && in.Cwd != "" && in.Cwd != "." {
		return "cd " + in.Cwd + "; " + in.Command
	}
	_, patched, _ := strings.Cut(cmp.Or(in.Patch, in.Input), " File: ")
	firstPatched, _, _ := strings.Cut(patched, "\n")
	return cmp.Or(in.Command, in.Pattern, in.Path, in.Name, in.URL, firstPatched, in.Title)
}

// Compaction describes an [orchestrator.EventCompacted].
func Compaction(e orchestrator.Event) string {
	c := e.Compaction
	return fmt.Sprintf("context shortened from about %d to %d tokens (%s)", c.Before, c.After, c.Kind)
}

// Outcome says in a line how a task ended.
func Outcome(r *orchestrator.Report) string {
	s := string(r.Status)
	if r.Reason != "" {
		s += ": " + text.Clip(r.Reason, maxReason)
	}
	if len(r.Files) > 0 {
		s += ", " + Diffstat(r.Files)
	}
	if r.Verify == changeset.VerifyPassed || r.Verify == changeset.VerifyFailed {
		s += ", verification " + string(r.Verify)
	}
	return s
}

// Diffstat counts the files and lines that changed, as "2 files changed (+3 -1)".
func Diffstat(files []changeset.FileChange) string {
	if len(files) == 0 {
		return "no files changed"
	}
	return text.Count(len(files), "file") + " changed " + report.LineCounts(files)
}

// ShortDiffstat is [Diffstat] for a crowded line, as "2 files (+3 -1)".
func ShortDiffstat(files []changeset.FileChange) string {
	return text.Count(len(files), "file") + " " + report.LineCounts(files)
}

// Usage gives the requests, the tokens and any known cost.
func Usage(u workers.Usage) string {
	cachedPercent := 100 * u.CachedTokens / max(1, u.InputTokens)
	s := fmt.Sprintf("%s, %d tokens in (%d%% cached), %d out",
		text.Count(u.Requests, "request"), u.InputTokens, cachedPercent, u.OutputTokens)
	if u.CostUSD != nil {
		s += fmt.Sprintf(", $%.4f", *u.CostUSD)
	}
	if u.Unreported {
		s += ", cost unknown"
	}
	if u.Estimated {
		s += " (partly estimated)"
	}
	if u.Incomplete {
		s = "at least " + s + " (" + workers.IncompleteNote + ")"
	}
	return s
}

// Tokens gives the tokens in and out, marked if the figure is not exact.
func Tokens(u workers.Usage) string {
	return u.Mark() + fmt.Sprint(u.InputTokens+u.OutputTokens)
}

// Cost gives the dollars, or a dash if a price is unknown.
func Cost(u workers.Usage) string {
	if u.Unreported {
		return "unknown"
	}
	if u.CostUSD == nil {
		return "-"
	}
	return fmt.Sprintf("%s$%.4f", estimateMark(u), *u.CostUSD)
}

func estimateMark(u workers.Usage) string {
	if u.Estimated {
		return "~"
	}
	return ""
}
