package media

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	// maxPages cost about 60,000 tokens. The text alone serves a longer PDF better.
	maxPages = 20
	// maxPDFBytes leaves room in a request for other files.
	maxPDFBytes = 8 << 20
	// maxUnpackedBytes bounds what is unpacked to count a PDF's pages.
	maxUnpackedBytes = 16 << 20
)

// IsPDF reports whether a file that starts with head is a PDF.
func IsPDF(head []byte) bool { return bytes.HasPrefix(head, []byte("%PDF-")) }

// PDF returns a PDF as a model takes it, or says why it is not sent. pages is the text of each page, if that is known.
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
