package tools

import (
	"crypto/sha256"
	"io/fs"
	"sync"
)

// A stamp identifies a file's content: by its hash, or for one over
// maxEditBytes, which is never read to the end, by its size and time.
type stamp struct {
	sum         [sha256.Size]byte
	size, mtime int64
}

func stampOf(data []byte) stamp { return stamp{sum: sha256.Sum256(data)} }

func stampOfLarge(info fs.FileInfo) stamp {
	return stamp{size: info.Size(), mtime: info.ModTime().UnixNano()}
}

// A ledger holds the content that an agent last knew each file to have. Its keys are
// relative paths, so it survives a move of the root. The zero value is ready.
type ledger struct {
	mu     sync.Mutex
	stamps map[string]stamp
}

func (l *ledger) record(rel string, s stamp) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stamps == nil {
		l.stamps = map[string]stamp{}
	}
	l.stamps[rel] = s
}

func (l *ledger) forget(rel string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.stamps, rel)
}

// stale reports whether the agent knows the file with other content than now.
func (l *ledger) stale(rel string, now stamp) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	known, ok := l.stamps[rel]
	return ok && known != now
}
