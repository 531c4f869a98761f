package tui

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/wholefile"
)

// These keep the history quick to load. A longer message is a paste, which nobody recalls.
const (
	maxHistory      = 500
	maxHistoryEntry = 8 << 10
)

// history is the user's earlier messages, oldest first. Its file has a JSON string a line.
type history struct {
	path    string
	entries []string
	redact  func(string) string // may be nil
}

// loadHistory skips what it cannot read: a chat works without a history.
func loadHistory(path string) history {
	h := history{path: path}
	data, _ := os.ReadFile(path)
	for line := range bytes.Lines(data) {
		var entry string
		if json.Unmarshal(line, &entry) == nil && entry != "" {
			h.entries = append(h.entries, entry)
		}
	}
	h.entries = lastLines(h.entries, maxHistory)
	return h
}

// add remembers a message, and saves it with what other chats have added meanwhile.
func (h *history) add(message string) error {
	repeated := len(h.entries) > 0 && h.entries[len(h.entries)-1] == message
	if repeated || len(message) > maxHistoryEntry {
		return nil
	}
	h.entries = append(h.entries, message)
	if h.path == "" {
		return nil
	}
	if h.redact != nil {
		message = h.redact(message)
	}
	var data bytes.Buffer
	saved := loadHistory(h.path).entries
	saved = append(saved, message)
	for _, entry := range lastLines(saved, maxHistory) {
		_ = json.NewEncoder(&data).Encode(entry) // a string always encodes
	}
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	return wholefile.WriteBytes(h.path, data.Bytes())
}
