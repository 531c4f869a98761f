package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/workspace/inplace"
)

// nestedLog is where the workspace logs what an agent's own workers have edited. Without it,
// one that goes on elsewhere would seem to have changed nothing. The copies of files beside it only
// serve to count lines, and are as large as the project, so they do not travel.
func (r *replica) nestedLog(agent string) string {
	return filepath.Join(r.run.Nested(agent), inplace.LogFile)
}

// importNestedLog gives the workspace the log that s carries.
func (r *replica) importNestedLog(s *stage) error {
	log := r.nestedLog(s.Agent)
	if err := os.RemoveAll(filepath.Dir(log)); err != nil {
		return err
	}
	if s.Nested == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(log), 0o700); err != nil {
		return err
	}
	return os.WriteFile(log, []byte(s.Nested), 0o600)
}

// exportNestedLog moves the log to s. There is none once the agent has submitted its change.
func (r *replica) exportNestedLog(s *stage) error {
	log := r.nestedLog(s.Agent)
	data, err := os.ReadFile(log)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	s.Nested = string(data)
	return errors.Join(err, os.RemoveAll(filepath.Dir(log)))
}
