package proc

import (
	"bytes"
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A process is what /proc/PID/stat says of one.
type process struct {
	pid, parent, session int
	state                byte
	born                 uint64 // in clock ticks since boot
}

// newFinder returns a search for the live processes of the trees: those in a shell's session,
// those that carry its mark, and their descendants. It remembers what it found, since
// killing a parent hides whose child an orphan was.
func newFinder(trees []*tree) func() []int {
	ours := map[int]uint64{} // with birth times, because ids are reused
	return func() []int {
		all := processes()
		if len(all) == 0 {
			return liveGroups(trees)
		}
		known := func(pid int) bool {
			born, ok := ours[pid]
			return ok && born == all[pid].born
		}
		for pid, p := range all {
			if !known(pid) && p.belongsTo(trees) {
				ours[pid] = p.born
			}
		}
		for grew := true; grew; {
			grew = false
			for pid, p := range all {
				if !known(pid) && known(p.parent) {
					ours[pid] = p.born
					grew = true
				}
			}
		}
		var found []int
		for pid, p := range all {
			if known(pid) && p.state != 'Z' {
				found = append(found, pid)
			}
		}
		// Parents go first, or a shell would run its next command when its child dies.
		slices.SortFunc(found, func(a, b int) int {
			return cmp.Or(cmp.Compare(all[a].born, all[b].born), cmp.Compare(a, b))
		})
		return found
	}
}

func (p process) belongsTo(trees []*tree) bool {
	environment := sync.OnceValue(p.environment)
	return slices.ContainsFunc(trees, func(t *tree) bool {
		if p.born < t.born || p.session == 0 {
			return false
		}
		return p.session == t.group() || bytes.Contains(environment(), []byte(t.mark))
	})
}

// environmentTries, a pollInterval apart, outlast an exec.
const environmentTries = 25

// environment returns the process's initial environment. That reads as empty in the middle of
// an exec, which is just where a daemon may be, so a busy process gets a few more looks.
func (p process) environment() []byte {
	for range environmentTries {
		now, _ := readProcess(p.pid)
		busy := now.state == 'R' || now.state == 'D'
		data, err := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/environ")
		if err != nil || len(data) > 0 || !busy {
			return data
		}
		time.Sleep(pollInterval)
	}
	return nil
}

// hasMembers reports whether a session is in use, in any of its process groups.
func hasMembers(session int) bool {
	return slices.ContainsFunc(pids(), func(pid int) bool {
		id, err := unix.Getsid(pid)
		return err == nil && id == session
	})
}

func pids() (all []int) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			all = append(all, pid)
		}
	}
	return all
}

func processes() map[int]process {
	all := map[int]process{}
	for _, pid := range pids() {
		// The kernel's threads, which are often most of the list, have no session. This tells so at a tenth of the cost.
		if session, err := unix.Getsid(pid); err == nil && session == 0 {
			continue
		}
		if p, ok := readProcess(pid); ok {
			all[pid] = p
		}
	}
	return all
}

func readProcess(pid int) (process, bool) {
	data, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields follow the program's name, which may itself hold spaces and parentheses.
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if err != nil || len(fields) < 20 {
		return process{}, false
	}
	p := process{pid: pid, state: fields[0][0]}
	p.parent, _ = strconv.Atoi(fields[1])
	p.session, _ = strconv.Atoi(fields[3])
	p.born, _ = strconv.ParseUint(fields[19], 10, 64)
	return p, true
}

func startTime(pid int) uint64 {
	p, _ := readProcess(pid)
	return p.born
}
