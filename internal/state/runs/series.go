package runs

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/muster/muster/workers"
)

const seriesFile = "series.json"

// Series places a run among the runs of one batch. Each is the successor of the one before, and has all of its work.
type Series struct {
	Version int `json:"version"`
	// First is the id of the first run, and Number counts the runs before this one.
	First  string `json:"first"`
	Number int    `json:"number,omitempty"`
	// Predecessor is the id of the run before this one, and Spent is what all earlier ones have used.
	Predecessor string        `json:"predecessor,omitempty"`
	Spent       workers.Usage `json:"spent,omitzero"`
	Identity
}

// Identity is what a batch is known by on another commit. It has digests, so it holds no secret.
// An earlier release recorded none, and only Prompts and Target are known of its runs.
type Identity struct {
	// Prompts has the [Digest] of each prompt that the batch has had.
	Prompts []string `json:"prompts"`
	// Target is from [TargetName].
	Target string `json:"target,omitempty"`
	// Selection stands for the flags that choose the items, apart from Shard.
	Selection string `json:"selection,omitempty"`
	Shard     string `json:"shard,omitempty"`
	// Origin stands for the repository's address, and the project's place in it.
	Origin string `json:"origin,omitempty"`
	// Codemod stands for the command of --exec, and the files that it names.
	Codemod string `json:"codemod,omitempty"`
}

// Digest stands for values, which are plain data.
func Digest(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // plain data has no error
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// TargetName names a branch or a patch in the same way in every copy of a project. It is "" for the working tree.
func TargetName(project, branch, patch string) string {
	if patch == "" {
		return branch
	}
	patch, _ = filepath.Abs(patch) // it fails only if the current folder is gone
	rel, err := filepath.Rel(project, patch)
	if err == nil && filepath.IsLocal(rel) {
		patch = rel
	}
	return "patch " + filepath.ToSlash(patch)
}

// Series returns nil if the run is not a batch.
func (r Run) Series() (*Series, error) {
	s := new(Series)
	s, err := loadOptional(r, seriesFile, s, &s.Version)
	if s != nil || err != nil {
		return s, err
	}
	b, err := r.Batch()
	if b == nil {
		return nil, err
	}
	settings, err := r.Settings()
	if err != nil {
		return nil, err
	}
	identity := Identity{Prompts: []string{Digest(b.Prompt)}, Target: TargetName(r.Project, settings.Branch, settings.Patch)}
	return &Series{First: r.ID, Identity: identity}, nil
}

// SaveSeries records the run's place. The caller holds the run.
func (r Run) SaveSeries(s Series) error {
	s.Version = version
	return r.save(seriesFile, s)
}

// Successors returns the last run of each series, by the id of every earlier run of it. all is from [State.List].
func Successors(all []Run) map[string]Run {
	type place struct {
		run    Run
		number int
	}
	last := map[string]place{}
	first := map[string]string{}
	for _, run := range slices.Backward(all) {
		s := Series{First: run.ID}
		_ = run.Load(seriesFile, &s, &s.Version) // without one, it is the first of its own
		if run.Project == "" {                   // it was killed before it had taken over
			continue
		}
		first[run.ID] = s.First
		if s.Number >= last[s.First].number {
			last[s.First] = place{run: run, number: s.Number}
		}
	}
	successors := map[string]Run{}
	for id, series := range first {
		if latest := last[series].run; latest.ID != id {
			successors[id] = latest
		}
	}
	return successors
}
