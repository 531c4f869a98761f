package tools

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	// maxMatchBytes leaves room in the answer to name the files whose lines did not fit.
	maxMatchBytes = maxListBytes - 1500
	// batchFiles neighbouring files go to one goroutine, which then opens their folder once.
	batchFiles = 16
)

type grepArgs struct {
	Pattern string `json:"pattern" jsonschema:"regular expression; start with (?i) to ignore case"`
	Path    string `json:"path,omitempty" jsonschema:"file or folder to search"`
	Glob    string `json:"glob,omitempty" jsonschema:"only files like *.go"`
}

func (v *view) grep(ctx context.Context, in grepArgs) (workers.Result, error) {
	if in.Pattern == "" {
		return workers.Result{}, faultf(faultArguments, "pattern is empty. Give the text to search for, or list files with glob.")
	}
	if strings.Contains(in.Glob, ",") && !strings.Contains(in.Glob, "{") {
		in.Glob = "{" + strings.ReplaceAll(in.Glob, ", ", ",") + "}"
	}
	s, err := v.find(ctx, in.Path, in.Glob)
	if err != nil {
		return workers.Result{}, err
	}
	note, plain := "", regexp.QuoteMeta(in.Pattern)
	m, err := newMatcher(in.Pattern)
	if err != nil {
		note = "[The pattern is not a valid Go regular expression, so it was searched as plain text.]\n"
		if m, err = newMatcher(plain); err != nil {
			return workers.Result{}, faultf(faultArguments, "the pattern is too large. Search for a short part of it.")
		}
	}
	found := search(ctx, s, m)
	// Code such as f(x) or a[0] is a valid expression that does not match itself.
	if found.matched == 0 && note == "" && strings.ContainsAny(in.Pattern, "([$+") && !strings.ContainsAny(in.Pattern, `\|`) {
		if m, err := newMatcher(plain); err == nil {
			if again := search(ctx, s, m); again.matched > 0 {
				found, note = again, "[The pattern matches only as plain text.]\n"
			}
		}
	}
	return workers.Result{Text: note + found.report(s, in.Pattern)}, ctx.Err()
}

// findings are the results of a search, file by file.
type findings struct {
	files   []hits
	matched int
}

// hits are what one file gave.
type hits struct {
	lines   []string // ready to show
	more    bool     // it has matches beyond those
	binary  bool
	failure error
}

// search scans the files in parallel. Once earlier files have filled the answer,
// it only asks of each later one whether it matches at all.
func search(ctx context.Context, s selection, m *matcher) findings {
	found := findings{files: make([]hits, len(s.files))}
	var next, spent atomic.Int64
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(s.files)/batchFiles+1) {
		group.Go(func() {
			sc := newScanner(s.area.root, m)
			defer sc.close()
			for ctx.Err() == nil {
				// Loading before claiming counts only earlier files, so the answer never depends on timing.
				room := maxMatchBytes - int(spent.Load())
				from := int(next.Add(batchFiles)) - batchFiles
				if from >= len(s.files) {
					return
				}
				for i := from; i < min(from+batchFiles, len(s.files)); i++ {
					found.files[i] = sc.scan(ctx, s.files[i], func() string { return s.show(s.files[i]) }, room)
					for _, line := range found.files[i].lines {
						room -= len(line)
						spent.Add(int64(len(line)))
					}
				}
			}
		})
	}
	group.Wait()
	for _, h := range found.files {
		if len(h.lines) > 0 || h.more {
			found.matched++
		}
	}
	return found
}

func (f findings) report(s selection, pattern string) string {
	var b strings.Builder
	var unshown, unread []string
	searched := 0
	for i, h := range f.files {
		shown := 0
		for ; shown < len(h.lines) && b.Len() < maxMatchBytes; shown++ {
			b.WriteString(h.lines[shown])
		}
		switch {
		case shown < len(h.lines) || h.more:
			unshown = append(unshown, s.show(s.files[i]))
		case h.failure != nil:
			unread = append(unread, s.show(s.files[i]))
		case !h.binary:
			searched++
		}
	}
	if f.matched == 0 {
		fmt.Fprintf(&b, "No matches in %s. %s\n", text.Count(searched, "text file"), cmp.Or(patternHint(pattern), ignoredHint))
	}
	if len(unshown) > 0 {
		fmt.Fprintf(&b, "[More matches in %s: %s. Narrow the pattern, path or glob to see them.]\n",
			text.Count(len(unshown), "file"), text.Clip(strings.Join(unshown, ", "), 1000))
	}
	if len(unread) > 0 {
		fmt.Fprintf(&b, "[Could not read %s: %s]\n", text.Count(len(unread), "file"), text.Clip(strings.Join(unread, ", "), 300))
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// patternHint names a habit from other tools that would explain a lack of matches.
func patternHint(pattern string) string {
	switch {
	case strings.Contains(pattern, "\n"), strings.Contains(pattern, `\n`):
		return "A match cannot span lines: search for one of them."
	case strings.Contains(pattern, `\|`):
		return `For alternatives, write a|b, not a\|b.`
	}
	return ""
}
