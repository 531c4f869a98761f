package lockfiles

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/shell/shellword"
)

// Command is a run of a package manager, which needs the network.
type Command struct {
	Dir string
	// Line is the shell command that a failure names. Prelude comes before it, and sets variables.
	Prelude, Line string
	// Writable is a folder that it may write besides Dir's checkout.
	Writable string
}

// A failure is an error that the worker can act on.
type failure string

func (f failure) Error() string { return string(f) }

func failuref(format string, args ...any) error { return failure(fmt.Sprintf(format, args...)) }

// A step is one project's turn with its tool.
type step struct {
	*project
	checkout *Checkout
	disk     *os.Root
	// users is the project in the user's files, and accepted as it was last resolved. Either may be nil.
	users, accepted *project
	// all are the checkout's projects, this one included.
	all []*project
	// final says that the worker has finished.
	final bool
}

// run runs a command in the project's folder.
func (s *step) run(ctx context.Context, prelude, line string) error {
	return s.runIn(ctx, s.checkout.Top, prelude, line)
}

// runIn runs a command in the project's folder of the tree at top.
func (s *step) runIn(ctx context.Context, top, prelude, line string) error {
	if err := os.MkdirAll(s.checkout.Scratch, 0o700); err != nil {
		return err
	}
	dir := filepath.Join(top, filepath.FromSlash(s.dir()))
	problem, err := s.checkout.Run(ctx, Command{Dir: dir, Prelude: prelude, Line: line, Writable: s.checkout.Scratch})
	if err == nil && problem != "" {
		return failure(problem)
	}
	return err
}

// stage copies the manifests, lockfiles and settings to a folder of their own, and returns its top.
// A tool that runs there finds no code to run.
func (s *step) stage() (string, error) {
	top := filepath.Join(s.checkout.Scratch, "stage", filepath.Base(s.checkout.Top))
	if err := os.RemoveAll(top); err != nil {
		return "", err
	}
	for _, name := range slices.Concat(s.names(), s.settings(), []string{s.lockfile}) {
		content, ok := s.files[name]
		// A manifest can name any file, and Python would import one from its working folder.
		_, isNamed := s.manifests[name]
		mayBeCode := isNamed && IsSetting(name) && !archive().MatchString(name)
		if !ok || mayBeCode {
			continue
		}
		content, err := s.withoutBuild(name, content)
		if err != nil {
			return "", err
		}
		file := filepath.Join(top, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	return top, nil
}

// read returns a file of the checkout as it is now, or "".
func (s *step) read(name string) string {
	content, exists := readFile(s.disk, name)
	if !exists {
		return ""
	}
	return content
}

// write gives a file of the checkout its content, unless it has that already.
func (s *step) write(name, content string) error {
	now, exists := readFile(s.disk, name)
	if exists && now == content {
		return nil
	}
	if exists && now == unreadable {
		_ = s.disk.Remove(name) // the write reports what is still in the way
	}
	if err := s.disk.WriteFile(name, []byte(content), 0o666); err != nil {
		return failuref("%s cannot be written: %v", name, err)
	}
	return nil
}

func (s *step) exists(name string) bool {
	_, err := s.disk.Lstat(name)
	return err == nil
}

// restore puts the manifests and the lockfile back as they were before the step.
func (s *step) restore() error {
	var err error
	for _, name := range append(s.names(), s.lockfile) {
		content, existed := s.files[name]
		if existed && content != unreadable {
			err = errors.Join(err, s.write(name, content))
		} else if !existed && name != "" {
			_ = s.disk.Remove(name) // the tool may not have made it
		}
	}
	return err
}

// ignoreAll is the .gitignore of a folder that is no part of the change.
const ignoreAll = "*\n"

// do runs one of the tool's functions, and keeps what that installs out of the change.
func (s *step) do(ctx context.Context, action func(context.Context, *step) error) error {
	var made []string
	for _, name := range s.names() {
		for _, product := range s.tool.products {
			folder := path.Join(path.Dir(name), product)
			if !s.exists(folder) || s.read(folder+"/.gitignore") == ignoreAll {
				made = append(made, folder)
			}
		}
	}
	lockfile := s.at(s.tool.lockfile)
	getsNoLockfile := s.lockfile == "" && !s.exists(lockfile)

	err := action(ctx, s)
	for _, folder := range made {
		ignored, _ := walk.Ignored(s.disk, folder+"/any") // it judges only files
		if s.exists(folder) && !ignored {
			err = errors.Join(err, s.write(folder+"/.gitignore", ignoreAll))
		}
	}
	if getsNoLockfile {
		if removeErr := s.disk.Remove(lockfile); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	return err
}

// relative returns the slash path that leads from the folder dir to name.
func relative(dir, name string) string {
	rel, err := filepath.Rel(filepath.FromSlash("/"+dir), filepath.FromSlash("/"+name))
	if err != nil {
		return name
	}
	return filepath.ToSlash(rel)
}

// inFolder returns line with a change from the folder dir to the folder target before it.
func inFolder(dir, target, line string) string {
	rel := relative(dir, target)
	if rel == "." {
		return line
	}
	if strings.HasPrefix(rel, "-") {
		rel = "./" + rel
	}
	return "cd " + shellword.Quote(rel) + " && " + line
}
