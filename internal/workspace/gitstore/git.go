package gitstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// minMinor is the oldest git 2 that muster has been run with, which is that of Ubuntu 22.04.
const minMinor = 34

// pipeWait bounds the wait for git's output after it has exited. A filter's child may outlive git
// and hold the pipes, and a loaded machine needs seconds to drain them.
const pipeWait = 30 * time.Second

// Check returns an error that says what was found and what is needed, if git is missing or too old.
func Check(ctx context.Context) error {
	out, err := exec.CommandContext(ctx, "git", "version").Output()
	if err != nil {
		return fmt.Errorf("git 2.%d or later is needed, and no working git was found: %w", minMinor, err)
	}
	return checkVersion(strings.TrimSpace(string(out)))
}

func checkVersion(found string) error {
	var major, minor int
	_, err := fmt.Sscanf(found, "git version %d.%d", &major, &minor)
	tooOld := major < 2 || (major == 2 && minor < minMinor)
	if err != nil || tooOld {
		return fmt.Errorf("git 2.%d or later is needed, and %q was found", minMinor, found)
	}
	return nil
}

// git is a way to run the git program. Its methods return changed copies.
type git struct {
	dir   string
	env   []string
	flags []string
	stdin string
	// ended counts the commands that have run through any copy.
	ended *atomic.Int64
}

// newGit returns a git that reads the user's configuration, but is pointed at no repository
// by the environment, and runs no hook, monitor, prompt or fetch.
func newGit(env []string) git {
	if env == nil {
		env = os.Environ()
	}
	env = slices.DeleteFunc(slices.Clone(env), func(v string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(v), "=")
		switch name {
		case "GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES", "GIT_DISCOVERY_ACROSS_FILESYSTEM", "GIT_ATTR_NOSYSTEM",
			"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL":
			return false
		case "GIT_CONFIG_PARAMETERS":
			return true
		}
		return strings.HasPrefix(name, "GIT_") && !strings.HasPrefix(name, "GIT_CONFIG_")
	})
	// Before git 2.36, core.fsmonitor=false would name a program.
	return git{env: env, ended: new(atomic.Int64)}.
		with("LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=1").
		config("core.hooksPath="+os.DevNull, "core.fsmonitor=", "core.untrackedCache=false", "protocol.allow=never")
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) config(settings ...string) git {
	for _, setting := range settings {
		g.flags = slices.Concat(g.flags, []string{"-c", setting})
	}
	return g
}

func (g git) in(dir string) git {
	g.dir = dir
	return g
}

func (g git) workTree(dir string) git { return g.in(dir).with("GIT_WORK_TREE=" + dir) }

func (g git) index(file string) git { return g.with("GIT_INDEX_FILE=" + file) }

func (g git) input(text string) git {
	g.stdin = text
	return g
}

// paths feeds paths to a command that is given -z and --stdin.
func (g git) paths(paths []string) git { return g.input(terminated(paths, "\x00")) }

// gitError is a failure that git itself reported.
type gitError struct {
	command string
	code    int
	stderr  string
}

func (e *gitError) Error() string {
	return fmt.Sprintf("git %s: exit status %d: %s", e.command, e.code, e.stderr)
}

// isExitOne reports whether err is exit status 1, which many commands use for an answer.
func isExitOne(err error) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.code == 1
}

// stream runs a command and returns its standard error, where git mentions what it skipped.
func (g git) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) (string, error) {
	g, err := g.withoutHooks(ctx, args[0])
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(g.flags, args)...)
	var stderr bytes.Buffer
	cmd.Dir = g.dir
	cmd.Env = g.env
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = pipeWait
	err = cmd.Run()
	g.ended.Add(1)
	said := strings.TrimSpace(stderr.String())
	if err == nil {
		return said, nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	} else if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return said, &gitError{command: args[0], code: exit.ExitCode(), stderr: said}
	}
	return said, fmt.Errorf("git %s: %w", args[0], err)
}

// output returns standard output and standard error, also when the command fails.
func (g git) output(ctx context.Context, args ...string) (stdout, stderr string, err error) {
	var out strings.Builder
	var in io.Reader
	if g.stdin != "" {
		in = strings.NewReader(g.stdin)
	}
	stderr, err = g.stream(ctx, in, &out, args...)
	return out.String(), stderr, err
}

func (g git) run(ctx context.Context, args ...string) error {
	_, _, err := g.output(ctx, args...)
	return err
}

// line returns the output without its last newline.
func (g git) line(ctx context.Context, args ...string) (string, error) {
	out, _, err := g.output(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// optional is line for a command that exits with 1 when there is no answer.
func (g git) optional(ctx context.Context, args ...string) (string, error) {
	out, err := g.line(ctx, args...)
	if isExitOne(err) {
		return "", nil
	}
	return out, err
}

// list returns the fields that a command given -z prints.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	out, _, err := g.output(ctx, args...)
	if i := slices.Index(args, "--sparse"); i >= 0 && isUsage(err) { // git 2.34 lacks it, and it only saves time
		return g.list(ctx, slices.Concat(args[:i], args[i+1:])...)
	}
	return fields(out), err
}

// attributes returns the values of the named attributes for each path in turn. A value may be "set", "unset" or "unspecified".
func (g git) attributes(ctx context.Context, paths []string, names ...string) ([][]string, error) {
	out, err := g.paths(paths).list(ctx, append([]string{"check-attr", "-z", "--stdin"}, names...)...)
	if err != nil {
		return nil, err
	}
	if len(out) != 3*len(paths)*len(names) {
		return nil, fmt.Errorf("git did not tell the attributes of %s", listPaths(paths))
	}
	var values []string
	for answer := range slices.Chunk(out, 3) { // a path, an attribute and its value
		values = append(values, answer[2])
	}
	return slices.Collect(slices.Chunk(values, len(names))), nil
}

// fields splits output whose fields each end in a zero byte.
func fields(out string) []string {
	if out == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00")
}

// terminated joins items with end after each one.
func terminated(items []string, end string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, end) + end
}
