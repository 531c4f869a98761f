// Package journal stores a run's events as JSON Lines.
package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// version is written in the first record.
const version = 2

type record struct {
	Version int `json:"version,omitempty"`
	orchestrator.Event
}

// encode writes e as a line, with a single call of Write.
func encode(w io.Writer, e orchestrator.Event) error {
	r := record{Event: e}
	if e.Seq == 1 {
		r.Version = version
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// Writer implements [orchestrator.Journal]. After a failed write it refuses all
// others, so that a torn record can only be the last.
type Writer struct {
	file    *os.File
	err     error
	written atomic.Int64

	syncing sync.Mutex
	synced  int64
}

// Create starts the journal in a run's folder, private to the user.
func Create(dir string) (*Writer, error) {
	file, err := os.OpenFile(filepath.Join(dir, runs.JournalFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("create the journal: %w", err)
	}
	return &Writer{file: file}, nil
}

// Append implements [orchestrator.Journal].
func (w *Writer) Append(e orchestrator.Event) error {
	if w.err != nil {
		return w.err
	}
	err := saveMedia(filepath.Dir(w.file.Name()), e)
	if err == nil {
		err = encode(w.file, e)
	}
	if err != nil {
		w.err = fmt.Errorf("write the journal: %w", err)
		return w.err
	}
	w.written.Add(1)
	return nil
}

// Sync implements [orchestrator.Journal]. Callers that arrive together share one fsync.
func (w *Writer) Sync() error {
	needed := w.written.Load()
	w.syncing.Lock()
	defer w.syncing.Unlock()
	if w.synced >= needed {
		return nil
	}
	covered := w.written.Load()
	if err := w.file.Sync(); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	w.synced = covered
	return nil
}

// Close syncs the journal and closes it.
func (w *Writer) Close() error { return errors.Join(w.Sync(), w.file.Close()) }

// Tell leaves a message for the top agent's next turn, in the journal of a run that the caller holds.
func Tell(dir, text string) error {
	seq := 0
	w, err := Open(dir, func(e orchestrator.Event) { seq = e.Seq })
	if err != nil {
		return err
	}
	err = w.Append(orchestrator.Event{Seq: seq + 1, Time: time.Now().UTC(), Type: orchestrator.EventSent, Text: text, Note: true})
	return errors.Join(err, w.Close())
}
