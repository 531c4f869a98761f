package carry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Gathered is all the work of a run, its own and what it had taken over.
type Gathered struct {
	*Work
	// Used is what the run itself has used.
	Used workers.Usage
	// Delivered says that it came to its end, and that the user has had all that landed.
	Delivered bool
}

// source is the run that is being read.
type source struct {
	run     runs.Run
	items   []batch.Item
	codemod string
	state   orchestrator.State
	// results and steps go by the index of the item. A step is an index of landed.
	results map[int]orchestrator.ItemResult
	steps   map[int]int
	landed  []gitstore.Landed
	// handedIn has, by agent, the report on each finished change that has not been refused, and whose item has no result.
	handedIn map[string]orchestrator.Report
	// store is nil if no writer began. base returns the files as the run found them.
	store *gitstore.Store
	base  func(path string) gitstore.Blob
}

// Gather copies the work of from into the folder of to, however from ended. The caller holds both, and saves the result.
func Gather(ctx context.Context, state runs.State, from, to runs.Run, env []string) (_ Gathered, err error) {
	w, err := Load(from)
	if err != nil {
		return Gathered{}, err
	}
	s, err := readJournal(from)
	if err != nil {
		return Gathered{}, err
	}
	s.base = func(path string) gitstore.Blob { return w.Audited[path] }
	record, err := delivery.Load(from)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return Gathered{}, err
	}
	if record.Start != "" {
		change, openErr := delivery.OpenStoreOf(ctx, state, record, to.Project, env)
		if openErr != nil {
			return Gathered{}, openErr
		}
		defer func() { err = errors.Join(err, change.Close()) }()
		if err := s.readLanded(ctx, change.Store, record); err != nil {
			return Gathered{}, err
		}
		w.Prefix = change.Store.Prefix()
	}

	ended := s.state.Result != nil && !s.state.Result.Status.Resumable() && s.state.Result.Status != orchestrator.StatusInvalid
	g := Gathered{Work: w, Used: s.state.Usage.Add(s.state.Unanswered()), Delivered: ended && !record.TipUndelivered()}
	for _, it := range w.Items {
		it.Order += len(s.landed) // what the run did not get to follows what it did
	}
	for i := range s.items {
		g.take(s, i)
	}
	w.dir = to.Dir
	w.Audited = nil
	w.Notices = nil
	return g, w.copyContents(ctx, s)
}

func readJournal(run runs.Run) (*source, error) {
	b, err := run.Batch()
	if err != nil {
		return nil, err
	}
	series, err := run.Series()
	if err != nil {
		return nil, err
	}
	s := &source{run: run, items: b.Items, codemod: series.Codemod, results: map[int]orchestrator.ItemResult{}, steps: map[int]int{}}
	s.handedIn = map[string]orchestrator.Report{}
	return s, journal.Read(run.Dir, func(e orchestrator.Event) {
		s.state.Apply(e)
		switch {
		case e.Type == orchestrator.EventItem:
			s.results[indexOf(e.Item.Agent)] = *e.Item
			delete(s.handedIn, e.Item.Agent)
		case e.Type == orchestrator.EventSubmitted && e.Report.Status == workers.Done:
			s.handedIn[e.Agent] = *e.Report
		case e.Type == orchestrator.EventLanding && e.Landing.Outcome != changeset.Landed:
			delete(s.handedIn, e.Agent)
		}
	})
}

// HasFailures reports whether some item of a batch stands as failed. A run that cannot be read has none.
func HasFailures(run runs.Run) bool {
	w, workErr := Load(run)
	s, err := readJournal(run)
	if err != nil || workErr != nil {
		return false
	}
	for i, item := range s.items {
		result, ended := s.results[i]
		if earlier := w.Items[item.Name]; !ended && earlier != nil {
			result = earlier.Result
		}
		if result.Status == orchestrator.ItemFailed {
			return true
		}
	}
	return false
}

