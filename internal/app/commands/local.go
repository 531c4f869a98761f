package commands

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// This file deals with what git knows of a project's secrets: the files that it keeps to the user, and its copies of private ones.

// maxPublicBytes is how much of a project is read to learn which lines of its private files are no secret.
const maxPublicBytes = 64 << 20

// searchRepositories finds the files that are private in the user's folder alone: those that only the user ignores, and those
// with edits that git overlooks. It returns their secrets, and those in git's configuration.
func (p Policy) searchRepositories(f *findings, survey private.Survey) (secrets []string) {
	ctx := context.Background()
	local := slices.DeleteFunc(survey.Personal, isLarge)
	untrackedSettings := slices.Clone(survey.Settings)
	for _, top := range survey.Repositories {
		tracked := gitstore.ReadTracked(ctx, top, p.Env)
		f.repositories[top] = tracked
		local = slices.DeleteFunc(local, tracked.Has)
		untrackedSettings = slices.DeleteFunc(untrackedSettings, tracked.Has)
		for file, text := range tracked.Overlooked(ctx) {
			if strings.ReplaceAll(readText(file), "\r", "") != strings.ReplaceAll(text, "\r", "") {
				f.edited[file] = text
			}
		}
		for _, config := range walk.RepositoryConfigs(top, p.Env.Get) {
			found := f.standIns.add(config.Path, config.Text)
			secrets = append(secrets, found...)
			if len(found) > 0 && !f.files.Shows(f.rel(config.Path)) {
				f.local[f.rel(config.Path)] = true
			}
		}
	}
	for _, file := range untrackedSettings {
		f.standIns.add(file, readText(file))
	}
	for _, file := range slices.AppendSeq(local, maps.Keys(f.edited)) {
		content := readText(file)
		_, isEdited := f.edited[file]
		if f.files.Shows(f.rel(file)) {
			delete(f.edited, file)
			continue
		}
		secrets = append(secrets, secret.InFile(filepath.ToSlash(file), content, false)...)
		if content != "" && (isEdited || !private.IsForWork(f.rel(file))) {
			f.local[f.rel(file)] = true
		}
	}
	return secrets
}

// privateLines returns the text of the private files, on disk and in git, that the project's other files do not have.
// It is hidden in what commands print, since a check may read those files, and git may hold them.
func (f *findings) privateLines() []string {
	var texts []string
	for _, file := range slices.AppendSeq(slices.Clone(f.private), maps.Keys(f.edited)) {
		texts = append(texts, readText(file))
	}
	for _, tracked := range f.repositories {
		texts = append(texts, tracked.Versions(context.Background(), f.hidesFile)...)
	}
	var lines []string
	for _, text := range texts {
		if len(text) <= maxSettingsBytes {
			lines = append(lines, secret.Lines(text)...)
		}
	}
	return secret.NotIn(lines, f.publicTexts)
}

// publicTexts yields the files that any agent may read.
func (f *findings) publicTexts(yield func(string) bool) {
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return
	}
	defer root.Close()
	files, _ := f.walker.Files(context.Background(), root, ".") // what is not listed counts as private
	room := maxPublicBytes
	for _, rel := range files {
		file := filepath.Join(f.dir, rel)
		text, isEdited := f.edited[file]
		if !isEdited && !f.hides(rel, false) {
			text = readText(file)
		}
		room -= len(text)
		if room < 0 || !yield(text) {
			return
		}
	}
}

// hideStaged shows c an index in which the private files are neither staged nor changed. Git would otherwise
// print what the user has staged, and fail on the files that it cannot read. c must be unable to write the index.
func (f *findings) hideStaged(c *proc.Command, slot string) {
	top := walk.Top(f.dir)
	tracked, isRepository := f.repositories[top]
	if !isRepository || len(f.paths) == 0 {
		return
	}
	if slot != "" {
		top = slot
	}
	index, content, err := tracked.IndexWithout(context.Background(), top, f.hidesFile)
	if err == nil && index != "" { // otherwise git says what it cannot read, and the lines are still hidden
		c.Sandbox.StandIns[index] = content
	}
}
