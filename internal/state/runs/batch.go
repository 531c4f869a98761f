package runs

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/text"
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
	return loadOptional(r, batchFile, b, &b.Version)
}

// SaveBatch makes the run a batch.
func (r Run) SaveBatch(b Batch) error {
	b.Version = version
	all := slices.Values(b.Items)
	b.Items = []batch.Item{}
	path := filepath.Join(r.Dir, batchFile)
	err := wholefile.Write(path, func(w io.Writer) error { return text.WriteJSONList(w, b, "items", all, json.Marshal) })
	if err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	return nil
}

// IsBatch reports whether the run is a batch, without reading its items.
func (r Run) IsBatch() bool { return ondisk.Exists(filepath.Join(r.Dir, batchFile)) }

const clusterFile = "cluster.json"

// Cluster is what the submitter keeps of a batch that runs on other machines.
type Cluster struct {
	Version int `json:"version"`
	// Remote is a git remote's name or address, without credentials.
	Remote    string        `json:"remote"`
	Queue     string        `json:"queue"`
	Window    int           `json:"window"`
	LostAfter time.Duration `json:"lost_after_ns"`
	// Job is the commit of the latest submission, until its result has been delivered.
	Job string `json:"job,omitempty"`
	// LostTokens and LostCost are what lost workers may have spent.
	LostTokens int     `json:"lost_tokens,omitempty"`
	LostCost   float64 `json:"lost_cost,omitempty"`
}

// Cluster returns nil if the run is a local one.
func (r Run) Cluster() (*Cluster, error) {
	c := new(Cluster)
	return loadOptional(r, clusterFile, c, &c.Version)
}

// OnCluster reports whether the run is a cluster's. One whose record cannot be read counts as local.
func (r Run) OnCluster() bool {
	submitted, _ := r.Cluster()
	return submitted != nil
}

// SaveCluster records that the run works on a cluster. The caller holds the run.
func (r Run) SaveCluster(c Cluster) error {
	c.Version = version
	return r.save(clusterFile, c)
}
