package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/carry"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// amendFlags are --redo and --drop.
type amendFlags struct {
	amendments []carry.Amendment
	// after has, for each amendment, how many arguments came before its flag.
	after []int
	// openings are the arguments that begin a note.
	openings []string
}

func (f *amendFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	collect := func(drop bool) func(string) error {
		return func(item string) error {
			f.amendments = append(f.amendments, carry.Amendment{Item: item, Drop: drop})
			f.after = append(f.after, flags.NArg())
			return nil
		}
	}
	flags.Func("redo", "have a batch's `item` done again, with the note that follows, if any; may be repeated", collect(false))
	flags.Func("drop", "take an `item` and its change out of a batch; may be repeated", collect(true))
}

// takeNotes gives each argument after a --redo to it as its note, and returns the one that names the run, or "".
func (f *amendFlags) takeNotes(args []string, isRun func(string) bool) (id string, err error) {
	for i, arg := range args {
		flag, _ := slices.BinarySearch(f.after, i+1) // the first that comes after it
		followsRedo := flag > 0 && !f.amendments[flag-1].Drop
		switch {
		case id == "" && (isRun(arg) || !followsRedo && !strings.Contains(arg, " ")):
			id = arg
		case followsRedo:
			a := &f.amendments[flag-1]
			if a.Note == "" {
				f.openings = append(f.openings, arg)
			}
			a.Note = strings.TrimSpace(a.Note + " " + arg)
		default:
			return "", errors.New("a note follows its item, as in --redo ITEM NOTE, and each item needs a flag of its own")
		}
	}
	return id, nil
}

// check refuses what would pay a worker for something that the user did not mean.
func (f *amendFlags) check(run runs.Run) error {
	saved, err := run.Batch()
	if err != nil || saved == nil { // the session refuses a run that is no batch
		return err
	}
	redoes := slices.ContainsFunc(f.amendments, func(a carry.Amendment) bool { return !a.Drop })
	if redoes && lacksPrompt(run, saved) {
		return noPromptError(run)
	}
	for _, opening := range f.openings {
		if onlyNames(saved.Items, opening) {
			return fmt.Errorf("%q would be a note, but it only names items; repeat --redo for each item, and put a note in quotes", opening)
		}
	}
	return nil
}

// onlyNames reports whether s is the name or a file of one of items, or a list of those.
func onlyNames(items []batch.Item, s string) bool {
	isItem := func(name string) bool {
		file := path.Clean(filepath.ToSlash(name))
		return slices.ContainsFunc(items, func(item batch.Item) bool {
			return item.Name == name || item.Name == file || slices.Contains(item.Paths, file)
		})
	}
	words := strings.Fields(strings.ReplaceAll(s, ",", " "))
	return isItem(s) || len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !isItem(word) })
}

// amend carries out muster resume with --redo or --drop.
func (l *Launcher) amend(cmd *cobra.Command, f *amendFlags, args []string) error {
	if l.Flags.preview {
		return errors.New("--dry-run cannot show what --redo or --drop would do; leave it out")
	}
	all := l.State().List()
	id, err := f.takeNotes(args, func(arg string) bool {
		return slices.ContainsFunc(all, func(run runs.Run) bool { return arg == run.ID || arg == ShortID(run.ID) })
	})
	if err != nil {
		return err
	}
	run, err := l.findResumable(id)
	if err != nil {
		return err
	}
	run, err = l.PrepareResume(l.lastOfSeries(run))
	if err != nil {
		return err
	}
	if err := f.check(run); err != nil {
		return err
	}
	return l.runSession(cmd, func(ctx context.Context, session *app.Session) orchestrator.Result {
		return session.Amend(ctx, f.amendments, l.hasCommitOf(run))
	})
}
