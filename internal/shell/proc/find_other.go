//go:build unix && !linux

package proc

func startTime(int) uint64 { return 0 }

func hasMembers(int) bool { return false }

// newFinder returns a search for what to signal. Without /proc, that is the process groups.
func newFinder(trees []*tree) func() []int {
	return func() []int { return liveGroups(trees) }
}
