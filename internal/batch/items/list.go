package items

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/text"
)

func (l *loader) fromList(ctx context.Context, src Source) ([]batch.Item, error) {
	list, err := openList(src)
	if err != nil {
		return nil, err
	}
	defer list.Close()
	data, err := io.ReadAll(io.LimitReader(list, maxListBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxListBytes {
		return nil, fmt.Errorf("the list is larger than %d MiB; split it into several batches", maxListBytes>>20)
	}
	return l.parseList(ctx, strings.ToLower(filepath.Ext(src.List)), data)
}

func openList(src Source) (io.ReadCloser, error) {
	if src.List == "-" {
		if src.Stdin == nil {
			return nil, errors.New("there is no standard input; give the path of a list")
		}
		return io.NopCloser(src.Stdin), nil
	}
	name := src.List
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(name) {
		name = filepath.Join(src.Dir, name)
		info, err = os.Stat(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no such file; give the path of a list, or - for standard input")
	}
	if err == nil && info.IsDir() {
		return nil, errors.New("that is a folder; select its files with --files")
	}
	return os.Open(name)
}

// parseList reads a list in any of its forms. ext is the extension of its file, in lower case.
func (l *loader) parseList(ctx context.Context, ext string, data []byte) ([]batch.Item, error) {
	isZip := bytes.HasPrefix(data, []byte("PK\x03\x04"))
	isOldExcel := bytes.HasPrefix(data, []byte("\xD0\xCF\x11\xE0"))
	if isZip || isOldExcel {
		return nil, errors.New("that is a spreadsheet or an archive; save the sheet as CSV")
	}
	c := newCollector(ctx, l)
	if err := c.read(ext, data); err != nil {
		return nil, err
	}
	return c.finish()
}

// read finds out which form a list has, and adds its rows.
func (c *collector) read(ext string, data []byte) error {
	s, err := text.Decode(data)
	if errors.Is(err, text.ErrBinary) {
		if err := checkNULs(data); err != nil {
			return err
		}
		return c.readLines(string(data), "\x00")
	}
	if err != nil {
		return err
	}
	s = unfence(s)
	if trim(s) == "" {
		return nil
	}
	// Growing would hold two copies of a long list at once.
	c.items = make([]batch.Item, 0, min(strings.Count(s, "\n")+1, maxItems))
	if ext == ".json" || ext == ".jsonl" || ext == ".ndjson" || looksLikeJSON(s) {
		return c.readJSON(s, ext)
	}
	declaredTable := ext == ".csv" || ext == ".tsv" || ext == ".tab"
	if !declaredTable && c.isBulleted(s, ext) {
		return c.readBullets(s, ext)
	}
	s, isMarkdown := c.onlyMarkdownTable(s)
	if t, ok := c.findTable(s, declaredTable || isMarkdown); ok {
		return c.readTable(s, t)
	}
	return c.readLines(s, "\n")
}

// unfence blanks the lines of a Markdown code fence around s, and keeps the numbers of the others.
func unfence(s string) string {
	body, closed := strings.CutSuffix(strings.TrimRight(s, " \n"), "\n```")
	if i := strings.IndexByte(body, '\n'); closed && i > 0 && strings.HasPrefix(body, "```") {
		return body[i:]
	}
	return s
}

// checkNULs accepts the output of find -print0 and git ls-files -z, and explains other data with NULs.
func checkNULs(data []byte) error {
	isControl := func(r rune) bool { return r != 0 && r < '\t' || r > '\r' && r < ' ' }
	if !utf8.Valid(data) || bytes.Contains(data, []byte{0, 0}) || bytes.ContainsFunc(data, isControl) {
		return errors.New("that is not a text file; save the list as plain lines, CSV or JSON Lines")
	}
	lines := bytes.Count(data, []byte("\n"))
	nulsEndNames := bytes.HasSuffix(data, []byte{0}) && bytes.Count(data, []byte{0}) > lines
	if lines == 0 || nulsEndNames {
		return nil
	}
	before, _, _ := bytes.Cut(data, []byte{0})
	return nulError(bytes.Count(before, []byte("\n")) + 1)
}

func nulError(line int) error { return fmt.Errorf("line %d holds a NUL character; remove it", line) }

// readLines takes each line as one item, whatever it holds.
func (c *collector) readLines(s, end string) error {
	allQuoted := true // every line is a JSON string
	for line := range strings.SplitSeq(s, end) {
		line = trim(line)
		if line != "" {
			allQuoted = allQuoted && line[0] == '"' && json.Valid([]byte(line))
		}
	}
	n := 0
	for line := range strings.SplitSeq(s, end) {
		n++
		if trim(line) == "" {
			continue
		}
		// A path comes first, since "src\new.go" is also a JSON string.
		if (allQuoted || line != trim(line)) && !c.namesFile(line) {
			line = trim(line)
			if allQuoted {
				_ = json.Unmarshal([]byte(line), &line) // it is valid
			}
		}
		if err := c.addText(n, line, line, nil, ""); err != nil {
			return err
		}
	}
	return nil
}
