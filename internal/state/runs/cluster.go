package runs

import (
	"errors"
	"os"
	"time"
)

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
	err := r.Load(clusterFile, c, &c.Version)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// SaveCluster records that the run works on a cluster. The caller holds the run.
func (r Run) SaveCluster(c Cluster) error {
	c.Version = version
	return r.save(clusterFile, c)
}
