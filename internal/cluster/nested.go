package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/workspace/inplace"
)

// nestedLog is where the workspace keeps its account of what an agent's own workers have edited. Without it,
// one that goes on elsewhere would seem to have changed nothing. The copies of files beside it only
// serve to count lines, and are as large as the project, so they do not travel.
func (p *place) nestedLog(agent string) string {
	return filepath.Join(p.run.Nested(agent), inplace.LogFile)
}

// layNested gives the workspace the account that s carries.
func (p *place) layNested(s *stage) error {
	log := p.nestedLog(s.Agent)
	if err := os.RemoveAll(filepath.Dir(log)); err != nil || s.Nested == "" {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(log), 0o700), os.WriteFile(log, []byte(s.Nested), 0o600))
}

// takeNested moves the account to s. There is none once the agent has handed in its change.
func (p *place) takeNested(s *stage) error {
	log := p.nestedLog(s.Agent)
	data, err := os.ReadFile(log)
	if s.Nested = string(data); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, os.RemoveAll(filepath.Dir(log)))
}
