package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/text"
)

// maxSharedOutput is about 2,000 tokens, which the workers of the next request pay for too.
const maxSharedOutput = 8 << 10

// ShellResult is how a command of the user's own ended.
type ShellResult struct {
	ExitCode int
	// Note tells an agent of the command and its output. It is "" if the command names a private file.
	Note string
}

// Shell runs a command that the user has typed, in their folder and without a sandbox, and copies its output to out.
// It leaves nothing running. No run may be under way.
func (s *Session) Shell(ctx context.Context, line string, out io.Writer) (ShellResult, error) {
	s.commands.Refresh()
	command := s.commands.ForUser(line)
	command.Tee = out
	var group proc.Group
	outcome, err := group.Run(ctx, command)
	if err := errors.Join(err, group.Close()); err != nil {
		return ShellResult{}, err
	}

	s.commands.Refresh() // the command may have made a secret, and printed it
	result := ShellResult{ExitCode: outcome.ExitCode}
	if s.namesPrivateFile(line) {
		return result, nil
	}
	transcript := s.commands.Redact("$ " + line + "\n" + outcome.Output)
	result.Note = fmt.Sprintf("(I ran a command in my own folder, and it exited with %d.)\n%s",
		outcome.ExitCode, text.Fence(text.Excerpt(transcript, maxSharedOutput)))
	return result, nil
}

// namesPrivateFile reports whether a word of a command line is a private file of the project, or leads to credentials.
func (s *Session) namesPrivateFile(line string) bool {
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n'\"`<>|&;()=", r) })
	return slices.ContainsFunc(words, func(path string) bool {
		if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
			path = "$HOME/" + rest
		}
		path = os.Expand(path, s.opts.Env.Get)
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.opts.Dir, path)
		}
		matches, _ := filepath.Glob(path) // a word that is no pattern matches itself or nothing
		if slices.ContainsFunc(matches, s.commands.Conceals) {
			return true
		}
		rel, err := filepath.Rel(s.opts.Dir, path)
		return err == nil && filepath.IsLocal(rel) && ondisk.Exists(path) && s.commands.HidesInPlace(filepath.ToSlash(rel), ondisk.IsDir(path))
	})
}
