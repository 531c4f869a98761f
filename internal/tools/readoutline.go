package tools

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/outline"
	"github.com/muster/muster/internal/tools/notebook"
)

// maxEntryBytes holds most signatures whole.
const maxEntryBytes = 200

// readOutline lists what the lines that in asks for declare. It does not count as having seen them.
func (v *view) readOutline(f file, format text.Format, book *notebook.Notebook, in readArgs) (string, error) {
	var content string
	var entries []outline.Entry
	switch {
	case book != nil:
		content = v.config.Redact(book.Text())
		entries = notebook.Outline(content)
	case f.large:
		return "", faultf(faultTooLarge, "%s is over %d MB, too large for an outline. Use grep.", f.shown, maxEditBytes>>20)
	default:
		content = v.config.Redact(format.Decode(f.data))
		entries = outline.Of(f.rel, content)
	}

	var b strings.Builder
	for _, e := range entries {
		if e.First < in.Offset || in.Limit > 0 && e.First-in.Offset >= in.Limit {
			continue
		}
		if b.Len() > maxReadBytes-2*maxEntryBytes {
			fmt.Fprintf(&b, "[The outline goes on. Continue with offset=%d.]\n", e.First)
			break
		}
		fmt.Fprintf(&b, "%d-%d\t%s\n", e.First, e.Last, text.Clip(e.Text, maxEntryBytes))
	}
	lines := text.Count(len(splitLines(content)), "line")
	if b.Len() == 0 {
		return fmt.Sprintf("[No declarations or headings were found. The file has %s: read it without outline.]", lines), nil
	}
	return fmt.Sprintf("%s[An outline of %s. Read a part with offset and limit.]", b.String(), lines), nil
}
