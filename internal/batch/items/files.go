package items

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/files/pathglob"
	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/text"
)

// wholeBytes is the size from which a file is searched as a stream, which is slower.
const wholeBytes = 16 << 20

// A filter is --files and --grep together.
type filter struct {
	globs []pathglob.Glob
	grep  *regexp.Regexp // nil without --grep
}

func newFilter(p *project, files []string, grep string) (filter, error) {
	var f filter
	for _, s := range files {
		g := pathglob.Parse(s)
		g.Pattern = p.relative(g.Pattern)
		literal := literalStart(p, g.Pattern)
		if g.Check("--files") != nil { // a name need not be a valid pattern
			g.Pattern = literal
		} else if path.Clean(literal) != path.Clean(g.Pattern) {
			g.Literal = path.Clean(literal)
		}
		if err := g.Check("--files"); err != nil {
			return f, err
		}
		f.globs = append(f.globs, g)
	}
	if grep == "" {
		return f, nil
	}
	var err error
	f.grep, err = CompileGrep(grep)
	return f, err
}

// literalStart escapes as much of a pattern as names something that exists, such as app/[id].
func literalStart(p *project, pattern string) string {
	for end := len(pattern); end > 0; end = strings.LastIndexByte(pattern[:end], '/') {
		if start := path.Clean(pattern[:end]); p.isFolder(start) || p.isFile(start) {
			return pathglob.Escape(start) + pattern[end:]
		}
	}
	return pattern
}

// selectFiles returns the sorted files that are not ignored, are wanted and pass f.
func (l *loader) selectFiles(ctx context.Context, f filter, wanted func(string) bool) ([]string, error) {
	files, err := walk.Walker{}.WithTracked().Files(ctx, l.root, ".")
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, l.inventory().lacks)
	for _, g := range f.globs {
		if !g.Excludes && !slices.ContainsFunc(files, g.Matches) {
			l.notef("--files %q matches no file. %s", g.Typed, globHint(g.Typed))
		}
	}
	files = slices.DeleteFunc(files, func(file string) bool { return !pathglob.Selects(f.globs, file) || !wanted(file) })
	if f.grep == nil {
		return files, nil
	}
	return l.search(ctx, f.grep, files)
}

func globHint(typed string) string {
	switch {
	case strings.Contains(typed, `\`):
		return "Write / between folders."
	case strings.ContainsAny(typed, ", ") && !strings.Contains(typed, "{"):
		return "Give --files once for each pattern."
	}
	return "Patterns start at the project's folder, and ignored or private files never match."
}

// search returns the files that hold re.
func (l *loader) search(ctx context.Context, re *regexp.Regexp, files []string) ([]string, error) {
	held := make([]bool, len(files))
	errs := make([]error, len(files))
	var next atomic.Int64
	var group sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			var buf bytes.Buffer
			for ctx.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= len(files) {
					return
				}
				held[i], errs[i] = holds(filepath.Join(l.bases[0], files[i]), re, &buf)
			}
		})
	}
	group.Wait()
	var found, unread []string
	for i, file := range files {
		if errs[i] != nil {
			unread = append(unread, file)
		} else if held[i] {
			found = append(found, file)
		}
	}
	if len(unread) > 0 {
		l.notef("--grep could not read %s: %s", text.Count(len(unread), "file"), text.List(unread))
	}
	return found, ctx.Err()
}

// holds reports whether a text file has a match for re. It uses buf as scratch space.
func holds(name string, re *regexp.Regexp, buf *bytes.Buffer) (bool, error) {
	f, err := os.Open(name)
	if err != nil {
		return false, err
	}
	defer f.Close() //nolint:errcheck // only read
	buf.Reset()
	if _, err := buf.ReadFrom(io.LimitReader(f, wholeBytes)); err != nil {
		return false, err
	}
	format, err := text.FormatOf(buf.Bytes())
	switch {
	case err != nil:
		return false, nil // binary
	case buf.Len() < wholeBytes:
		return re.MatchString(format.Decode(buf.Bytes())), nil
	}
	return re.MatchReader(bufio.NewReader(format.NewReader(io.MultiReader(buf, f)))), nil
}
