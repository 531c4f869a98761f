//go:build unix

package proc

import (
	"fmt"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/shell/subprocess"
)

const (
	systemShell = "/bin/sh"
	// termWait lets programs remove their lock files, and still stops them within a second.
	termWait = 250 * time.Millisecond
	// pollInterval paces the wait for processes that are not our children, which send no signal.
	pollInterval = 2 * time.Millisecond
)

// A tree identifies the processes that descend from one shell.
type tree struct {
	mark string // the entry that they inherit in their environment
	born uint64 // when the shell started, where the system tells

	mu sync.Mutex
	// session is also the process group. It is 0 once that was seen empty,
	// because the number may then go to a stranger.
	session int
	// The watchdog kills the group when its input closes, as it does if this process dies.
	// It holds the open end of that pipe until it is waited for. A tree in a process namespace has none.
	watchdog *exec.Cmd
}

// track returns the tree of the shell with that id. If it fails, it kills the shell.
// contained says that the shell's process namespace ends with this process.
func track(shell int, mark string, contained bool) (*tree, error) {
	t := &tree{mark: mark, born: startTime(shell), session: shell}
	if contained {
		return t, nil
	}
	var err error
	t.watchdog, err = startWatchdog(shell)
	if err != nil {
		_ = syscall.Kill(-shell, syscall.SIGKILL)
		return nil, fmt.Errorf("start watchdog: %w", err)
	}
	return t, nil
}

func startWatchdog(group int) (*exec.Cmd, error) {
	watchdog := exec.Command(systemShell, "-c", `read -r _; kill -s KILL -- "-$0"`, strconv.Itoa(group))
	watchdog.Dir = "/"
	watchdog.Env = []string{}
	watchdog.SysProcAttr = subprocess.Detached()
	if _, err := watchdog.StdinPipe(); err != nil {
		return nil, err
	}
	return watchdog, watchdog.Start()
}

// group returns the number of the shell's session and process group, or 0 if it is gone.
func (t *tree) group() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.session
}

// prune releases the session if it is empty.
func (t *tree) prune() {
	if id := t.group(); id != 0 && syscall.Kill(-id, 0) != nil && !hasMembers(id) {
		t.release()
	}
}

// release forgets the session and dismisses its watchdog.
func (t *tree) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.session != 0 && t.watchdog != nil {
		_ = t.watchdog.Process.Kill()
		_ = t.watchdog.Wait() // it was killed; this closes its input
	}
	t.session = 0
}

// kill asks the processes of the trees to end, and soon forces them.
func kill(trees ...*tree) error {
	find := newFinder(trees)
	if signal(find, syscall.SIGTERM, termWait) == nil {
		return nil
	}
	if left := signal(find, syscall.SIGKILL, killWait); left != nil {
		return fmt.Errorf("stop commands: processes %v are still running", left)
	}
	return nil
}

// signal sends sig once to all that find yields until it yields nothing,
// and returns what is left if wait runs out first.
func signal(find func() []int, sig syscall.Signal, wait time.Duration) []int {
	sent := map[int]bool{}
	deadline := time.Now().Add(wait)
	// A search can miss a process that forks and exits under it, so two must come up empty.
	for empty := 0; ; time.Sleep(pollInterval) {
		late := len(sent) > 0 && time.Now().After(deadline)
		targets := find()
		if len(targets) == 0 {
			empty++
			if empty == 2 {
				return nil
			}
			continue
		}
		empty = 0
		for _, id := range targets {
			if !sent[id] {
				sent[id] = true
				_ = syscall.Kill(id, sig) // the next search tells whether it worked
			}
		}
		if late {
			return targets
		}
	}
}

// liveGroups returns the process groups of the trees that have members, negated for kill(2).
func liveGroups(trees []*tree) []int {
	var targets []int
	for _, t := range trees {
		if id := t.group(); id != 0 && syscall.Kill(-id, 0) == nil {
			targets = append(targets, -id)
		}
	}
	return targets
}
