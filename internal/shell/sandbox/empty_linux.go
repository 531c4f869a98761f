package sandbox

import (
	"fmt"
	"os"
)

// IsEmpty reports whether all that the Box's programs started is known to have ended.
func (b *Box) IsEmpty() bool { return b.system.isEmpty() }

func (s *system) isEmpty() bool {
	// Without a process namespace, a command may have outlived an earlier keeper.
	if s.keeper == nil || !s.features.Mounts {
		return false
	}
	// Orphans come to the keeper, so it is empty if none of its threads has a child.
	threads := fmt.Sprintf("/proc/%d/task/", s.keeper.Process.Pid)
	// An orphan may move to a thread that has just been looked at, so two looks must agree.
	for range 2 {
		entries, err := os.ReadDir(threads)
		if err != nil {
			return false
		}
		for _, thread := range entries {
			children, err := os.ReadFile(threads + thread.Name() + "/children")
			if err != nil || len(children) > 0 {
				return false
			}
		}
	}
	return true
}
