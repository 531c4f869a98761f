package tools

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/text"
)

const (
	// maxMatchBytes leaves room in the answer to name the files whose lines did not fit.
	maxMatchBytes = maxListBytes - 1500
	// maxUnshownBytes and maxUnreadBytes share that room between the two lists of names.
	maxUnshownBytes = 1000
	maxUnreadBytes  = 300
	// batchFiles is how many neighbouring files go to one goroutine, which then opens their folder once.
	batchFiles = 16
)

type grepArgs struct {
	Pattern string `json:"pattern" jsonschema:"regular expression; start with (?i) to ignore case"`
	Path    string `json:"path,omitempty" jsonschema:"file or folder to search"`
	Glob    string `json:"glob,omitempty" jsonschema:"only files like *.go"`
}

func (v *view) grep(ctx context.Context, in grepArgs) (string, error) {
	if in.Pattern == "" {
		return "", faultf(faultArguments, "pattern is empty. Give the text to search for, or list files with glob.")
	}
	if strings.Contains(in.Glob, ",") && !strings.Contains(in.Glob, "{") {
		in.Glob = "{" + strings.ReplaceAll(in.Glob, ", ", ",") + "}"
	}
	s, err := v.find(ctx, in.Path, in.Glob)
	if err != nil {
		return "", err
	}
	found, note, err := searchPattern(ctx, s, in.Pattern)
	if err != nil {
		return "", err
	}
	return note + found.report(s, in.Pattern) + s.privateNote(), ctx.Err()
}

// searchPattern searches for a regular expression, or for the same text taken literally if
// that is what the model must have meant. In that case the note says so.
func searchPattern(ctx context.Context, s selection, pattern string) (found findings, note string, err error) {
	m, err := newMatcher(pattern)
	if err != nil {
		plain, err := newMatcher(regexp.QuoteMeta(pattern))
		if err != nil {
			return nil, "", faultf(faultArguments, "the pattern is too large. Search for a short part of it.")
		}
		return search(ctx, s, plain), "[The pattern is not a valid Go regular expression, so it was searched as plain text.]\n", nil
	}
	found = search(ctx, s, m)

	// Code such as f(x) or a[0] is a valid expression that does not match itself.
	looksLikeCode := strings.ContainsAny(pattern, "([$+") && !strings.ContainsAny(pattern, `\|`)
	if found.matched() || !looksLikeCode {
		return found, "", nil
	}
	if plain, err := newMatcher(regexp.QuoteMeta(pattern)); err == nil {
		if again := search(ctx, s, plain); again.matched() {
			return again, "[The pattern matches only as plain text.]\n", nil
		}
	}
	return found, "", nil
}

// findings are the results of a search, file by file.
type findings []hits

func (f findings) matched() bool {
	return slices.ContainsFunc(f, func(h hits) bool { return len(h.lines) > 0 || h.more })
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
	found := make(findings, len(s.files))
	var next atomic.Int64  // the first file that no goroutine has claimed
	var spent atomic.Int64 // the bytes of the lines found so far
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(s.files)/batchFiles+1) {
		group.Go(func() {
			sc := newScanner(s.area.root, m, s.redact)
			defer sc.close()
			for ctx.Err() == nil {
				// Loading before claiming counts only earlier files, so the answer never depends on timing.
				room := maxMatchBytes - int(spent.Load())
				from := int(next.Add(batchFiles)) - batchFiles
				if from >= len(s.files) {
					return
				}
				for i := from; i < min(from+batchFiles, len(s.files)); i++ {
					shown := func() string { return s.show(s.files[i]) }
					found[i] = sc.scan(ctx, s.files[i], shown, room)
					for _, line := range found[i].lines {
						room -= len(line)
						spent.Add(int64(len(line)))
					}
				}
			}
		})
	}
	group.Wait()
	return found
}

func (f findings) report(s selection, pattern string) string {
	var b strings.Builder
	var unshown, unread []string
	searched := 0
	for i, h := range f {
		shown := 0
		for shown < len(h.lines) && b.Len() < maxMatchBytes {
			b.WriteString(h.lines[shown])
			shown++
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
	if !f.matched() {
		fmt.Fprintf(&b, "No matches in %s. %s\n", text.Count(searched, "text file"), cmp.Or(patternHint(pattern), ignoredHint))
	}
	if len(unshown) > 0 {
		fmt.Fprintf(&b, "[More matches in %s: %s. Narrow the pattern, path or glob to see them.]\n",
			text.Count(len(unshown), "file"), text.Clip(strings.Join(unshown, ", "), maxUnshownBytes))
	}
	if len(unread) > 0 {
		fmt.Fprintf(&b, "[Could not read %s: %s]\n", text.Count(len(unread), "file"), text.Clip(strings.Join(unread, ", "), maxUnreadBytes))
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
