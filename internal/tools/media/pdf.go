package media

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	// maxPages cost about 60,000 tokens. The text alone serves a longer PDF better.
	maxPages = 20
	// maxPDFBytes leaves room in a request for other files.
	maxPDFBytes = 8 << 20
	// maxUnpackedBytes bounds the text of a PDF, and what is unpacked to count its pages.
	maxUnpackedBytes = 16 << 20
	// extractTimeout is enough for thousands of pages.
	extractTimeout = 30 * time.Second
)

// IsPDF reports whether a file that starts with head is a PDF.
func IsPDF(head []byte) bool { return bytes.HasPrefix(head, []byte("%PDF-")) }

// PDF returns a PDF as a model takes it, or says why it is not sent. pages is its [Text], if that is known.
func PDF(name string, data []byte, pages []string, redact func(string) string) (workers.Media, error) {
	var file workers.Media
	if len(data) > maxPDFBytes {
		return file, fmt.Errorf("it is over %d MB", maxPDFBytes>>20)
	}
	count := len(pages)
	if count == 0 {
		count = countPages(data)
	}
	switch {
	case count == 0:
		return file, errors.New("it is damaged or encrypted")
	case count > maxPages:
		return file, fmt.Errorf("it has %d pages, and the limit is %d", count, maxPages)
	case holdsSecret(data, redact) || holdsSecret([]byte(strings.Join(pages, "")), redact):
		return file, errors.New("it holds one of the user's keys")
	}
	return workers.Media{Type: workers.TypePDF, Name: name, Data: data, Pages: count}, nil
}

var (
	pageObject   = text.Regexp(`/Type\s*/Page\b`)
	objectStream = text.Regexp(`(?s)/Type\s*/ObjStm\b.*?stream\r?\n`)
)

// countPages counts the page objects, which may be packed in streams. It counts a revised page twice.
func countPages(data []byte) int {
	objects := bytes.NewBuffer(bytes.Clone(data))
	for _, match := range objectStream().FindAllIndex(data, -1) {
		stream, err := zlib.NewReader(bytes.NewReader(data[match[1]:]))
		if err == nil {
			_, _ = io.CopyN(objects, stream, int64(maxUnpackedBytes-objects.Len())) // what can be read is counted
		}
	}
	return len(pageObject().FindAllIndex(objects.Bytes(), -1))
}

// Text returns the text of each page of a PDF, by way of Poppler's pdftotext.
func Text(ctx context.Context, data []byte) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, extractTimeout)
	defer cancel()
	var out, problem cappedBuffer
	command := exec.CommandContext(ctx, "pdftotext", "-layout", "-enc", "UTF-8", "-eol", "unix", "-", "-")
	command.Env = []string{} // it parses a stranger's file, so it gets no keys
	command.Stdin = bytes.NewReader(data)
	command.Stdout = &out
	command.Stderr = &problem
	command.WaitDelay = time.Second
	err := command.Run()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("its text needs the program pdftotext, from the package poppler-utils or poppler, which is not installed")
	}
	if err != nil {
		return nil, fmt.Errorf("pdftotext could not read it (%w: %s)", err, text.Clip(text.OneLine(string(problem)), 200))
	}
	return strings.Split(strings.TrimSuffix(strings.ToValidUTF8(string(out), ""), "\f"), "\f"), nil
}

// cappedBuffer is a writer that fails past maxUnpackedBytes.
type cappedBuffer []byte

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > maxUnpackedBytes {
		return 0, errors.New("too much output")
	}
	*b = append(*b, p...)
	return len(p), nil
}