// indexOf returns the index of the item that a worker had, or -1.
func indexOf(agent string) int {
	var number int
	_, _ = fmt.Sscanf(agent, "item-%d", &number) // any other id leaves it 0
	return number - 1
}

// readLanded finds the commit of each item that has one.
func (s *source) readLanded(ctx context.Context, store *gitstore.Store, record delivery.Record) error {
	start, err := store.List(ctx, record.Start)
	if err != nil {
		return err
	}
	s.store = store
	s.base = Versions(start)
	s.landed, err = store.Landed(ctx, record.Start, record.Tip)
	if err != nil {
		return err
	}
	// An earlier release named no authors, so its commits are known by their files.
	byFiles := map[string][]int{}
	for i := range s.items {
		if result := s.results[i]; result.Status == orchestrator.ItemDone {
			files := strings.Join(result.Files, "\x00")
			byFiles[files] = append(byFiles[files], i)
		}
	}
	for step, landed := range s.landed {
		files := s.files(landed)
		if len(landed.Authors) > 0 {
			s.noteLanding(landed.Authors[0].Agent, step, files)
		} else if same := byFiles[strings.Join(files, "\x00")]; len(same) == 1 {
			s.steps[same[0]] = step
		}
	}
	return s.readWaiting(ctx, record)
}

// readWaiting counts the changes that only waited for verification as landed, since a successor verifies them all anyway.
func (s *source) readWaiting(ctx context.Context, record delivery.Record) error {
	for _, agent := range slices.Sorted(maps.Keys(s.handedIn)) {
		task := record.Tasks[agent]
		_, hasLanded := s.steps[indexOf(agent)]
		// The task of a change that was sent back holds others' work too, and perhaps conflict markers.
		if hasLanded || task.Slot != "" || task.Feedback != "" || task.Head == task.Files {
			continue
		}
		changes, err := s.store.BlobChanges(ctx, task.Head, task.Files)
		if err != nil {
			return err
		}
		if len(changes) > 0 {
			waiting := gitstore.Landed{Changes: changes}
			s.noteLanding(agent, len(s.landed), s.files(waiting))
			s.landed = append(s.landed, waiting)
		}
	}
	return nil
}

func (s *source) files(landed gitstore.Landed) (files []string) {
	for _, c := range landed.Changes {
		files = append(files, s.store.Relative(c.Path))
	}
	slices.Sort(files)
	return files
}

// noteLanding gives a commit to its item, and a result too if the run was killed before it had recorded one.
func (s *source) noteLanding(agent string, step int, files []string) {
	i := indexOf(agent)
	s.steps[i] = step
	if s.results[i].Agent == agent {
		return
	}
	result := orchestrator.ItemResult{Status: orchestrator.ItemDone, Agent: agent, Files: files, Usage: s.results[i].Usage}
	result.Summary = s.handedIn[agent].Summary
	result.Findings = s.handedIn[agent].Findings
	if a := s.state.Agent(agent); a != nil && a.Usage.Requests > 0 {
		result.By = orchestrator.ByModel
		result.Usage = result.Usage.Add(a.Usage)
	}
	s.results[i] = result
}

// take puts what the run has made of an item in the place of what it had taken over.
func (g Gathered) take(s *source, index int) {
	item := s.items[index]
	earlier := cmp.Or(g.Items[item.Name], &Item{})
	result, ended := s.results[index]
	step, landed := s.steps[index]
	lacksChange := result.Status == orchestrator.ItemDone && len(result.Files) > 0 && !landed && result.Kept == ""
	lacksInputs := s.store == nil && g.Audited == nil
	switch {
	case earlier.Dropped():
		if g.Delivered && result.Status == orchestrator.ItemDropped { // the same edit would be the user's own from now on
			earlier.Edits = nil
		}
		return
	case !ended || lacksChange || lacksInputs:
		return
	case result.By == "" && result.Usage.Requests > 0: // an earlier release did not say
		result.By = orchestrator.ByModel
	case result.By == "" && earlier.Action == Replay: // its draft had landed when the run was killed
		result = earlier.Result
	case result.By == "":
		result.By = orchestrator.ByExec
	}
	result.Kept = cmp.Or(result.Kept, s.run.ID)
	it := &Item{
		Result:   result,
		Given:    item,
		Inputs:   map[string]gitstore.Blob{},
		Codemod:  s.codemod,
		Order:    step,
		Redone:   earlier.Redone,
		Note:     earlier.Note,
		Rejected: earlier.Rejected && result.Status == orchestrator.ItemFailed,
	}
	var changes []gitstore.BlobChange
	if landed {
		changes = s.landed[step].Changes
	}
	it.Edits = compose(earlier.Edits, changes)
	for _, file := range g.inputsOf(item, it) {
		it.Inputs[file] = s.base(file)
	}
	g.Items[item.Name] = it
}

