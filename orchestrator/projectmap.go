package orchestrator

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/text"
)

const (
	// mapBudget is about 700 tokens: it shows a small project whole, and the layout of a large one.
	mapBudget = 2400
	// maxMapDepth is as deep as a map goes to show folders, once their files do not fit.
	maxMapDepth = 4
	// maxTopFiles holds the manifests and guides that tell what kind of project it is.
	maxTopFiles = 30
)

// sharedMap is drawn once for the tasks of a reply that wait for no other, so that their openings begin alike.
type sharedMap struct {
	once sync.Once
	text string
}

// mapOfProject returns the map for a job's opening. An item of a batch, whose files are known, gets none.
func (j *job) mapOfProject(ctx context.Context) string {
	a := j.agent
	listing, ok := a.tools.(Listing)
	if !ok || j.projectMap == nil || !a.typ.Has("read") && !a.typ.Has("glob") {
		return ""
	}
	j.projectMap.once.Do(func() {
		files, err := listing.Files(ctx)
		if err != nil {
			j.projectMap.text = "Its files could not be listed."
			return
		}
		j.projectMap.text = drawMap(files)
	})
	return j.projectMap.text
}

// drawMap describes files in the most detail that the budget allows.
func drawMap(files []string) string {
	if len(files) == 0 {
		return "It has no files yet."
	}
	folders := map[string][]string{}
	for _, file := range files {
		dir := path.Dir(file)
		folders[dir] = append(folders[dir], path.Base(file))
	}
	if drawn := drawFiles(folders); len(drawn) <= mapBudget {
		return "Its files, by folder:\n" + drawn
	}
	drawn := drawFolders(folders, maxMapDepth)
	for depth := maxMapDepth - 1; depth > 0 && len(drawn) > mapBudget; depth-- {
		drawn = drawFolders(folders, depth)
	}
	return fmt.Sprintf("An outline of its %d files; glob lists them:\n%s", len(files), text.Clip(drawn, mapBudget))
}

func drawFiles(folders map[string][]string) string {
	var lines []string
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		lines = append(lines, text.OneLine(dir+"/: "+strings.Join(folders[dir], ", ")))
	}
	return strings.Join(lines, "\n")
}

// drawFolders names the files at the top, and counts the others by their folder at the given depth.
func drawFolders(folders map[string][]string, depth int) string {
	counts := map[string]int{}
	for dir, names := range folders {
		parts := strings.Split(dir, "/")
		counts[strings.Join(parts[:min(depth, len(parts))], "/")] += len(names)
	}
	var lines []string
	for _, dir := range slices.Sorted(maps.Keys(counts)) {
		if dir == "." && counts[dir] <= maxTopFiles {
			lines = append(lines, text.OneLine("./: "+strings.Join(folders[dir], ", ")))
			continue
		}
		lines = append(lines, fmt.Sprintf("%s/ (%d)", text.OneLine(dir), counts[dir]))
	}
	return strings.Join(lines, "\n")
}
