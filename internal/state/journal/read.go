package journal

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// bufferSize holds most records whole, even one with the files of a first message.
const bufferSize = 256 << 10

// Read passes each event of the journal in a run's folder to apply, in today's format. A torn last line,
// such as a crash or a live writer leaves, is passed over. Any other damage is an error that names its line.
func Read(dir string, apply func(orchestrator.Event)) error {
	_, err := scan(filepath.Join(dir, runs.JournalFile), apply)
	return err
}

// Open is [Read] with the data of images and PDFs, and then returns a writer that goes on after the last whole event.
// It first rewrites a journal of an older format in today's. The caller holds the run.
func Open(dir string, apply func(orchestrator.Event)) (*Writer, error) {
	path := filepath.Join(dir, runs.JournalFile)
	found, err := scan(path, func(e orchestrator.Event) {
		loadMedia(dir, e)
		apply(e)
	})
	if err != nil {
		return nil, err
	}
	if found.version < version {
		err = migrate(path)
	} else {
		err = os.Truncate(path, found.size)
	}
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	return &Writer{file: file}, nil
}

// migrate replaces a journal with its events in today's format, whole or not at all.
func migrate(path string) error {
	return wholefile.Write(path, func(w io.Writer) error {
		var writeErr error
		_, err := scan(path, func(e orchestrator.Event) {
			if writeErr == nil {
				writeErr = encode(w, e)
			}
		})
		return errors.Join(err, writeErr)
	})
}

// contents describes the whole records of a journal.
type contents struct {
	version int
	size    int64
}

func scan(path string, apply func(orchestrator.Event)) (contents, error) {
	var found contents
	file, err := os.Open(path)
	if err != nil {
		return found, fmt.Errorf("open the journal: %w", err)
	}
	defer func() { _ = file.Close() }()

	lines := bufio.NewReaderSize(file, bufferSize)
	var upgrader format1Upgrader
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return found, nil // nothing acts on a record before all of it is written
		}
		if err != nil {
			return found, fmt.Errorf("read the journal: %w", err)
		}
		if number == 1 {
			found.version, err = readVersion(path, line)
			if err != nil {
				return found, err
			}
		}

		var e orchestrator.Event
		if err := json.Unmarshal(line, &e); err != nil {
			if number > 1 && atEnd(lines) {
				return found, nil
			}
			return found, damaged(path, number, err.Error())
		}
		switch {
		case e.Seq != number:
			return found, damaged(path, number, fmt.Sprintf("it holds record %d", e.Seq))
		case !e.Whole() || (e.Type == orchestrator.EventRunStarted) != (number == 1):
			return found, damaged(path, number, fmt.Sprintf("its %q record is incomplete or out of place", e.Type))
		}
		if found.version < 2 {
			upgrader.upgrade(&e)
		}
		apply(e)
		found.size += int64(len(line))
	}
}

func atEnd(r *bufio.Reader) bool {
	_, err := r.Peek(1)
	return err != nil
}

func damaged(path string, line int, why string) error {
	return fmt.Errorf("%s:%d: the journal is damaged: %s. Restore the file, or delete it from that line on to resume from before it; "+
		"muster apply still takes what has landed", path, line, why)
}

// readVersion returns the format version in a journal's first line, and refuses a newer one than this program's.
func readVersion(path string, first []byte) (int, error) {
	var r struct{ Version int }
	_ = json.Unmarshal(first, &r) // the caller reports a line that is not JSON
	if r.Version > version {
		return 0, fmt.Errorf("%s has format version %d, and this muster reads up to %d; upgrade muster to use that run", path, r.Version, version)
	}
	return r.Version, nil
}