// compose returns an item's edits, given its earlier ones and what has landed since. Of the earlier ones, those count that the base had.
func compose(earlier []Edit, changes []gitstore.BlobChange) (edits []Edit) {
	present := map[string]Edit{}
	for _, e := range earlier {
		if e.Present {
			present[e.Path] = e
		}
	}
	for _, c := range changes {
		edit := Edit{BlobChange: c, Original: c.Before}
		if e, ok := present[c.Path]; ok && e.After == c.Before {
			edit.Original = e.Original
		}
		delete(present, c.Path)
		edits = append(edits, edit)
	}
	for _, e := range present {
		edits = append(edits, e)
	}
	slices.SortFunc(edits, func(a, b Edit) int { return strings.Compare(a.Path, b.Path) })
	return edits
}

// inputsOf lists the files that an item stands for, then those that its change touches, and then its folder.
func (w *Work) inputsOf(item batch.Item, it *Item) (files []string) {
	for _, file := range item.Paths {
		files = append(files, path.Join(w.Prefix, file))
	}
	for _, e := range it.Edits {
		files = append(files, e.Path)
	}
	if len(item.Paths) == 0 { // it may name a folder, as in a list of packages
		files = append(files, folderKey(w.Prefix, item))
	}
	return files
}

// copyContents fills w's folder with all that its items refer to.
func (w *Work) copyContents(ctx context.Context, s *source) error {
	if err := os.MkdirAll(filepath.Join(w.dir, contentDir), 0o700); err != nil {
		return err
	}
	for _, it := range w.Items {
		w.copyPatch(s.run, it)
		for _, e := range it.Edits {
			for _, b := range []gitstore.Blob{e.Original, e.Before, e.After} {
				if err := w.copyBlob(ctx, s, b); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (w *Work) copyBlob(ctx context.Context, s *source, b gitstore.Blob) error {
	target := w.contentPath(b.ID)
	if b.ID == "" || ondisk.Exists(target) {
		return nil
	}
	err := share(filepath.Join(s.run.Dir, contentDir, b.ID), target)
	if !errors.Is(err, os.ErrNotExist) || s.store == nil {
		return err
	}
	content, err := s.store.ReadBlob(ctx, b)
	if err != nil {
		return err
	}
	return os.WriteFile(target, content, 0o600)
}

// copyPatch keeps the patch of a failed item under a name of its own, which its result then has.
func (w *Work) copyPatch(from runs.Run, it *Item) {
	if it.Result.Patch == "" {
		return
	}
	name := filepath.Base(it.Result.Patch)
	file := filepath.Join(from.Dir, contentDir, name)
	if it.Result.Kept == from.ID {
		file = delivery.Record{Patches: []string{name}}.PatchPaths(from)[0]
		name = from.ID + "-" + name
	}
	it.Result.Patch = name
	if err := share(file, w.contentPath(name)); err != nil { // the user may have moved it away
		it.Result.Patch = ""
	}
}

// share gives a file that nobody changes a second name, or else copies it.
func share(file, target string) error {
	if os.Link(file, target) == nil {
		return nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return os.WriteFile(target, content, 0o600)
}
