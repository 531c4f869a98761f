package tools

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
)

// headBytes is enough of a file to tell its format.
const headBytes = 64 << 10

type readArgs struct {
	Path    string `json:"path" jsonschema:"relative to the project root"`
	Offset  int    `json:"offset,omitempty" jsonschema:"first line, from 1"`
	Limit   int    `json:"limit,omitempty" jsonschema:"number of lines"`
	Outline bool   `json:"outline,omitempty" jsonschema:"declarations only"`

	// Column pages through a line that is too long to show. The notice on such a line tells the agent about it.
	Column int `json:"column,omitempty" jsonschema:"-"`
	// Within is for muster's own calls: all the lines asked for in at most this many bytes, or a refusal.
	Within int `json:"within,omitempty" jsonschema:"-"`
	// Plain asks for the whole text in a code fence, without line numbers. It needs Within.
	Plain bool `json:"plain,omitempty" jsonschema:"-"`
	// EndLine and ViewRange are how other agents' tools name lines. A last line of -1 is the file's end.
	EndLine   int   `json:"end_line,omitempty" jsonschema:"-"`
	ViewRange []int `json:"view_range,omitempty" jsonschema:"-"`
}

// settleLines leaves Offset and Limit to say which lines are asked for.
func (in *readArgs) settleLines() error {
	if len(in.ViewRange) > 0 {
		if len(in.ViewRange) != 2 || in.Offset > 1 || in.EndLine != 0 {
			return faultf(faultArguments, "view_range must be a first and a last line, and stand alone. Use offset and limit.")
		}
		in.Offset = in.ViewRange[0]
		in.EndLine = in.ViewRange[1]
	}
	if in.Offset < 0 {
		return faultf(faultArguments, "offset must be a line number, from 1.")
	}
	in.Offset = max(in.Offset, 1)
	if in.EndLine == 0 || in.EndLine == -1 {
		return nil
	}
	count := in.EndLine - in.Offset + 1
	if in.EndLine < in.Offset || in.Limit > 0 && in.Limit != count {
		return faultf(faultArguments, "the last line comes before the first, or disagrees with limit. Use only offset and limit.")
	}
	in.Limit = count
	return nil
}

func (v *view) read(ctx context.Context, in readArgs) (string, error) {
	answer, err := v.readPlace(ctx, in)
	if err != nil && in.Within != 0 {
		v.touched = "" // muster passes on only the reason, so the file's instructions wait for the agent's own call
	}
	return answer, err
}

func (v *view) readPlace(ctx context.Context, in readArgs) (string, error) {
	if err := in.settleLines(); err != nil {
		return "", err
	}
	p, err := v.existing(ctx, in.Path)
	if err != nil {
		return "", err
	}
	switch {
	case p.info.IsDir() && in.Outline:
		return "", faultf(faultArguments, "%s is a folder, and only a file has an outline. Read it without one.", p.shown)
	case p.info.IsDir():
		return listFolder(p, in)
	case !p.info.Mode().IsRegular():
		return "", notFile(p)
	case in.Plain:
		return v.readPlain(p, in.Within)
	}
	return v.readFile(ctx, p, in)
}

func (v *view) readFile(ctx context.Context, p place, in readArgs) (string, error) {
	f, err := load(p)
	if err != nil {
		return "", err
	}
	format, err := text.FormatOf(f.data)
	if err != nil && p.area == v.project {
		v.seen.forget(p.rel)
	}
	book := f.notebook(f.data)
	switch {
	case f.isMedia():
		return v.readMedia(ctx, f, in)
	case err != nil:
		return "", binaryFile(p)
	case in.Outline:
		return v.readOutline(f, format, book, in)
	case book == nil:
		return v.readLines(ctx, f, format, in)
	}
	f.data = []byte(book.Text())
	f.large = false
	answer, err := v.readLines(ctx, f, text.Format{}, in)
	return answer + "\n" + cellsNotice, err
}

