// Package cleanup bounds the disk that muster's state takes.
package cleanup

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/slots"
)

// Policy says what may go. Nothing that is in use ever does.
type Policy struct {
	// A run goes if it is older than RunAge, or if Runs newer ones are kept. An evaluation goes by its age,
	// and the last run of a batch for a branch by the time since it was last resumed.
	RunAge time.Duration
	Runs   int
	// Force lets a run go even if it holds work that was never delivered.
	Force bool
	// A slot goes if it was not used for SlotAge, or if its project has Slots others.
	SlotAge time.Duration
	Slots   int
}

// Manual returns the policy of the clean command.
func Manual(runAge time.Duration, force bool) Policy {
	return Policy{RunAge: runAge, Runs: math.MaxInt, Force: force}
}

const day = 24 * time.Hour

// routine keeps a month to look back on, and warm slots for the projects of the last two weeks.
var routine = Policy{RunAge: 30 * day, Runs: 200, SlotAge: 14 * day, Slots: 20}

// Report is what a cleaning did.
type Report struct {
	Runs  int   `json:"runs"`
	Evals int   `json:"evals"`
	Slots int   `json:"slots"`
	Bytes int64 `json:"bytes"`
	// Kept are the runs that would have gone but for their undelivered work.
	Kept []string `json:"kept"`
	// Campaigns counts those whose clones and runs stay.
	Campaigns int `json:"campaigns_kept,omitempty"`
}

// Routine cleans if that has not been done for a day.
func Routine(ctx context.Context, state runs.State, env []string) error {
	stamp := filepath.Join(string(state), "cleaned")
	info, err := os.Stat(stamp)
	isNew := err != nil
	if !isNew && time.Since(info.ModTime()) < day {
		return nil
	}
	if err := os.WriteFile(stamp, []byte(time.Now().UTC().Format(time.RFC3339)+"\n"), 0o600); err != nil {
		return err
	}
	if isNew {
		return nil // a new state folder has nothing to clean
	}
	_, err = Clean(ctx, state, env, routine)
	return err
}

// Clean removes what the policy lets go, and goes on past what it cannot remove.
func Clean(ctx context.Context, state runs.State, env []string, policy Policy) (Report, error) {
	report := Report{Kept: []string{}}
	all, err := report.cleanCampaigns(state, policy)
	errs := []error{err}
	successors := runs.Successors(all)
	for i, run := range all {
		_, replaced := successors[run.ID] // its successor has all its work
		due := i >= policy.Runs || time.Since(run.Started) >= policy.RunAge
		if due && !replaced && awaitsMerge(run) {
			due = idleTime(run) >= policy.RunAge
		}
		if due {
			errs = append(errs, report.removeRun(run, policy.Force || replaced))
		}
	}
	for _, eval := range state.Evals() {
		if time.Since(eval.Started) >= policy.RunAge && !eval.Alive() {
			bytes, err := slots.RemoveAll(eval.Dir)
			report.Evals++
			report.Bytes += bytes
			errs = append(errs, err)
		}
	}
	for _, project := range state.Projects() {
		for _, root := range []string{project.Slots(), project.Verifiers()} {
			removed, bytes, err := slots.Remove(root, policy.SlotAge, policy.Slots)
			report.Slots += removed
			report.Bytes += bytes
			errs = append(errs, err)
		}
		errs = append(errs, report.shrinkStore(ctx, state, project, env))
	}
	state.RemoveOldClaims(day)
	errs = append(errs, report.removeBuildCaches(state, configs.Env(env).CacheDir(), policy.SlotAge))
	return report, errors.Join(errs...)
}

// awaitsMerge reports whether run is a batch for a branch. Its work may be needed again whenever the base moves.
func awaitsMerge(run runs.Run) bool {
	settings, _ := run.Settings() // without them it cannot go on
	return run.IsBatch() && settings.Branch != ""
}

// idleTime returns how long ago run was last started or resumed.
func idleTime(run runs.Run) time.Duration {
	info, err := os.Stat(filepath.Join(run.Dir, runs.JournalFile))
	if err != nil {
		return time.Since(run.Started)
	}
	return time.Since(info.ModTime())
}

// removeBuildCaches frees the caches of the projects that have had no run for age.
func (r *Report) removeBuildCaches(state runs.State, cacheDir string, age time.Duration) error {
	used := map[string]bool{}
	for _, run := range state.List() {
		if time.Since(run.Started) < age || run.Alive() {
			used[state.Project(run.Project).BuildCache(cacheDir)] = true
		}
	}
	var errs []error
	root := filepath.Dir(state.Project("").BuildCache(cacheDir))
	entries, _ := os.ReadDir(root) // no folder, no caches
	for _, entry := range entries {
		if dir := filepath.Join(root, entry.Name()); !used[dir] {
			bytes, err := slots.RemoveAll(dir)
			r.Bytes += bytes
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (r *Report) removeRun(run runs.Run, force bool) error {
	// A run without a journal may be one that is just starting.
	if info, err := os.Stat(run.Dir); run.Started.IsZero() && err == nil && time.Since(info.ModTime()) < time.Minute {
		return nil
	}
	release, err := run.Hold()
	if err != nil {
		return nil // it is alive, or gone already
	}
	record, err := delivery.Load(run)
	if !force && !errors.Is(err, os.ErrNotExist) && (err != nil || record.Undelivered()) {
		r.Kept = append(r.Kept, run.ID)
		return release()
	}
	if err := release(); err != nil { // an open file cannot be removed everywhere
		return err
	}
	bytes, err := slots.RemoveAll(run.Dir)
	r.Runs++
	r.Bytes += bytes
	return err
}

// shrinkStore frees the commits that no run refers to, or the whole folder if nothing needs it.
func (r *Report) shrinkStore(ctx context.Context, state runs.State, project runs.Project, env []string) error {
	release, ok := project.Own()
	if !ok {
		return nil
	}
	defer func() { _ = release() }() // the process's end releases it too
	var keep []string
	var dir string
	for _, run := range state.List() {
		record, err := delivery.Load(run)
		switch {
		case errors.Is(err, os.ErrNotExist):
		case err != nil || run.Project == "":
			return nil // there is no telling what it needs
		case record.Store == filepath.Base(string(project)):
			keep = append(keep, record.Commits()...)
			dir = run.Project
		}
	}
	if left, _ := filepath.Glob(filepath.Join(string(project), "*", "*", "tree")); len(keep)+len(left) == 0 {
		bytes, err := slots.RemoveAll(string(project))
		r.Bytes += bytes
		return err
	}
	if _, err := os.Stat(dir); err != nil {
		return nil // without the project, the store cannot be opened
	}
	store, err := gitstore.Open(ctx, gitstore.Options{Project: dir, Dir: project.Store(), Env: env})
	if err != nil {
		return err
	}
	return store.Prune(ctx, keep)
}
