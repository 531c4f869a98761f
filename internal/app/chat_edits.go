package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// This file tells the agents of a chat which files the user has changed between two turns.

const (
	// seenFile has the [stamps] of the user's files as the latest turn left them.
	seenFile = "stamps.json"
	// maxNamedEdits keeps the note short after a switch of branches.
	maxNamedEdits = 30
)

// stamps has the size and the time of each file, by its path.
type stamps map[string]string

type seenFiles struct {
	Version int    `json:"version"`
	Stamps  stamps `json:"stamps"`
}

// Files lists the project's files that git does not ignore and that are not private, as sorted slash paths.
func (p *Project) Files(ctx context.Context) ([]string, error) {
	root, err := os.OpenRoot(p.opts.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	files, err := p.commands.Walker().WithTracked().Files(ctx, root, ".")
	stateInProject := private.Within(p.opts.Env.StateDir(), p.opts.Dir)
	return slices.DeleteFunc(files, func(path string) bool {
		isState := stateInProject && private.Within(filepath.Join(p.opts.Dir, path), p.opts.Env.StateDir())
		return isState || p.commands.HidesInPlace(path, false)
	}), err
}

func (p *Project) stampFiles() (stamps, error) {
	files, err := p.Files(context.Background()) // an interrupted turn needs them too
	now := stamps{}
	for _, path := range files {
		if info, err := os.Lstat(filepath.Join(p.opts.Dir, path)); err == nil {
			now[path] = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		}
	}
	return now, err
}

// loadSeen returns nil if the run has no stamps, as before its first turn and after a kill.
func loadSeen(run runs.Run) (stamps, error) {
	var seen seenFiles
	err := run.Load(seenFile, &seen, &seen.Version)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return seen.Stamps, err
}

func saveSeen(run runs.Run, seen stamps) error {
	return wholefile.WriteJSON(filepath.Join(run.Dir, seenFile), seenFiles{Version: 1, Stamps: seen})
}

// changedSince returns the paths whose stamps differ from before, in order.
func (s stamps) changedSince(before stamps) []string {
	all := maps.Clone(before)
	maps.Copy(all, s)
	maps.DeleteFunc(all, func(path, _ string) bool { return s[path] == before[path] })
	return slices.Sorted(maps.Keys(all))
}

// rememberFiles ends a turn of a chat.
func (s *Session) rememberFiles(run runs.Run) error {
	if !s.opts.Chat {
		return nil
	}
	now, err := s.stampFiles()
	if err == nil {
		err = saveSeen(run, now)
	}
	if err != nil {
		return fmt.Errorf("the agents will not be told of your edits before the next turn: %w", err)
	}
	return nil
}

// tellEdits begins a turn, whose message may be "". It leaves the agents a note of what has changed since [Session.rememberFiles].
func (s *Session) tellEdits(h heldRun) error {
	before, err := loadSeen(h.run)
	if before == nil || err != nil {
		return err
	}
	// If this turn is killed, what it wrote must not pass for the user's edits.
	if err := os.Remove(filepath.Join(h.run.Dir, seenFile)); err != nil {
		return err
	}
	now, err := s.stampFiles()
	if err != nil {
		return err
	}
	changed := now.changedSince(before)
	top := h.history.Agent(orchestrator.TopAgent)
	if len(changed) == 0 || top == nil {
		return nil
	}

	note := editsNote(changed, before, now, s.keepsSnapshot(h))
	event := orchestrator.Event{Seq: h.history.Seq + 1, Time: time.Now().UTC(), Type: orchestrator.EventSent, Text: s.commands.Redact(note), Note: true}
	if err := h.events.Append(event); err != nil {
		return err
	}
	h.history.Apply(event)
	return nil
}

// keepsSnapshot reports whether the next turn goes on from an earlier copy of the user's files.
func (s *Session) keepsSnapshot(h heldRun) bool {
	record, err := delivery.Load(h.run)
	if err != nil || record.Closed {
		return false
	}
	finished := h.history.Result != nil && !h.history.Result.Status.Resumable()
	return !finished || !record.RoundIsOver(s.target())
}

func editsNote(changed []string, before, now stamps, keepsSnapshot bool) string {
	var named []string
	for _, path := range changed[:min(len(changed), maxNamedEdits)] {
		kind := "edited"
		if before[path] == "" {
			kind = "added"
		} else if now[path] == "" {
			kind = "deleted"
		}
		named = append(named, fmt.Sprintf("%s %q", kind, path))
	}
	if rest := len(changed) - len(named); rest > 0 {
		named = append(named, "and changed "+text.Count(rest, "more file"))
	}
	advice := "Read a file again before you rely on it, and keep my edits."
	if keepsSnapshot {
		advice = "The work under way began before that, so its copy of the project lacks these edits. They are merged with it on delivery."
	}
	return fmt.Sprintf("(Since the last turn I have %s. %s)", strings.Join(named, ", "), advice)
}

// WriteFiles calls write, which changes the user's files for muster between two turns.
// The next turn does not take those changes for the user's own edits.
func (s *Session) WriteFiles(write func() error) error {
	if s.latest == nil {
		return write()
	}
	seen, _ := loadSeen(*s.latest) // the next turn reports the damage
	if seen == nil {
		return write()
	}
	before, beforeErr := s.stampFiles()
	err := write()
	after, afterErr := s.stampFiles()
	if beforeErr != nil || afterErr != nil {
		return errors.Join(err, beforeErr, afterErr)
	}
	for _, path := range after.changedSince(before) {
		if seen[path] == before[path] { // or else the user has edited it too
			seen[path] = after[path]
		}
	}
	return errors.Join(err, saveSeen(*s.latest, seen))
}
