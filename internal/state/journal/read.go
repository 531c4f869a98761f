package journal

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// Read passes each event of the journal in a run's folder to apply. A torn last line, such as a crash
// or a live writer leaves, is passed over. Any other damage is an error that names its line.
func Read(dir string, apply func(orchestrator.Event)) error {
	file, err := os.Open(filepath.Join(dir, runs.JournalFile))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, _, err = scan(file, apply)
	return err
}

// Open is [Read], and then returns a writer that goes on after the last whole event. The caller holds the run.
func Open(dir string, apply func(orchestrator.Event)) (*Writer, error) {
	path := filepath.Join(dir, runs.JournalFile)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	events, size, err := scan(file, apply)
	if err == nil {
		err = os.Truncate(path, size)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	w := &Writer{file: file}
	w.written.Store(events)
	return w, nil
}

// scan returns the number and the size of the whole records.
func scan(file *os.File, apply func(orchestrator.Event)) (events, size int64, err error) {
	lines := bufio.NewReaderSize(file, 256<<10)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return events, size, nil // nothing acts on a record before all of it is written
		} else if err != nil {
			return 0, 0, fmt.Errorf("read the journal: %w", err)
		}
		if events == 0 {
			if err := checkVersion(file.Name(), line); err != nil {
				return 0, 0, err
			}
		}
		var e orchestrator.Event
		if err := json.Unmarshal(line, &e); err != nil {
			if _, end := lines.Peek(1); end != nil && events > 0 {
				return events, size, nil
			}
			return 0, 0, damaged(file.Name(), events+1, err.Error())
		}
		switch {
		case int64(e.Seq) != events+1:
			return 0, 0, damaged(file.Name(), events+1, fmt.Sprintf("it holds record %d", e.Seq))
		case !e.Whole() || (e.Type == orchestrator.EventRunStarted) != (events == 0):
			return 0, 0, damaged(file.Name(), events+1, fmt.Sprintf("its %q record is incomplete or out of place", e.Type))
		}
		apply(e)
		events, size = events+1, size+int64(len(line))
	}
}

func damaged(path string, line int64, why string) error {
	return fmt.Errorf("%s:%d: the journal is damaged: %s. Restore the file, or delete it from that line on to resume from before it; muster apply still takes what has landed", path, line, why)
}

func checkVersion(path string, first []byte) error {
	var r struct{ Version int }
	if json.Unmarshal(first, &r) == nil && r.Version > version {
		return fmt.Errorf("%s has format version %d, and this muster reads up to %d; upgrade muster to use that run", path, r.Version, version)
	}
	return nil
}
