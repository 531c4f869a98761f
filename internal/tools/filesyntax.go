package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/shell/shellword"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/syntax"
)

// checkerTimeout is far more than a parser needs, even on a busy machine.
const checkerTimeout = 10 * time.Second

// syntaxNote returns a line about the syntax error that a change to the file at rel has brought in, or "".
func (v *view) syntaxNote(ctx context.Context, rel string, before, after []byte) string {
	change := syntax.Change{Path: rel, Before: textOf(before), After: textOf(after)}
	problem := change.Introduced(func(program string, args []string, source string) string {
		return v.runChecker(ctx, program, args, source)
	})
	if problem == nil {
		return ""
	}
	return fmt.Sprintf("\nThe file is saved, but this change introduced a %s syntax error at or near line %d: %s",
		problem.Language, problem.Line, problem.Message)
}

// textOf returns the text of a file, or "" for a binary one.
func textOf(data []byte) string {
	format, err := text.FormatOf(data)
	if err != nil {
		return ""
	}
	return format.Decode(data)
}

// runChecker is a [syntax.Runner]. The program runs in the agent's sandbox, and outside the project,
// so that no version manager or configuration file there can make it run the project's code.
func (v *view) runChecker(ctx context.Context, program string, args []string, source string) string {
	program = v.installed(program)
	if program == "" || v.config.SpillDir == "" {
		return ""
	}
	program = v.behindShim(ctx, program)
	input, err := v.saveInput([]byte(v.config.Redact(source)))
	if err != nil {
		return ""
	}
	defer os.Remove(input) //nolint:errcheck // it goes with the run's folder
	out, err := v.runOutside(ctx, program, args, input)
	if err != nil || out.ExitCode == 0 {
		return ""
	}
	return out.Output
}

// runOutside runs an installed program on the file input, as [view.runChecker] describes.
func (v *view) runOutside(ctx context.Context, program string, args []string, input string) (proc.Outcome, error) {
	words := mapLines(slices.Concat([]string{program}, args), shellword.Quote)
	command := proc.Command{
		Line:     "unset NODE_OPTIONS; cd / && exec " + strings.Join(words, " ") + " < " + shellword.Quote(input),
		Dir:      v.root,
		Timeout:  checkerTimeout,
		SpillDir: v.config.SpillDir,
	}
	if v.config.Prepare != nil {
		v.config.Prepare(&command)
	}
	// A version manager's shim looks up other programs.
	if command.Env != nil {
		command.Env = append(command.Env, "PATH="+strings.Join(v.trustedPath(), string(filepath.ListSeparator)))
	}
	return v.procs.Run(ctx, command)
}

// installed returns the path of a program that is not part of the project, or "".
func (v *view) installed(program string) string {
	for _, dir := range v.trustedPath() {
		if found, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return found
		}
	}
	return ""
}

// trustedPath returns the folders of the PATH that lie outside the project.
func (v *view) trustedPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !v.isOutside(dir) })
}

// isOutside reports whether path is absolute, and lies outside the project.
func (v *view) isOutside(path string) bool {
	return filepath.IsAbs(path) && !slices.ContainsFunc(spellings(path), func(spelling string) bool {
		_, inProject := v.project.relative(spelling)
		return inProject
	})
}
