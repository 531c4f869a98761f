// Package carry takes the paid work of a batch from one run to its successor, which may stand on another commit.
//
// [Gather] reads what a run has done, [Work.Plan] decides what the successor does with each item, and
// [Work.Replay] makes an item's change again in a slot. The successor's folder has all of that as data,
// so it needs neither an earlier run nor an earlier commit.
package carry

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

const (
	workFile = "kept.json"
	// contentDir, in a run's folder, has each version of a file under its id, and the patches of failed items.
	contentDir  = "kept"
	workVersion = 1
)

// Work is what a run of a batch has taken over.
type Work struct {
	Version int `json:"version"`
	// Items go by name. Those that have left the batch stay here, since they may come back.
	Items map[string]*Item `json:"items"`
	// Prefix is the project's place in its repository. All paths here are from the top of that.
	Prefix string `json:"prefix,omitempty"`
	// InTree says that the run delivers to the working tree.
	InTree bool `json:"in_tree,omitempty"`
	// Audited has the items' files as a run that cannot write found them. Any other run has a snapshot.
	Audited map[string]gitstore.Blob `json:"audited,omitempty"`
	// Notices tell the user what was taken over.
	Notices []string `json:"notices,omitempty"`

	dir string
}

// Action is what a run does with the earlier work on an item.
type Action string

// The actions.
const (
	Discard Action = ""       // do the item from the start
	Replay  Action = "replay" // make its change again, and check that
	Rerun   Action = "rerun"  // run the codemod again, which may have other rules by now
	Stand   Action = "stand"  // report its result again
	Remove  Action = "remove" // take its change out of the user's files
)

// Item is the latest work on one item, and what the user has said of it.
type Item struct {
	Action Action `json:"action,omitempty"`
	// Result has no status if there is no work to keep. Its Kept names the run that did the work.
	Result orchestrator.ItemResult `json:"result"`
	// Given is the item as the batch had it, and Inputs are its files when the work began.
	Given  batch.Item               `json:"given"`
	Inputs map[string]gitstore.Blob `json:"inputs,omitempty"`
	// Codemod is the [runs.Identity.Codemod] under which the work was done.
	Codemod string `json:"codemod,omitempty"`
	// Edits are its change, and Order is the place of that among those that landed.
	Edits []Edit `json:"edits,omitempty"`
	Order int    `json:"order,omitempty"`

	// Redone says that the user has rejected some work on it, so it is a worker's from now on. Note is what they said.
	Redone bool   `json:"redone,omitempty"`
	Note   string `json:"note,omitempty"`
	// Rejected says that Edits are that work, or that of a dropped item.
	Rejected bool `json:"rejected,omitempty"`
	// Aside says that this process does no work on it.
	Aside bool `json:"-"`
}

// Edit is an item's change to one file.
type Edit struct {
	gitstore.BlobChange
	// Original is the file without any work on the item. It differs from Before if the change builds on such work.
	Original gitstore.Blob `json:"original,omitzero"`
	// Present says that the run's base has the edit already.
	Present bool `json:"present,omitempty"`
}

// Dropped reports whether the user has taken the item out of the batch.
func (it *Item) Dropped() bool { return it.Result.Status == orchestrator.ItemDropped }

// SetAside has an item stand as unchanged, with that summary. w must not be saved afterwards, so that a later process has the item's work.
func (w *Work) SetAside(item, summary string) {
	result := orchestrator.ItemResult{Status: orchestrator.ItemUnchanged, Files: []string{}, Summary: summary}
	w.Items[item] = &Item{Action: Stand, Result: result, Aside: true}
}

// Load returns what run has taken over, which is nothing for the first of a batch.
func Load(run runs.Run) (*Work, error) {
	w := &Work{Items: map[string]*Item{}, dir: run.Dir}
	err := run.Load(workFile, w, &w.Version)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return w, nil
}

// Save writes w into its run's folder.
func (w *Work) Save() error {
	w.Version = workVersion
	return wholefile.WriteJSON(filepath.Join(w.dir, workFile), w)
}

func (w *Work) contentPath(name string) string {
	return filepath.Join(w.dir, contentDir, filepath.Base(name))
}

func (w *Work) content(b gitstore.Blob) ([]byte, error) {
	if b.ID == "" {
		return nil, nil
	}
	return os.ReadFile(w.contentPath(b.ID))
}

// PatchPath returns where the patch is that [Item.Result] names, or "".
func (w *Work) PatchPath(it *Item) string {
	if it.Result.Patch == "" {
		return ""
	}
	return w.contentPath(it.Result.Patch)
}

// Touched returns the files of an item's change. Those in the project's folder have their paths from there.
func (w *Work) Touched(it *Item) (files []string) {
	for _, e := range it.Edits {
		files = append(files, strings.TrimPrefix(e.Path, w.Prefix+"/"))
	}
	return files
}
