package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/text"
)

const (
	// maxMatchBytes leaves room in the answer to name the files whose lines did not fit.
	maxMatchBytes = maxListBytes - 1500
	// maxUnshownBytes and maxUnreadBytes share that room between the lists of names.
	maxUnshownBytes = 1000
	maxUnreadBytes  = 300
	// batchFiles is how many neighbouring files go to one goroutine, which then opens their folder once.
	batchFiles = 16
)

func (v *view) grep(ctx context.Context, in grepArgs) (string, error) {
	q, err := in.query()
	if err != nil {
		return "", err
	}
	in.Glob = strings.ReplaceAll(strings.ReplaceAll(in.Glob, ", ", ","), " *", ",*")
	if strings.Contains(in.Glob, ",") && !strings.Contains(in.Glob, "{") {
		in.Glob = "{" + in.Glob + "}"
	}
	s, err := v.find(ctx, in.Path, in.Glob)
	if err != nil {
		return "", err
	}
	s.files = ofType(s.files, in.Type)
	found, note, err := searchPattern(ctx, s, q)
	if err != nil {
		return "", err
	}
	return note + found.report(s, q) + s.privateNote(), ctx.Err()
}

// searchPattern searches for a regular expression, or for the same text taken literally if
// that is what the model must have meant. In that case the note says so.
func searchPattern(ctx context.Context, s selection, q query) (found findings, note string, err error) {
	m, err := newMatcher(q.flags + q.pattern)
	if err != nil {
		plain, err := newMatcher(q.flags + regexp.QuoteMeta(q.pattern))
		if err != nil {
			return nil, "", faultf(faultArguments, "the pattern is too large. Search for a short part of it.")
		}
		return search(ctx, s, q, plain), "[The pattern is not a valid Go regular expression, so it was searched as plain text.]\n", nil
	}
	found = search(ctx, s, q, m)

	// Code such as f(x) or a[0] is a valid expression that does not match itself.
	looksLikeCode := strings.ContainsAny(q.pattern, "([$+") && !strings.ContainsAny(q.pattern, `\|`)
	if found.matched() || !looksLikeCode {
		return found, "", nil
	}
	if plain, err := newMatcher(q.flags + regexp.QuoteMeta(q.pattern)); err == nil {
		if again := search(ctx, s, q, plain); again.matched() {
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
func search(ctx context.Context, s selection, q query, m *matcher) findings {
	found := make(findings, len(s.files))
	var next atomic.Int64  // the first file that no goroutine has claimed
	var spent atomic.Int64 // the bytes of the lines found so far
	folders := walk.NewOpener(s.area.root)
	defer folders.Close()
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(s.files)/batchFiles+1) {
		group.Go(func() {
			sc := newScanner(folders, q, m, s.redact)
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

func (f findings) report(s selection, q query) string {
	var b strings.Builder
	var unshown, unread, tooLarge []string
	searched := 0
	linesLeft := q.maxLines
	for i, h := range f {
		shown := 0
		for shown < len(h.lines) && b.Len() < maxMatchBytes && linesLeft > 0 {
			b.WriteString(h.lines[shown])
			shown++
			linesLeft--
		}
		switch {
		case shown < len(h.lines) || h.more:
			unshown = append(unshown, s.show(s.files[i]))
		case errors.Is(h.failure, errTooLargeToSpan):
			tooLarge = append(tooLarge, s.show(s.files[i]))
		case h.failure != nil:
			unread = append(unread, s.show(s.files[i]))
		case !h.binary:
			searched++
		}
	}
	if !f.matched() {
		fmt.Fprintf(&b, "No matches in %s. %s\n", text.Count(searched, "text file"), cmp.Or(patternHint(q), ignoredHint))
	}
	if len(unshown) > 0 {
		fmt.Fprintf(&b, "[More matches in %s: %s. Narrow the pattern, path or glob to see them.]\n",
			text.Count(len(unshown), "file"), text.Clip(strings.Join(unshown, ", "), maxUnshownBytes))
	}
	if len(unread) > 0 {
		fmt.Fprintf(&b, "[Could not read %s: %s]\n", text.Count(len(unread), "file"), text.Clip(strings.Join(unread, ", "), maxUnreadBytes))
	}
	if len(tooLarge) > 0 {
		fmt.Fprintf(&b, "[Over %d MB, so search without multiline: %s]\n", maxEditBytes>>20, text.Clip(strings.Join(tooLarge, ", "), maxUnreadBytes))
	}
	return strings.TrimSuffix(strings.TrimPrefix(b.String(), passageStart), "\n")
}

// patternHint names a habit from other tools that would explain a lack of matches.
func patternHint(q query) string {
	hasLineEnd := strings.Contains(q.pattern, "\n") || strings.Contains(q.pattern, `\n`)
	switch {
	case hasLineEnd && !q.multiline:
		return "A match cannot span lines, unless you set multiline."
	case strings.Contains(q.pattern, `\|`):
		return `For alternatives, write a|b, not a\|b.`
	}
	return ""
}
