package deps

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/wholefile"
)

// stamp records what a slot was given.
type stamp struct {
	file string

	Copies map[string]copied
	// Setup is the key with which setup last succeeded, while its work stands.
	Setup string
	// Made holds the fingerprints of the dependency folders that setup created.
	Made map[string]string
}

type copied struct {
	// Source is a digest of the user's side at the time of the copy.
	Source string
	// Fingerprint is that of the slot's side as it was handed over.
	Fingerprint string `json:"Sign"`
	// Setup is the key of the setup that altered the copy, if one did.
	Setup string `json:",omitempty"`
}

// loadStamp returns an empty stamp if there is none to read, which costs only a fresh copy.
func loadStamp(state string) *stamp {
	s := &stamp{file: filepath.Join(state, "deps.json"), Copies: map[string]copied{}, Made: map[string]string{}}
	var saved stamp
	if data, err := os.ReadFile(s.file); err == nil && json.Unmarshal(data, &saved) == nil {
		s.Setup = saved.Setup
		maps.Copy(s.Copies, saved.Copies)
		maps.Copy(s.Made, saved.Made)
	}
	return s
}

func (s *stamp) save() error {
	if err := s.write(); err != nil {
		return fmt.Errorf("record the workspace's dependencies: %w", err)
	}
	return nil
}

func (s *stamp) write() error {
	data, _ := json.Marshal(s) // it holds only texts
	if err := os.MkdirAll(filepath.Dir(s.file), 0o700); err != nil {
		return err
	}
	// A stamp that is lost costs only a fresh copy.
	return wholefile.Options{NoSync: true}.WriteBytes(s.file, data)
}
