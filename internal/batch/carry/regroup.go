package carry

import (
	"slices"
	"strings"

	"github.com/muster/muster/batch"
)

// Regroup divides the files of groups anew, so that each of the earlier groups stays together if all its files are still there.
// The others make new groups of size files. Otherwise one file more or less would change every group after it.
func Regroup(groups, earlier []batch.Item, size int) (regrouped []batch.Item) {
	var files []string
	loose := map[string]bool{}
	for _, group := range groups {
		for _, file := range group.Paths {
			files = append(files, file)
			loose[file] = true
		}
	}
	isTaken := func(file string) bool { return !loose[file] }
	for _, group := range earlier {
		if slices.ContainsFunc(group.Paths, isTaken) {
			continue
		}
		regrouped = append(regrouped, batch.Item{Name: group.Name, Paths: group.Paths})
		for _, file := range group.Paths {
			delete(loose, file)
		}
	}
	for paths := range slices.Chunk(slices.DeleteFunc(files, isTaken), size) {
		regrouped = append(regrouped, batch.Item{Name: strings.Join(paths, ", "), Paths: paths})
	}
	return regrouped
}