// readLines shows the lines of a text file that in asks for.
func (v *view) readLines(ctx context.Context, f file, format text.Format, in readArgs) (string, error) {
	p := f.place
	pg, err := f.page(ctx, format, in, v.config.Redact)
	if err != nil {
		return "", ioFault("read", p.shown, err)
	}
	if in.Within != 0 && pg.overflows {
		return "", tooLarge(p)
	}
	if pg.total > 0 && pg.last == 0 {
		return "", faultf(faultArguments, "%s has only %s. Use a smaller offset.", p.shown, text.Count(pg.total, "line"))
	}

	answer := pg.String()
	// To check a large file takes a pass over all of it, so that waits until a page gives cause.
	if !f.large || strings.ContainsRune(answer, utf8.RuneError) {
		valid, err := f.validIn(ctx, format)
		if err != nil {
			return "", err
		}
		if !valid {
			answer += "\n" + invalidNotice(format)
		}
	}
	if p.area == v.project {
		v.seen.record(p.rel, f.stamp)
	}
	return answer, nil
}

// page returns the lines of f that in asks for. It streams a large file, and stops after those lines.
func (f file) page(ctx context.Context, format text.Format, in readArgs, redact func(string) string) (page, error) {
	if !f.large {
		return readPage(strings.NewReader(redact(format.Decode(f.data))), in, true)
	}
	r, _, err := openRegular(f.area.root, f.rel)
	if err != nil {
		return page{}, err
	}
	defer r.Close() //nolint:errcheck // only read
	raw := bufio.NewReaderSize(cancellable{ctx: ctx, r: r}, headBytes)
	return readPage(format.NewReader(raw), in, false)
}

// readPlain shows a file to a caller that may write all of it back, so it refuses one that it cannot show exactly.
func (v *view) readPlain(p place, within int) (string, error) {
	if p.info.Size() > int64(min(within, maxEditBytes)) {
		return "", tooLarge(p)
	}
	f, err := load(p)
	if err != nil {
		return "", err
	}
	content, err := text.Decode(f.data)
	if errors.Is(err, text.ErrBinary) {
		return "", binaryFile(p)
	}
	if err != nil {
		return "", faultf(faultEncoding, "%s is %v.", p.shown, err)
	}
	if p.area == v.project {
		v.seen.record(p.rel, f.stamp)
	}
	return text.Fence(content), nil
}

func tooLarge(p place) error {
	return faultf(faultTooLarge, "%s is too large to show here (%d bytes).", p.shown, p.info.Size())
}

func binaryFile(p place) error {
	return faultf(faultBinary, "%s is a binary file of %d bytes, and cannot be shown. Choose a text file.", p.shown, p.info.Size())
}

// cancellable is a reader that fails once its context is done.
type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

func listFolder(p place, in readArgs) (string, error) {
	dir, err := p.area.root.OpenFile(p.rel, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", ioFault("list", p.shown, err)
	}
	defer dir.Close() //nolint:errcheck // only read
	entries, err := dir.ReadDir(-1)
	if err != nil {
		return "", ioFault("list", p.shown, err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" })
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	if len(entries) == 0 {
		return "[The folder is empty.]", nil
	}
	if in.Offset > len(entries) {
		return "", faultf(faultArguments, "%s holds only %s. Use a smaller offset.", p.shown, text.Count(len(entries), "name"))
	}
	var b strings.Builder
	for i, e := range entries[in.Offset-1:] {
		reachedLimit := in.Limit > 0 && i == in.Limit
		if reachedLimit || b.Len() > maxListBytes {
			fmt.Fprintf(&b, "[Names %d-%d of %d. Continue with offset=%d.]", in.Offset, in.Offset+i-1, len(entries), in.Offset+i)
			break
		}
		b.WriteString(quoted(e.Name()))
		if e.IsDir() {
			b.WriteByte('/')
		}
		b.WriteByte('\n')
	}
	return strings.TrimSuffix(b.String(), "\n"), nil
}
