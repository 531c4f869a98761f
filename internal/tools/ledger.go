package tools

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// A stamp identifies a file's content: by its hash, or for one over
// maxEditBytes, which is never read to the end, by its size and time.
type stamp string

// unfinished marks a temporary file, which a kill may leave behind.
const unfinished stamp = "unfinished"

func stampOf(data []byte) stamp { return stamp(fmt.Sprintf("%x", sha256.Sum256(data))) }

func stampOfLarge(info fs.FileInfo) stamp {
	return stamp(fmt.Sprint(info.Size(), "@", info.ModTime().UnixNano()))
}

// A ledger holds the content that an agent last knew each file to have. Its keys are
// relative paths, so it survives a move of the root. It also holds, under an [ownKey],
// the lines that each call wrote. The zero value is ready.
type ledger struct {
	// file, if set, has a line for each change, for the agent's next process.
	file string

	mu     sync.Mutex
	stamps map[string]stamp
}

// load reads the file on first use. The caller holds the lock.
func (l *ledger) load() {
	if l.stamps != nil {
		return
	}
	l.stamps = map[string]stamp{}
	data, _ := os.ReadFile(l.file) // a new agent has none
	for line := range bytes.Lines(data) {
		var entry [2]string
		if json.Unmarshal(line, &entry) == nil {
			l.stamps[entry[0]] = stamp(entry[1])
		}
	}
}

// record notes the stamp with which the agent now knows a file.
func (l *ledger) record(rel string, s stamp) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.load()
	if l.stamps[rel] == s {
		return
	}
	if s == "" {
		delete(l.stamps, rel)
	} else {
		l.stamps[rel] = s
	}
	if l.file != "" {
		l.appendLine(rel, s)
	}
}

// appendLine saves one change. It ignores errors: on a full disk the journal fails next, and stops the run.
func (l *ledger) appendLine(rel string, s stamp) {
	if err := os.MkdirAll(filepath.Dir(l.file), 0o700); err != nil {
		return
	}
	file, err := os.OpenFile(l.file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	_ = json.NewEncoder(file).Encode([2]string{rel, string(s)})
	_ = file.Close()
}

func (l *ledger) forget(rel string) { l.record(rel, "") }

// leftovers returns the temporary files of an earlier process.
func (l *ledger) leftovers() (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.load()
	for rel, s := range l.stamps {
		if s == unfinished {
			names = append(names, rel)
		}
	}
	return names
}

// last returns the stamp with which the agent knows the file, or "".
func (l *ledger) last(rel string) stamp {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.load()
	return l.stamps[rel]
}

// stale reports whether the file has changed since the agent last saw it.
func (l *ledger) stale(rel string, now stamp) bool {
	last := l.last(rel)
	return last != "" && last != now
}
