package runs

import (
	"errors"
	"os"

	"github.com/muster/muster/batch"
)

const batchFile = "batch.json"

// Batch is the work of a run that is a batch.
type Batch struct {
	Version int `json:"version"`
	batch.Spec
	Check       string   `json:"check,omitempty"`
	Scope       []string `json:"scope,omitempty"`
	Key         string   `json:"key,omitempty"`
	MaxFailures int      `json:"max_failures,omitempty"`
}

// Batch returns nil if the run is not a batch.
func (r Run) Batch() (*Batch, error) {
	b := new(Batch)
	err := r.Load(batchFile, b, &b.Version)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

// SaveBatch makes the run a batch.
func (r Run) SaveBatch(b Batch) error {
	b.Version = version
	return r.save(batchFile, b)
}
