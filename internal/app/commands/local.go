package commands

import (
	"context"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/text/secret"
)

// This file deals with what git knows of a project's secrets: the files that it keeps to the user, and its copies of private ones.

// maxPublicBytes is how much of a project is read to learn which lines of its private files are no secret.
const maxPublicBytes = 64 << 20

// tracks reports whether one of the project's repositories has file in its index.
func (f *findings) tracks(file string) bool {
	for _, tracked := range f.repositories {
		if tracked.Has(file) {
			return true
		}
	}
	return false
}

// Overlooks reports whether git is told to overlook some file that the user has.
func (p Policy) Overlooks() bool { return p.findings().overlooks }

// searchLocal finds the files that are private in the user's folder alone: those that only the user ignores, and those
// with edits that git overlooks. It returns their secrets.
func (f *findings) searchLocal(personal []string) (secrets []string) {
	local := slices.DeleteFunc(personal, func(file string) bool { return isLarge(file) || f.tracks(file) })
	for _, tracked := range f.repositories {
		for file, text := range tracked.Overlooked(context.Background()) {
			f.overlooks = true
			if strings.ReplaceAll(readText(file), "\r", "") != strings.ReplaceAll(text, "\r", "") {
				f.edited[file] = text
			}
		}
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
	for _, file := range slices.AppendSeq(slices.Concat(f.private, f.deep()), maps.Keys(f.edited)) {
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
	return secret.NotIn(lines, f.publicTexts(func(string) bool { return true }))
}

// publicTexts yields those of the chosen files that any agent may read.
func (f *findings) publicTexts(chosen func(file string) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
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
			if !isEdited && chosen(file) && !f.hides(rel, false) && !isLink(file) {
				text = readText(file)
			}
			room -= len(text)
			if room < 0 || !yield(text) {
				return
			}
		}
	}
}

func isLink(file string) bool {
	_, err := os.Readlink(file)
	return err == nil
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
