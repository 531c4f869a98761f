package gitstore

import (
	"bufio"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// This file finds out which files a worker's git commands may have set back. A slot's files cannot tell: git clean
// and rm leave the same. So git logs its commands, also those of scripts and aliases, in its trace2 format.

// gitLogFile is that log, in a slot's repository. Only a slot with uncommitted work of the user's has one.
const gitLogFile = "muster-commands"

// maxGitLogLine is more than a command line can hold.
const maxGitLogLine = 16 << 20

// LogEnv returns the variables that a worker's commands need in the slot at top, for [Store.RestoreDiscarded] to work.
func LogEnv(top string) []string {
	file := filepath.Join(top, ".git", gitLogFile)
	if !exists(file) {
		return nil
	}
	return []string{"GIT_TRACE2_EVENT=" + file, "GIT_TRACE2_EVENT_BRIEF=1", "GIT_TRACE2_EVENT_NESTING=1"}
}

// gitCommand is one git process. Each of its events in the log sets some of the fields.
type gitCommand struct {
	Argv     []string
	Worktree string
	// Hierarchy is the command's name, after those of the commands that started it.
	Hierarchy string
	Code      int
	// mode is, for example, "hard" for a reset, or "path" for a checkout.
	mode string
}

// gitCommands returns the commands that have run in the slot, which may have been shown at usersTop.
func (sl slot) gitCommands(usersTop string) (commands []*gitCommand) {
	info, err := newDisk(sl.dir).stat(".git/" + gitLogFile)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.OpenFile(filepath.Join(sl.dir, ".git", gitLogFile), os.O_RDONLY|openAsIs, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	byProcess := map[string]*gitCommand{}
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, maxGitLogLine)
	for lines.Scan() {
		var event struct{ Event, SID, Name string }
		_ = json.Unmarshal(lines.Bytes(), &event) // a line that was cut short is no event
		if event.Event == "start" {
			byProcess[event.SID] = &gitCommand{Code: -1}
			commands = append(commands, byProcess[event.SID])
		}
		c := byProcess[event.SID]
		switch {
		case c == nil:
		case event.Event == "cmd_mode":
			c.mode = event.Name
		case slices.Contains([]string{"start", "def_repo", "cmd_name", "exit"}, event.Event):
			_ = json.Unmarshal(lines.Bytes(), c) // it has been read once
		}
	}
	// A project's tests may have repositories of their own.
	return slices.DeleteFunc(commands, func(c *gitCommand) bool {
		top := filepath.FromSlash(c.Worktree)
		return top != sl.dir && top != usersTop
	})
}

// arguments returns the flags and the operands that follow the command's name.
func (c *gitCommand) arguments() (flags, operands []string) {
	for _, arg := range c.Argv[slices.Index(c.Argv, path.Base(c.Hierarchy))+1:] {
		if strings.HasPrefix(arg, "-") {
			flags = append(flags, arg)
		} else {
			operands = append(operands, arg)
		}
	}
	return flags, operands
}

// reach is the files that some commands may have set back.
type reach struct {
	all, untracked bool
	// names are those of files and folders. The log does not say in which folder a command ran.
	names pathSet
}

func (r reach) isEmpty() bool { return !r.all && !r.untracked && len(r.names) == 0 }

func (r reach) has(p string, isUntracked bool) bool {
	return r.all || r.untracked && isUntracked || slices.ContainsFunc(strings.Split(p, "/"), r.names.has)
}

// These match a flag of git clean that makes it remove nothing, and a pathspec that is more than a name.
var (
	dryRunFlag   = text.Regexp(`^(-[dfqxX]*n[dfqxX]*|--dry-run)$`)
	widePathspec = text.Regexp(`^[:/]|[*?\[\\]|(^|/)\.\.?/?$`)
)

func reachOf(commands []*gitCommand) reach {
	r := reach{names: pathSet{}}
	stashes := 0
	for _, c := range commands {
		name := path.Base(c.Hierarchy)
		flags, operands := c.arguments()
		switch {
		case strings.Contains(c.Hierarchy, "stash/"): // it is a step of git stash
		case name == "stash":
			stashes = max(0, stashes+c.stashesAdded())
		case name == "clean":
			r.untracked = r.untracked || !slices.ContainsFunc(flags, dryRunFlag().MatchString)
		case name == "restore" && slices.Equal(flags, []string{"--staged"}):
		case name == "restore", name == "checkout" && c.mode == "path":
			r.all = r.all || len(operands) == 0 || slices.ContainsFunc(operands, widePathspec().MatchString)
			for _, operand := range operands {
				r.names[path.Base(operand)] = true
			}
		case name == "checkout", name == "switch":
			makesBranch := len(operands) == 1 && (slices.Equal(flags, []string{"-b"}) || slices.Equal(flags, []string{"-c"}))
			r.all = r.all || !makesBranch
		case name == "reset":
			r.all = r.all || slices.Contains([]string{"hard", "merge", "keep"}, c.mode)
		case slices.Contains([]string{"checkout-index", "read-tree", "rebase", "revert"}, name):
			r.all = true
		}
	}
	r.all = r.all || stashes > 0
	return r
}

// stashesAdded returns 1 for a git stash that takes work out of the files, and -1 for one that has brought it back.
func (c *gitCommand) stashesAdded() int {
	_, operands := c.arguments()
	switch action := append(operands, "push")[0]; {
	case (action == "pop" || action == "apply") && c.Code == 0:
		return -1
	case slices.Contains([]string{"pop", "apply", "list", "show", "drop", "clear", "create", "store"}, action):
		return 0
	}
	return 1
}
