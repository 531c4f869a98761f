package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools/media"
)

const (
	// maxAttachedText is about 16,000 tokens, which every worker of the request pays for.
	maxAttachedText = 64 << 10
	// maxAttachedFile holds a camera's photograph.
	maxAttachedFile = 20 << 20
)

// Attachment is a file, or other content, that the user has added to a message.
type Attachment struct {
	// Name is what the user knows it by, and Path is absolute, or "" if it is no file.
	Name, Path string
	// From and To are the lines that are meant, or 0 for all.
	From, To int
	// Data is the content, or nil if the file has it.
	Data []byte
}

// Attacher turns the attachments of one message into its text.
type Attacher struct {
	project *Project
	images  *Images
}

// NewAttacher goes by the project's private files as they are now. It may be called during a run.
func NewAttacher(src configs.Sources, images *Images) (*Attacher, error) {
	config, err := configs.Load(src)
	if err != nil {
		return nil, err
	}
	project := &Project{
		opts:     Options{Dir: src.Dir, Config: config, Env: src.Env},
		commands: commands.Policy{Dir: src.Dir, Config: config, Env: src.Env, Privacy: new(commands.Privacy)},
	}
	return &Attacher{project: project, images: images}, nil
}

// Attach returns the text that stands for a in the message. The error says why a is left out.
func (t *Attacher) Attach(ctx context.Context, a Attachment) (string, error) {
	if a.Path != "" && t.isPrivate(a.Path) {
		return "", errors.New("it is private, so agents may not see it")
	}
	name := a.Name
	rel, inProject := t.relative(a.Path)
	if inProject {
		name = rel
	}
	if a.From > 0 {
		name += fmt.Sprintf(":%d-%d", a.From, a.To)
	}
	if a.Data == nil && inProject && ondisk.IsDir(a.Path) {
		return name + "/", nil
	}
	data, err := a.content()
	if err == nil && media.IsImage(data) && !utf8.Valid(data) {
		return t.images.add(name, data, t.project.commands.Redact)
	}
	// The agent's own tool reads a file of the project, as much as its model has room for.
	needsReading := a.Data == nil || len(a.Data) > maxAttachedText && a.isSaved()
	if inProject && needsReading && t.isListed(ctx, rel) {
		return ` @"` + name + `" `, nil
	}
	switch {
	case err != nil:
		return "", err
	case !utf8.Valid(data) || slices.Contains(data, 0):
		return "", errors.New("it is neither an image nor text in UTF-8")
	case len(data) > maxAttachedText:
		return "", fmt.Errorf("it has more than %d KB of text; attach a part of it", maxAttachedText>>10)
	}
	return fmt.Sprintf("\n\n%s:\n%s\n\n", name, text.Fence(t.project.commands.Redact(string(data)))), nil
}

func (a Attachment) content() ([]byte, error) {
	if a.Data != nil {
		return a.Data, nil
	}
	info, err := os.Stat(a.Path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a plain file")
	case info.Size() > maxAttachedFile:
		return nil, fmt.Errorf("it is larger than %d MB", maxAttachedFile>>20)
	}
	data, err := os.ReadFile(a.Path)
	if err != nil || a.From == 0 {
		return data, err
	}
	lines := bytes.SplitAfter(data, []byte("\n"))
	end := min(a.To, len(lines))
	return bytes.Join(lines[min(a.From-1, end):end], nil), nil
}

// isSaved reports whether the file has the content, which may be that of an editor's buffer.
func (a Attachment) isSaved() bool {
	given := a.Data
	a.Data = nil
	saved, err := a.content()
	return err == nil && bytes.Equal(saved, given)
}

// relative returns the slash path from the project's folder to path, if that lies in it.
func (t *Attacher) relative(path string) (string, bool) {
	dir := t.project.opts.Dir
	for _, root := range []string{dir, ondisk.Resolve(dir)} {
		rel, err := filepath.Rel(root, path)
		if err == nil && filepath.IsLocal(rel) {
			return filepath.ToSlash(rel), true
		}
	}
	return "", false
}

// isPrivate judges a link by its target too, and a file outside the project by its name.
func (t *Attacher) isPrivate(path string) bool {
	policy := t.project.commands
	return slices.ContainsFunc([]string{path, ondisk.Resolve(path)}, func(path string) bool {
		rel, inProject := t.relative(path)
		if !inProject {
			return policy.Conceals(path) || policy.Hides(filepath.Base(path), false)
		}
		isDir := ondisk.IsDir(path)
		return policy.HidesInPlace(rel, isDir) || !isDir && policy.Conceals(path) // the project may be the home folder
	})
}

func (t *Attacher) isListed(ctx context.Context, rel string) bool {
	files, _ := t.project.Files(ctx) // a file that is not listed goes into the message
	return slices.Contains(files, rel) && !strings.ContainsAny(rel, "\"\n")
}
