package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
)

// The kinds of failure, as they appear in a result's Fault.
const (
	faultAmbiguous  = "ambiguous"
	faultArguments  = "arguments"
	faultBinary     = "binary"
	faultEncoding   = "encoding"
	faultExit       = "exit"
	faultIO         = "io"
	faultNoChange   = "no_change"
	faultNoMatch    = "no_match"
	faultNotFile    = "not_file"
	faultNotFound   = "not_found"
	faultOutside    = "outside"
	faultPermission = "permission"
	faultPrivate    = "private"
	faultProtected  = "protected"
	faultRefused    = "refused"
	faultStale      = "stale"
	faultTimeout    = "timeout"
	faultTooLarge   = "too_large"
	faultUnseen     = "unseen"
)

// maxFaultBytes holds the longest output of a command, and a few sentences about it.
const maxFaultBytes = maxListBytes + 900

// A fault is a failure that the model can act on. Any other error ends the worker.
type fault struct{ kind, text string }

func (f *fault) Error() string { return f.text }

// faultf clips the text, since it may quote the model's own arguments.
func faultf(kind, format string, args ...any) error {
	return &fault{kind: kind, text: text.Clip(fmt.Sprintf(format, args...), maxFaultBytes)}
}

func isFault(err error, kind string) bool {
	f, ok := errors.AsType[*fault](err)
	return ok && f.kind == kind
}

// ioFault describes the failure of an operation on name. It gives only the
// innermost cause, because the layers around that hold absolute paths.
func ioFault(verb, name string, err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return faultf(faultPermission, "cannot %s %s: permission denied. Work without it, or report this.", verb, name)
	case errors.Is(err, syscall.ENOTDIR):
		return faultf(faultNotFound, "cannot %s %s: a part of that path is a file, not a folder. Check the path with glob.", verb, name)
	}
	return faultf(faultIO, "cannot %s %s: %v. Check the path, or report this.", verb, name, err)
}

// quoted returns a file name fit for one line of a listing.
func quoted(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}
