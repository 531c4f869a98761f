package runs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// CreateEval makes the folder of a new evaluation. It can be held as a run can.
func (s State) CreateEval() (Run, error) {
	eval := Run{ID: NewID(), Started: time.Now().UTC()}
	eval.Dir = filepath.Join(string(s), "evals", eval.ID)
	if err := os.MkdirAll(eval.Dir, 0o700); err != nil {
		return eval, fmt.Errorf("create the evaluation's folder: %w; set XDG_STATE_HOME to a folder that you can write", err)
	}
	return eval, nil
}

// Evals returns the folder of every evaluation, newest first.
func (s State) Evals() (evals []Run) {
	root := filepath.Join(string(s), "evals")
	entries, _ := os.ReadDir(root) // no folder, no evaluations
	for _, entry := range slices.Backward(entries) {
		id := entry.Name()
		timestamp := id[:min(len(id), len(idTime))]
		if started, err := time.Parse(idTime, timestamp); err == nil {
			evals = append(evals, Run{ID: id, Dir: filepath.Join(root, id), Started: started})
		}
	}
	return evals
}

// Trial returns the folder of one trial of an evaluation. It serves as that trial's XDG_STATE_HOME, so that
// its run is not listed among the user's runs, and does not count towards how many of them are kept.
func (r Run) Trial(name string) string { return filepath.Join(r.Dir, "trials", name) }

// FindTrial is [State.Find] among the runs of evaluations.
func (s State) FindTrial(id string) (Run, bool) {
	for _, eval := range s.Evals() {
		trials, _ := os.ReadDir(eval.Trial("")) // it may have none yet
		for _, trial := range trials {
			state := State(filepath.Join(eval.Trial(trial.Name()), "muster"))
			if run, err := state.Find("", id); err == nil {
				return run, true
			}
		}
	}
	return Run{}, false
}
