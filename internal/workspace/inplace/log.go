package inplace

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/wholefile"
)

const (
	// LogFile is the name of the account of edits, in the folder that a workspace is given for its own files.
	LogFile    = "inplace.jsonl"
	logVersion = 1
)

func (l *ledger) logPath() string { return filepath.Join(l.tree.spoolDir, LogFile) }

// reopen replays the log, and charges what has changed since to those who were at work when it ended.
func (l *ledger) reopen() error {
	data, err := os.ReadFile(l.logPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	wholeLines := data[:bytes.LastIndexByte(data, '\n')+1] // a crash may have torn the last one
	if err := l.replay(wholeLines); err != nil {
		return err
	}
	if l.ended != nil && l.followUp {
		l.ended = nil
		return l.end(ending{})
	}
	if !l.used {
		return nil
	}
	if err := l.tree.openSpool(); err != nil {
		return err
	}
	return l.measure(context.Background(), entry{Charged: l.working, Working: &[]string{}})
}

func (l *ledger) replay(data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	for line := range bytes.Lines(data) {
		n++
		var e entry
		err := json.Unmarshal(line, &e)
		if e.Version > logVersion {
			return fmt.Errorf("%s was written by a newer muster; upgrade to use it", l.logPath())
		}
		if err != nil {
			return fmt.Errorf("%s is damaged in line %d: %w", l.logPath(), n, err)
		}
		l.apply(e)
		l.ended = e.Ended
		l.used = e.Ended == nil
	}
	l.logged = int64(len(data))
	return nil
}

// commit writes e to the log, and then applies it. An empty entry is left out.
func (l *ledger) commit(e entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	line, err := json.Marshal(e)
	if err != nil || string(line) == "{}" {
		return err
	}
	if l.logged == 0 {
		e.Version = logVersion
		line, _ = json.Marshal(e) // it has just succeeded
	}
	if err := l.append(append(line, '\n')); err != nil {
		return fmt.Errorf("record the changes in %s: %w", l.tree.dir, err)
	}
	l.apply(e)
	return nil
}

func (l *ledger) append(line []byte) error {
	if l.log == nil {
		if err := os.MkdirAll(l.tree.spoolDir, 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(l.logPath(), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		l.log = file
	}
	// This overwrites a torn line. What is left of that has no newline, so it is never read.
	if _, err := l.log.WriteAt(line, l.logged); err != nil {
		return err
	}
	l.logged += int64(len(line))
	return nil
}

// end replaces the log with e, and removes the spool.
func (l *ledger) end(e ending) error {
	l.Close()
	line, err := json.Marshal(entry{Version: logVersion, Ended: &e})
	if err != nil {
		return err
	}
	if err := wholefile.WriteBytes(l.logPath(), append(line, '\n')); err != nil {
		return fmt.Errorf("record the changes in %s: %w", l.tree.dir, err)
	}
	l.logged = int64(len(line) + 1)
	return errors.Join(os.RemoveAll(filepath.Join(l.tree.spoolDir, spoolFile)), os.RemoveAll(l.resolver.Scratch))
}

// Close lets go of the workspace's files, and leaves them for a resumed run. Finish does that too.
func (l *ledger) Close() {
	l.releaseTree()
	// Both may be nil, and every write to them has been checked.
	_ = l.log.Close()
	_ = l.tree.spool.Close()
	l.log = nil
	l.tree.spool = nil
}
