package tools

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools/media"
)

// maxUnpagedBytes bounds an image, a PDF or a notebook, none of which can be read in parts.
const maxUnpagedBytes = 50 << 20

// whole returns all of f's data, even if f is large.
func (f file) whole() ([]byte, error) {
	if !f.large {
		return f.data, nil
	}
	if f.info.Size() > maxUnpagedBytes {
		return nil, faultf(faultTooLarge, "%s is over %d MB, too large to open. Make a smaller copy with a command.", f.shown, maxUnpagedBytes>>20)
	}
	r, _, err := openRegular(f.area.root, f.rel)
	if err != nil {
		return nil, ioFault("read", f.shown, err)
	}
	defer r.Close() //nolint:errcheck // only read
	data, err := io.ReadAll(io.LimitReader(r, maxUnpagedBytes))
	if err != nil {
		return nil, ioFault("read", f.shown, err)
	}
	return data, nil
}

// isMedia reports whether f is a PDF or an image. Text may begin as an image does, so only a binary file counts as one.
func (f file) isMedia() bool {
	if media.IsPDF(f.data) {
		return true
	}
	_, err := text.FormatOf(f.data)
	return err != nil && media.IsImage(f.data)
}

// readMedia shows an image or a PDF. Neither counts as having seen the file's text.
func (v *view) readMedia(ctx context.Context, f file, in readArgs) (string, error) {
	if in.Within != 0 {
		return "", faultf(faultBinary, "%s is an image or a PDF, which only a call of read can show.", f.shown)
	}
	data, err := f.whole()
	if err != nil {
		return "", err
	}
	if media.IsPDF(data) {
		return v.readPDF(ctx, f, data, in)
	}
	if in.Outline || in.Offset > 1 {
		return "", faultf(faultArguments, "%s is an image, which has no lines and no outline. Give only its path.", f.shown)
	}
	picture, size, err := media.Image(f.shown, data, v.config.Redact)
	if err != nil {
		return "", faultf(faultBinary, "the image %s cannot be shown: %v. Convert it with a command, or work without it.", f.shown, err)
	}
	v.media = append(v.media, picture)
	return fmt.Sprintf("[The image %s, %s.]", f.shown, size), nil
}

// readPDF gives the PDF itself, with its text for a model that cannot see it.
// It gives only the text if the call asks for certain lines, or if the PDF cannot be sent.
func (v *view) readPDF(ctx context.Context, f file, data []byte, in readArgs) (string, error) {
	if in.Outline {
		return "", faultf(faultArguments, "%s is a PDF, which has no outline. Read it without one.", f.shown)
	}
	pages, textErr := v.pdfText(ctx, data)
	lines, err := v.pdfLines(f, pages, in)
	if err != nil {
		return "", err
	}
	asksForLines := in.Offset > 1 || in.Limit > 0 || in.Column > 0
	if asksForLines && lines != "" {
		return lines, nil
	}
	missing := "it has no text, and may be a scan"
	if textErr != nil {
		missing = textErr.Error()
	}

	document, err := media.PDF(f.shown, data, pages, v.config.Redact)
	switch {
	case err != nil && lines == "":
		return "", faultf(faultBinary, "the PDF %s cannot be shown: %v; and %s. Work without it, or report this.", f.shown, err, missing)
	case err != nil:
		return fmt.Sprintf("[Only the text of the PDF %s is shown: %v.]\n%s", f.shown, err, lines), nil
	case lines == "":
		document.Text = "[No text can stand in for it: " + missing + ".]"
	default:
		document.Text = "[This is its text.]\n" + lines
	}
	v.media = append(v.media, document)
	return fmt.Sprintf("[The PDF %s, whole: %s.]", f.shown, text.Count(document.Pages, "page")), nil
}

// pdfLines returns the lines that in asks for of a PDF's text, or "" if that has none.
func (v *view) pdfLines(f file, pages []string, in readArgs) (string, error) {
	if strings.TrimSpace(strings.Join(pages, "")) == "" {
		return "", nil
	}
	var all strings.Builder
	for i, page := range pages {
		fmt.Fprintf(&all, "[page %d of %d]\n%s\n", i+1, len(pages), strings.TrimRight(page, "\n"))
	}
	pg, err := readPage(strings.NewReader(v.config.Redact(all.String())), in, true)
	if err != nil {
		return "", ioFault("read", f.shown, err)
	}
	if pg.last == 0 {
		return "", faultf(faultArguments, "the text of %s has only %s. Use a smaller offset.", f.shown, text.Count(pg.total, "line"))
	}
	return pg.String(), nil
}
